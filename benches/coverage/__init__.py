"""How often intervals hold the truth, and tests and verdicts err: see docs/coverage.md."""
