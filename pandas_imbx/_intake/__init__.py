"""From a raw frame to a checked table. The only part that knows dtypes.

``table.py`` runs these steps:

1. ``roles``: which column is the target, the groups or a candidate feature. ``target_columns``
   leaves out those from which the target was made.
2. ``survey``: the first pass, which counts labels and looks at each column's cells.
3. ``find_forms``: which text is numbers or dates, for ``forms`` to read. Then the survey is
   repeated on what was read.
4. ``classes``: the labels become classes, which ``label_checks`` then questions.
5. ``columns``: each candidate becomes numeric, nominal or skipped.

``part`` reads one frame or partition as arrays, through ``dtypes``, ``cells`` and ``times``.
"""
