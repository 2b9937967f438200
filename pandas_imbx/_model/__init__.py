"""From sampled rows to class probabilities.

Whatever learns has a ``fit``, keeps what it learned in attributes that end in an underscore, and
is applied to any rows by a separate step. Start at ``pipeline.py``.
"""
