"""Loop Engine. The public surface is the `loops` command and the control files; these modules are internal."""

__version__ = "0.1.0"
