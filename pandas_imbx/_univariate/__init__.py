"""Measures of imbalance, and tests of one feature at a time."""
