"""The verbs, which are `score`, `bootstrap`, `compare` and `curve`; and `describe`."""
