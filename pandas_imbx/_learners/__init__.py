"""From design matrices to class probabilities.

Encoded splits go in. Several learners are fitted to each, and their held-out scores are blended.
Out comes an ``OutOfFold``, with probabilities for each scored row, or for a model a ``Pipeline``
that predicts new rows.

Start at ``cross_validation.py``. ``fitting.py`` says what a learner is; ours are in ``naive.py``,
``regressions.py`` and ``trees.py``, and ``estimators.py`` wraps the user's own.
"""
