"""The model behind the attainable kappa, as a scikit-learn estimator that reads raw frames.

An ``Analysis`` goes in, and a fitted ``BlendClassifier`` comes out, which predicts later frames and
can be saved. Read ``classifier.py`` first: it is the estimator. ``threshold.py`` fits the learners
and chooses the threshold, ``new_rows.py`` reads the rows to predict, and ``watch.py`` warns of
strange ones. ``performance.py`` scores the model on a batch, and ``state.py`` is its stored form.
"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas_imbx._model.classifier import BlendClassifier


def load_model(path: str | os.PathLike[str]) -> "BlendClassifier":
    """Open a model that ``BlendClassifier.save`` wrote, in this release or an earlier one.

    No code is run from the file.

    Parameters
    ----------
    path : str or Path
        The model's file.

    Returns
    -------
    BlendClassifier
        It gives the answers that it gave when it was saved.

    Raises
    ------
    ImbxError
        If the file is damaged, is of a later format, or unpacks to more than 2 GiB in all or
        256 MiB of JSON.

    See Also
    --------
    Study.model : Fits a model.
    """
    from pandas_imbx._model.classifier import read_model  # It loads scikit-learn.

    return read_model(path)
