"""How imbalanced is the table? Zhu, Guo and Xue's adjusted ratio, and other measures.

``zhu.py`` has the paper's equations. ``feature_tests.py`` counts p* on a real table, where cells
are missing, columns are nominal and rows have weights, and ``corrections.py`` allows for testing
many. The tests come from one of two places:

- ``independent.py`` works on the sums of ``summary.py``, which take one pass.
- ``dependent.py`` works on whole columns, for the groups, time and covariates that
  ``study_design.py`` reads.

Both raise a p-value through ``tails.py`` where its usual distribution is wrong.
"""
