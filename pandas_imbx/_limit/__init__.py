"""How good can a classifier get? Crow and Watts' limit on Cohen's kappa.

The sample, folds and design matrices of an ``Analysis`` go in. Out comes a ``KappaBound``, or the
table of ``class_distances``. Read ``crow_watts.py`` first, for the poster's formulas, and then
``bound.py``, which takes a table through them. The rest is ours: ``discriminants.py`` gives the
score along which neighbours are sought, ``divergences.py`` counts them there and gives the
interval, and ``distances.py`` does so column by column.
"""
