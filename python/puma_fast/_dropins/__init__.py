"""Stand-ins for functions of scikit-learn and scipy, with their arguments and conventions.

docs/migrating.md lists every difference.
"""
