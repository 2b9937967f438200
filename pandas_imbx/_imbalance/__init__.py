"""How imbalanced is the table? Zhu, Guo and Xue's adjusted ratio, and other measures.

``zhu.py`` has the paper's equations. ``feature_tests.py`` counts p* on a real table, where cells
are missing, columns are nominal and rows have weights. It reads the table once, into the sums of
``summary.py``, from which ``moments.py`` gives the paper's r and t.
"""
