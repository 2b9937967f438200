"""From a raw frame to a checked table. The only part that knows dtypes.

``table.py`` runs the steps in the order of their file names:

1. ``step1_roles``: which column is the target, the groups or a candidate feature.
2. ``step2_survey``: the first pass, which counts labels and looks at each column's cells.
3. ``step3_classes``: the labels become classes.
4. ``step4_columns``: each candidate becomes numeric, nominal or skipped.
5. ``step5_*``: jobs for the second pass, which a call runs only if it needs them.

The other files are tools that several steps share.
"""
