"""Scores predictions, and says how uncertain each score is.

In go rows with their labels, weights and clusters, and their out-of-fold probabilities or predicted
classes. Out come a score at its best decision rule, each row's influence on it, and from those a
variance and an interval. Read ``kappa.py`` first. ``scores.py`` does the same for the other scores,
and ``uncertainty.py`` turns influence values into intervals.
"""
