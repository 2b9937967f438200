"""Settings for the tests and the docstring examples."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from matplotlib import pyplot

matplotlib.use("agg")
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _usual_imports(doctest_namespace):
    doctest_namespace.update(np=np, pd=pd)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")
