"""Rows that are read many at once give what they give one at a time."""

import copy
import random
import warnings

import numpy as np
import pytest

from calibrant import DataError, read, read_table
from calibrant.io import delimited
from calibrant.io.runs import Run

ODD_LINES = [
    *("", ",,", " , ,\t", "\x1a", "Total,1,2", " MEAN: ,1,2", ",Sum,2", "totally,1,2", "a note,,"),
    *("# remark", "#1,1,2", "// remark", ">>> end,,", "***,,", ",1,2", "s,1", "s,1,2,", "s,1,2,3"),
    *('"s,t",1,2', '"s\nt",1,2', "s,1\ns,1,2,3", "HEADER", "\ufeffHEADER", "\nBlock 2\nHEADER"),
    *('"Total",1,2', '"s"t,1,2', 's"t,1,2', '"s""t","1","2"', 's, "1",2', '"s" ,1,2', '"","",""'),
    *("s,,2", "s,nan,2", "s,inf,2", "s,1e999,2", "s,1_0,2", "s, 1 ,+2", "s,<1,2", "s,0x1,2"),
    *("s,1§234,2", "s,1¶234,2", "s,1¶5,2", "a¶b§c,1,2", "Größe,−1,２", "='1,1,2", "s,5 %,2"),
    *("id,900,902", "\n\nfootnote", "Total,1,2\nMean,1,2", "\u00a0,,"),
    *("s,NA,n.d.", "s,0,-", "s,n.d.,1¶5", "s,<0§5,-0§5", '"",'),
]


def of_table(path):
    table = read_table(path)
    numbers = [table.numbers_and_text(name) for name in table.header]
    numbers = [(values.tobytes(), texts) for values, texts in numbers]
    return numbers, dict(table.cells), table.lines, table.blocks, table.units


def of_spectra(path):
    found = read(path)
    references = {name: values.tobytes() for name, values in found.references.items()}
    return found.values.tobytes(), found.axis.tolist(), found.ids, {**found.labels}, references


def outcome(reader, path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = reader(path)
        except DataError as error:
            found = str(error)
    return found, [str(each.message) for each in caught]


KINDS = [
    (of_table, "Sample,x,y", "s{0},{0},{1}"),
    (of_table, ",x,y", '"s{0}",,{1}'),
    (of_spectra, "Sample,1100,1102", "s{0},{1},{1}"),
    (of_spectra, "Sample,1100,1102", '"s¶{0}","{0}","{1}"'),
    (of_spectra, "nm,a,b", "{0},{1},{1}"),
]


@pytest.mark.parametrize("odd", ODD_LINES)
def test_odd_lines_far_down(odd, tmp_path, monkeypatch):
    chance, path = random.Random(odd), tmp_path / "long.csv"
    monkeypatch.setattr("calibrant.io.channel_rows._FEWEST_IN_RUN", 4)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 4500)
    for reader, header, row in KINDS:
        lines = [header, *(row.format(n, f"0§{chance.randrange(999):03}") for n in range(400, 700))]
        for line in (odd, chance.choice(ODD_LINES), odd)[: chance.choice([1, 1, 2, 3])]:
            place = chance.choice([len(lines), chance.randrange(205, len(lines)), 100, 3])
            line = line.replace("s,", "4242,") if header.startswith("nm") else line
            lines.insert(place, line.replace("HEADER", header))
        marks = chance.choice([",.;", ",.;", ";,.", ";.,", "\t,.", "|.,"])
        text = ("\n".join(lines) + "\n").translate(str.maketrans(",§¶", marks))
        path.write_text(text[: chance.choice([None, None, -1, -3])], encoding="utf-8")
        at_once = outcome(reader, path)
        with monkeypatch.context() as patch:
            patch.setattr(Run, "batches", lambda *_: None)
            patch.setattr(delimited, "_rows_that_differ", lambda *_: 200)
            assert at_once == outcome(reader, path)


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_regular_rows_are_taken_at_once(saved, monkeypatch, separator, decimal, quote):
    values = np.random.default_rng(0).normal(size=(3000, 3)) * [1e-9, 1, 1e20]
    kinds = ["rye", "1.5 or 2"] * 1500
    rows = [["sample", "kind", 900, 902, 904]]
    for number, (kind, own) in enumerate(zip(kinds, values.tolist(), strict=True)):
        rows.append([f"s{number}", kind, *(repr(value).replace(".", decimal) for value in own)])
    path = saved("".join(separator.join(f"{quote}{c}{quote}" for c in r) + "\r\n" for r in rows))
    singly, rows_of = [], delimited._TextRows.__iter__
    monkeypatch.setattr(
        delimited._TextRows, "__iter__", lambda own: (singly.append(r) or r for r in rows_of(own))
    )
    spectra, table = read(path), read_table(path)
    assert len(singly) < 300
    np.testing.assert_array_equal(spectra.values, values)
    np.testing.assert_array_equal(table.numbers("904"), values[:, 2])
    assert spectra.labels["kind"] == table.text("kind") == tuple(kinds)
    assert table.lines == list(range(2, 3002))
    assert copy.deepcopy(table).text("sample") == spectra.ids


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,"])
def test_words_and_gaps_among_the_numbers(saved, separator, decimal):
    kinds = {"": np.nan, "NA": np.nan, "n.d.": np.nan, "0": 0, f"-1{decimal}25": -1.25, " 7": 7}
    cells = random.Random(0).choices(list(kinds), k=50_000)
    rows = (f"s{row}{separator}{cell}{separator}\n" for row, cell in enumerate(cells))
    table = read_table(saved(f"sample{separator}y{separator}note\n" + "".join(rows)))
    assert (table.cells["y"], table.text("note")) == (cells, ("",) * len(cells))
    for each in (table, table.take(range(len(table)))):
        numbers, texts = each.numbers_and_text("y")
        np.testing.assert_array_equal(numbers, [kinds[cell] for cell in cells])
        assert texts == {row: cell for row, cell in enumerate(cells) if cell == "n.d."}
