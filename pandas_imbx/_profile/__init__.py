"""What a table looked like, so that other rows can be held against it.

A ``Table`` and its drawn rows (the sampled rows, with copies) go in. A ``Profile`` comes out, which
can be stored, and later serves ``check`` as a baseline. Start at ``describe.py``, which builds it
from these files:

- ``description.py``: each column by itself, with its histogram from ``bins.py``;
- ``signals.py``: each column's ties to the label and to other columns;
- ``repeats.py``: the rows that repeat another;
- ``seasons.py``: how far the table's own periods, which ``periods.py`` cuts, differ from the whole.
"""
