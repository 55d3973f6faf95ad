import shutil
from contextlib import ExitStack
from functools import cache

import pytest

from tests.web.browsers import USERS
from tests.web.client import Client
from tests.web.launch import serving


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        metafunc.parametrize("browser_name", USERS, indirect=True, scope="module")


@pytest.fixture(scope="module")
def browser_name(request):
    name = getattr(request, "param", None)
    if name and (missing := [each for each in USERS[name].PROGRAMS if not shutil.which(each)]):
        pytest.skip(f"Not on PATH: {', '.join(missing)}")
    return name


@pytest.fixture(scope="module")
def work(tmp_path_factory, browser_name):
    """Each browser starts from an empty work folder."""
    return tmp_path_factory.mktemp(browser_name or "site") / "work"


@pytest.fixture(scope="module")
def address(work):
    with serving(work, "--max-upload", "5") as printed:
        yield printed


@pytest.fixture(scope="module")
def client(address):
    with Client(address) as opened:
        yield opened


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """A browser takes seconds to start, so one of each kind serves all modules."""
    with ExitStack() as running:

        def start(name):
            return running.enter_context(USERS[name].started(tmp_path_factory.mktemp("downloads")))

        yield cache(start)


@pytest.fixture(scope="module")
def browser(browser_name, address, started):
    user = started(browser_name)
    user.begin(address)
    assert "token" not in user.driver.current_url
    yield user
    user.driver.get("about:blank")  # Or a page might go on asking a server that has stopped.


@pytest.fixture
def user(browser):
    """Also fails a test whose pages threw an error, or reached beyond their security policy."""
    yield browser
    assert browser.errors() == []
