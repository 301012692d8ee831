"""The engine's vocabulary as data. Nothing here does I/O or reads a clock."""
