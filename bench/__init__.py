"""Benchmarks and long checks, each a command: `python -m bench.NAME --help`."""
