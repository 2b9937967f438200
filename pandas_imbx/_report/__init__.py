"""The report: a table's imbalance, features and kappa estimates, from one reading of it.

An ``Analysis`` and the options of the feature tests go in, and a ``Report`` comes out. The figures
are worked out in other folders; this one gathers them and puts them into words. Read
``build_report`` in ``report.py`` first. ``result.py`` holds the class and lays out its page, and
``contrasts.py`` shows how the strongest features differ between the classes.
"""
