"""What takes more than adding up totals, on a sample in parts: clusters, quantiles and curves."""
