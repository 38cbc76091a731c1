"""The three verbs: score, bootstrap and compare."""
