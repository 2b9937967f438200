"""Stores results and models, and opens them again in this or any later release.

A result goes in and a dict of strict JSON comes out (``writing.py``), and on the way back every
value is checked (``readers.py``). Start at ``result.py``, which has the base class of results and
``from_dict``. ``archive.py`` is the zip in which a model is saved.

What is known of earlier formats is here too. ``upgrades.py`` gives them the fields that came later,
and ``old_baselines.py`` says what can still be watched without those. The classes that old pickles
name are found by ``_compat.py``, which stands above the features that define them.
"""
