"""Scores, intervals, comparisons and tests."""
