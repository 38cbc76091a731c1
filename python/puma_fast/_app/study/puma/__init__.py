"""PUMA's database: a study for each of its data sets."""
