"""Measures resolverd from outside, each figure beside its baseline: `python -m benchmarks [PART...]`."""
