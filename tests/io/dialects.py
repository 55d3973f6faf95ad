"""The ways in which people and programs save a table."""

import csv
import io

import openpyxl
from hypothesis import strategies as st

DIALECTS = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", ",,"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
        "ending": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "titles": st.sampled_from(
            [[], [["Gerät 7, März"]], [["Run report"], ["Operator:", "A. B."], []]]
        ),
        "margin": st.integers(0, 1),
        "trailing": st.integers(0, 2),
        "gaps": st.booleans(),
        "padded": st.booleans(),
        "workbook": st.sampled_from([False, False, False, True]),
    }
)


def save_as(
    rows,
    folder,
    *,
    marks,
    encoding,
    ending,
    quoting,
    titles,
    margin,
    trailing,
    gaps,
    padded,
    workbook,
):
    """Save rows of text and floats in one dialect."""
    rows = [[""] * margin + list(row) + [""] * trailing for row in rows]
    if gaps:
        rows = [*rows[:2], [], *rows[2:], [""] * len(rows[0])]
    width = len(rows[0]) if padded else 0
    rows = [title + [""] * (width - len(title)) for title in titles] + rows
    if workbook:
        return save_workbook(folder / "data.xlsx", Data=rows)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=marks[0], lineterminator=ending, quoting=quoting)
    for row in rows:
        writer.writerow(c if isinstance(c, str) else repr(c).replace(".", marks[1]) for c in row)
    (path := folder / "data.csv").write_bytes(text.getvalue().encode(encoding))
    return path


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for r, row in enumerate(rows, 1):
            for c, value in enumerate(row, 1):
                if value != "":
                    cell = sheet.cell(r, c, value)
                    cell.data_type = "s" if isinstance(value, str) else cell.data_type
    book.save(path)
    return path
