"""Detectors of the reasons why an estimate may not hold in use, such as a leak or hidden subjects.

In goes a ``Trial`` (``trial.py``): a sample of the table, with one quick learner that can be scored
under any split. Out come ``Findings``, which ``wording.py`` turns into the doubts of a result. Read
that file first. The detectors only measure: ``_analysis/detectors.py`` runs them, and chooses the
split.

- ``leak.py`` finds columns that give the label away.
- ``resampling.py`` finds rows that were copied or interpolated.
- ``subjects.py``, ``neighbours.py`` and ``order.py`` guess which rows depend on each other, and
  ``dependence.py`` puts each guess to the trial.
- ``intraclass.py`` has the test on which most of those guesses rest.
"""
