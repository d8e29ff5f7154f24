"""Timings of gnnbench. Each module is a command: `python -m benchmarks.speed`."""
