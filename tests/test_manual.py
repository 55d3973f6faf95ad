"""The manual's commands and code run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from calibrant.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_STATUS_3 = "& if errorlevel 3 (exit 0) else exit 1"


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def calls(language, text):
    """Return the processes that run a block. On Windows, cmd.exe reads each command's quoting."""
    if language == "python":
        return [[sys.executable, "-c", text]]
    if os.name != "nt":
        return [["bash", "-e", "-c", text]]
    program = f'"{sys.executable}" -m calibrant '
    lines = text.replace("\\\n", "").replace("|| test $? -eq 3", _STATUS_3).splitlines()
    return [line.replace("calibrant ", program, 1) for line in lines if line]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    """Blocks run in order in one folder; neighbouring Python blocks share their names."""
    scripts = []
    for language, text in blocks(page):
        if scripts and scripts[-1][0] == language:
            scripts[-1][1] += text
        else:
            scripts.append([language, text])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, text in scripts:
        for call in calls(language, text):
            done = subprocess.run(
                call,
                shell=isinstance(call, str),
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
                errors="replace",
            )
            assert done.returncode == 0, f"{call}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_help_gives_an_example(name, command):
    assert re.search(rf"Examples?:\s+(.*\n\s+)?calibrant {name}", command(name, "--help").stdout)


def test_an_unknown_example_is_refused(command, tmp_path):
    done = command("example", "wheat", "--out", tmp_path)
    assert done.exit_code == 2
    assert "Choose from tecator" in done.stderr


@pytest.mark.parametrize("name", ["tecator", "methods"])
def test_an_example_can_be_written_again_but_a_changed_file_stays(name, command, tmp_path):
    assert [command("example", name, "--out", tmp_path).exit_code for _ in range(2)] == [0, 0]
    changed = min(tmp_path.glob("*.csv"))
    changed.write_text("my own data", "utf-8")
    assert command("example", name, "--out", tmp_path).exit_code == 2
    assert changed.read_text("utf-8") == "my own data"


def test_links_lead_to_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = [
        f"{page.name}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text("utf-8"))
        if page.name != "reference.md"
        and anchor not in anchors(page.parent / file if file else page)
    ]
    assert broken == []


def test_the_whole_manual_can_be_followed_in_one_folder():
    """Only an example's data may be written twice to one place."""
    lines = {
        line if line.startswith("calibrant example") else f"{page.name} {line}"
        for page in PAGES
        for language, text in blocks(page)
        for line in text.splitlines()
        if language == "sh"
    }
    places = [place for line in lines for place in re.findall(r"--out (\S+)", line)]
    assert sorted({place for place in places if places.count(place) > 1}) == []
