"""Benchmarks beside the peers. `python -m tools.benchmarks` writes docs/performance.md."""
