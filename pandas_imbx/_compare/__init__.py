"""The user's own models: ``compare``, ``compare_models`` and ``remedies``.

Each call takes an ``Analysis`` of the table. ``compare`` also takes predictions that a model has
already made, and returns a ``Comparison``: the model's scores beside the attainable ones, and a
verdict. Read ``comparison.py`` first. It gathers the predictions with ``model_outputs.py``, takes
rates and calibration from ``validation.py``, and fills the class in ``result.py``. ``train.py``
reads the frame of ``train=``.

The other two calls take estimators, which ``models.py`` cross-validates on our splits.
``compare_models`` returns a table of their scores. ``remedies.py`` fits one estimator again with
class weights and with each kind of resampling, and returns ``Remedies``.
"""
