"""How good can a classifier get? Crow and Watts' limit on Cohen's kappa.

``crow_watts.py`` has the poster's formulas, and ``bound.py`` takes a table through them. The rest
is ours: ``discriminants.py`` gives the line on which neighbours are sought, ``divergences.py``
counts them there and gives the interval, and ``distances.py`` does so column by column.
"""
