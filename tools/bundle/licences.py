"""The licences of all that the bundle holds, as one text."""

import re
from pathlib import Path

_NOTICE = re.compile(r"(?i)(^|/)(licen[cs]e|copying|notice|authors)")
_NOT_TEXT = (".py", ".pyc", ".pyi", ".rtf", ".docx")


def _of_conda_package(record):
    files = Path(record.extracted_package_dir, "info", "licenses").rglob("*")
    return f"{record.name.normalized} {record.version}", record.license, files


def _of_wheel(wheel):
    about = wheel.metadata
    classified = (each for each in about.get_all("Classifier", []) if each.startswith("License"))
    licence = (
        about.get("License-Expression")
        or ", ".join(each.rpartition(" :: ")[2] for each in classified)
        or about.get("License", "").partition("\n")[0]
    )
    files = (Path(file.locate()) for file in wheel.files if _NOTICE.search(file.as_posix()))
    return f"{wheel.name} {wheel.version}", licence, files


def text(records, wheels):
    listed, sections = ["This folder holds these works, each under its own licence.\n"], []
    for title, licence, files in sorted(
        [*map(_of_conda_package, records), *map(_of_wheel, wheels)], key=lambda w: w[0].lower()
    ):
        texts = [
            file.read_text("utf-8", "replace")
            for file in sorted(files)
            if file.is_file() and file.suffix.lower() not in _NOT_TEXT
        ]
        remark = "" if texts else " (its package includes no copy)"
        listed.append(f"{title:32} {licence or 'See below'}{remark}")
        sections += [f"\n{'=' * 78}\n{title}\n{'=' * 78}\n\n{text}" for text in texts]
    return "\n".join([*listed, *sections])
