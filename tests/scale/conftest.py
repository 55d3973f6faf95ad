import pytest

import calibrant
from tests.scale.cases import QUICK, spectra


@pytest.fixture(scope="session")
def model():
    return calibrant.build(spectra(150), ["a", "b"], **QUICK).model


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("model") / "model.json")
    return path
