"""Benchmarks beside the peers. `python -m tools.benchmarks` writes docs/results.md."""
