"""Tests, effect sizes and corrections."""
