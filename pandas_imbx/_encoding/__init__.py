"""From features to a design matrix: the plain columns, and those that a search derives.

An encoder learns in ``fit``, keeps what it learned in attributes that end in an underscore, and
is applied to any rows by ``transform``. Start at ``encoded_splits.py``, and ``Encoder`` in
``search.py``.
"""
