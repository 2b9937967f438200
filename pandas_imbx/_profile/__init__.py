"""What a table looked like, so that other rows can be held against it.

``describe.py`` builds the ``Profile`` of ``profile.py`` from a table's drawn rows, so start there.
``description.py`` covers one column, ``signals.py`` its ties to the label and to other columns,
and ``repeats.py`` the rows that repeat.
"""
