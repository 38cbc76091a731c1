"""Benchmarks of puma_fast beside its peers. Run `python -m benches --help`."""
