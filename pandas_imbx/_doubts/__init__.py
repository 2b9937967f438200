"""One detector for each reason why an estimate may not hold. They measure, and decide nothing.

Each takes a ``Trial``: a sample with one quick learner. ``wording.py`` turns what they find into
the doubts of a result, so start there. ``_analysis/detectors.py`` runs them, and chooses the split.
"""
