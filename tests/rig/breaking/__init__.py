"""Breaks one run of a job at one call to GitHub, and compares what the next run leaves with an unbroken night.

The control repo and the targets are all in the stand-in, so every effect of a run is a request to it. Nothing in the
engine is patched. `worlds` has a night's work for each shipped job, `hosts` runs it as Actions or a laptop would,
`sabotage` has the faults, and `outcome` says what must hold afterwards.
"""
