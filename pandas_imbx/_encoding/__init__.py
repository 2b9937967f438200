"""From features to a design matrix: the plain columns, and those that a search derives.

A sample and its splits go in. Out comes an ``EncodedSplit`` for each split: the design matrices of
both its sides, learned from its training rows alone, and a ranking of their columns. A *feature* is
a column of the user's frame, and a *column* here is one of the design matrix.

An encoder learns in ``fit``, keeps what it learned in attributes that end in an underscore, and
is applied to any rows by ``transform``. Start at ``encoded_splits.py``, and ``Encoder`` in
``search.py``.
"""
