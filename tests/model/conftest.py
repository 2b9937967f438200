import numpy as np
import pytest
from tables import customers


@pytest.fixture(scope="session")
def model():
    return customers(np.random.default_rng(0), 900).imbx.study("y").model()


@pytest.fixture
def batch(rng):
    return customers(rng, 60)
