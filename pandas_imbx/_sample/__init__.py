"""From a ``Table`` to the ``Sample`` that an estimate works on, and its splits.

A table of any size goes in. Out come at most ``max_rows`` of its rows as arrays, weighted back to
the whole table, and a ``Splitter`` that says which of them train and which are scored.

Start at ``drawing.py``, which takes the passes over the table. ``sample.py`` turns the drawn rows
into the arrays of ``rows.py``, and ``splits.py`` divides them.
"""
