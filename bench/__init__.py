"""Benchmarks. Run one with `python -m bench.<name>`, on a machine that is doing nothing else."""
