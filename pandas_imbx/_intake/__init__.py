"""The intake turns a raw frame into a checked ``Table`` of classes and columns.

In go a pandas or Dask frame and what the call says of its columns. Out comes a ``Table``, which
knows the classes and how to read each column, and runs every later pass over the rows. Read
``settle.py`` first.

A call first becomes a source of rows (``source``). There ``roles`` says which column is the target,
the groups or a *candidate*, which is a column that may serve as a feature. ``target_columns``
leaves out the columns from which the target was made. Then ``settle`` runs these steps:

1. ``survey`` counts the labels and looks at each column's cells. ``find_forms`` decides which text
   spells numbers or dates, for ``forms`` to read.
2. ``classes`` turns the labels into classes, which ``label_checks`` then questions.
3. ``columns`` makes each candidate a ``Column``: numbers, levels or text. That object, in
   ``column.py``, reads later cells as it read the first, and ``later`` applies it to a whole frame.
4. ``codes`` finds the numbers, such as -999, that stand for a missing cell.

``part`` reads one partition as arrays, through ``dtypes``, ``cells`` and ``times``. ``outputs``
reads the predictions of the user's model.
"""
