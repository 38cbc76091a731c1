"""From a statistic on a sample to its score, its resamples and its interval."""
