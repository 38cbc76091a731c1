"""Where data comes from, and the one way from there to a sample."""
