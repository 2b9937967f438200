"""The way from a table to its out-of-fold predictions, which every kappa estimate takes.

In go a ``Table`` and the call's options. Out come a sample, its folds, their design matrices and a
probability of each class for each scored row, with the doubts about them. Start at ``Analysis`` in
``analysis.py``. Its steps read from top to bottom:

1. the table, as ``_intake/`` settled it;
2. its structure: which rows belong together (``structure.py``). ``candidates.py`` lists the columns
   that could be a key or dates, and ``ties.py`` tests them, for the feature tests too.
   ``detectors.py`` seeks fainter signs;
3. a sample of its rows, and 4. that sample's folds (``_sample/``);
5. a design matrix for each fold (``_encoding/``);
6. out-of-fold predictions (``_learners/``).

A method of ``df.imbx`` (``_accessor.py``) makes a ``Study`` (``_study.py``), which holds the
analysis and hands it to a feature. The feature asks for the step that it needs, and that runs the
steps before it.

- ``kappa_bound`` in ``_limit/bound.py`` needs steps 1 to 5. On those matrices it fits scores of
  its own (``discriminants.py``), measures the divergences between the classes along them
  (``divergences.py``), and puts those through the formulas of ``crow_watts.py``.
- ``attainable_kappa`` in ``_attainable/attainable.py`` scores the predictions of step 6.
"""
