"""Does a table keep within a script's limits, and is it like its baseline? Start at ``check.py``.

A baseline of any kind or format first becomes ``Expectations``, and the frame a ``Load``. Each file
named ``*_changes.py`` holds one side of the load against those, and yields ``Change`` records.
``check.py`` keeps the changes that are both clear and large, as failures.
"""
