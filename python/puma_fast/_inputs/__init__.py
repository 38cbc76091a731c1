"""Arrays, labels, text and times, checked and converted once."""
