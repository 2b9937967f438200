"""From a raw frame to a checked ``Table`` of classes and columns. Start at ``settle.py``.

A call first becomes a ``source``, in which ``roles`` says which column is the target, the groups or
a candidate feature, and ``target_columns`` leaves out those from which the target was made. Then
``settle`` runs these steps:

1. ``survey`` counts the labels and looks at each column's cells. ``find_forms`` decides which text
   is numbers or dates, for ``forms`` to read.
2. ``classes`` turns the labels into classes, which ``label_checks`` then questions.
3. ``columns`` makes each candidate a ``Column``: numbers, levels or text. That object, in
   ``column.py``, reads later cells as it read the first, and ``later`` applies it to a whole frame.

``part`` reads one frame or partition as arrays, through ``dtypes``, ``cells`` and ``times``.
"""
