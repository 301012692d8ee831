"""The rules. Pure functions from facts to a verdict with every reason, and the effects that follow."""
