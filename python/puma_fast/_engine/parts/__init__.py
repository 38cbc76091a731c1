"""Clusters, quantiles, curves and thresholds on a sample in parts, where totals do not add up."""
