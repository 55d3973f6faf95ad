import pytest

from tests.web.client import Client
from tests.web.launch import serving


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("site") / "work"


@pytest.fixture(scope="module")
def address(work):
    with serving(work, "--max-upload", "5") as printed:
        yield printed


@pytest.fixture(scope="module")
def client(address):
    with Client(address) as opened:
        yield opened
