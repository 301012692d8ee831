"""Each module has a `measure` that returns a table. docs/benchmarks.md has the methods and the figures."""
