"""What each release saved still opens, and gives what it gave. Never regenerate an archive.

The files of release 0.2.0 lie beside the tests of their own tasks.
"""

import io
import json
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

from calibrant.version import VERSION
from tests.releases.freeze import table_of
from tests.releases.work_folder import shown_of

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.stem)
def record(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(request.param, folder)
    with chdir(folder):
        yield json.loads(Path("record.json").read_text(encoding="utf-8"))


def test_this_release_is_frozen():
    assert VERSION in [path.stem for path in ARCHIVES], "run: python -m tests.releases.freeze"


def test_models_libraries_methods_and_curves_give_what_they_gave(record):
    assert record["answers"]
    for line, answer in record["answers"].items():
        then, now = (pd.read_csv(io.StringIO(text)) for text in (answer, table_of(line)))
        assert len(then)
        pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-6, obj=line)


def test_the_work_folder_opens_whole(record):
    assert shown_of(Path("work").resolve()) == record["pages"]
