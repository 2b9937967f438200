"""What every result shares: its base class, and its way to a dict and back. Start at ``result.py``.

What is known of earlier formats is here too. ``upgrades.py`` gives them the fields that came later,
and ``old_baselines.py`` says what can still be watched without those. The classes that old pickles
name are found by ``_compat.py``, which stands above the features that define them.
"""
