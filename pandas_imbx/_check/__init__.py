"""Does a table keep within a script's limits, and is it like its baseline? Start at ``check.py``.

A frame and its ``Limits`` go in, and a list of ``Failure`` records comes out. A *baseline* is a
profile, a report or a model from rows that were trusted, and a *load* is the later frame.

A baseline of any kind or format first becomes ``Expectations``, and the frame a ``Load``. Each file
named ``*_changes.py`` holds one side of the load against those, and yields ``Change`` records.
``allowances.py`` excuses the changes that the baseline's own seasons showed. ``check.py`` keeps
those that are both clear and large, as failures.
"""
