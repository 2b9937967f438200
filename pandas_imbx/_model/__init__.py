"""The model behind the attainable kappa, as a scikit-learn estimator that reads raw frames.

``classifier.py`` is the estimator, ``threshold.py`` fits it, ``new_rows.py`` reads what it scores,
``watch.py`` warns of strange rows, and ``state.py`` is its stored form.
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

    Returns
    -------
    BlendClassifier
        It gives the answers that it gave when it was saved.

    Raises
    ------
    ImbxError
        If the file is damaged, unpacks to more than 2 GiB, or is of a later format.

    See Also
    --------
    Study.model : Fits a model.
    """
    from pandas_imbx._model.classifier import read_model  # It loads scikit-learn.

    return read_model(path)
