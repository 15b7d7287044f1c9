import pytest

import tagwright


@pytest.fixture(scope="session")
def tagger(cooking_model):
    return tagwright.load(cooking_model)
