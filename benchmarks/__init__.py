"""Benchmarks of preproc beside its peers. Run `python -m benchmarks`."""
