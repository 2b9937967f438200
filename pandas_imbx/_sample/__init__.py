"""From a ``Table`` to the ``Sample`` that an estimate works on, and its folds.

Start at ``drawing.py``, which takes the passes over the table. ``sample.py`` turns the drawn rows
into the arrays of ``rows.py``, and ``splits.py`` says which of them train and which are scored.
"""
