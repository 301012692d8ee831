"""The control repo: reading its files, and the one function that writes to it."""
