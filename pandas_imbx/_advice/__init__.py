"""What would raise the limit: more rows, other columns or better labels?

Each call takes an ``Analysis`` of the table, and reuses its sample and folds. The three files do
not depend on each other. Read ``suspects.py`` first, which is the shortest: it returns each row's
out-of-fold probabilities, and the rows whose labels those argue against. ``learning_curve.py``
refits on fewer rows, and returns a ``LearningCurve`` with a forecast for more. ``importance.py``
refits without each feature, and returns a table of what is lost.
"""
