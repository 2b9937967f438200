"""How imbalanced is the table? Zhu, Guo and Xue's adjusted ratio, and other measures.

A settled ``Table`` goes in. Out come a test of each feature against the classes, the number p* of
features that pass, and the measures of imbalance. Read ``zhu.py`` first: it has the paper's
equations. Then read ``feature_tests.py``, which counts p* on a real table, where cells are missing,
columns are nominal and rows have weights. Its tests come from one of two places:

- ``independent.py`` works on the sums of ``summary.py``, which take one pass. ``moments.py`` tests
  the numeric columns, and ``contingency.py`` the nominal ones.
- ``dependent.py`` works on whole columns, for the groups, time and covariates that
  ``study_design.py`` reads. ``regression.py`` fits them, and ``comparisons.py`` tests the fits.

Both fill in the records of ``figures.py``, and raise a p-value through ``tails.py`` where its usual
distribution is wrong. ``corrections.py`` allows for testing many features, and ``measures.py`` sets
the adjusted ratio beside the other measures.
"""
