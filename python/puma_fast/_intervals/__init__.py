"""From a sample's score to its interval."""
