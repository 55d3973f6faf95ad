"""However a table is saved, it gives the same data."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibrant import read
from calibrant.io.table import read_table
from tests.io.dialects import DIALECTS, save_as

IDS = st.sampled_from(
    ["007", "NA", "=1+1", "1e3", "A 12", "Müller", "a;b", 'say "x"', "p,q", "S-1"]
)


@settings(max_examples=150)
@given(
    dialect=DIALECTS,
    ids=st.lists(IDS, min_size=2, max_size=6),
    channels=st.integers(5, 30),
    step=st.sampled_from([2.0, -3.857, 0.5]),
    scale=st.sampled_from([1e-6, 1, 1e4]),
    transposed=st.booleans(),
    heading=st.sampled_from(["sample", "Sample ID", " SAMPLE "]),
)
def test_spectra_round_trip(
    tmp_path_factory, dialect, ids, channels, step, scale, transposed, heading
):
    rng = np.random.default_rng(channels)
    values = np.char.mod("%.7g", scale * rng.normal(size=(len(ids), channels))).astype(float)
    fat = rng.uniform(0, 50, len(ids)).round(2)
    axis = (1100 + step * np.arange(channels)).round(3)
    rows = [[heading, "Fat", *axis.tolist()]]
    rows += [[i, f, *v] for i, f, v in zip(ids, fat.tolist(), values.tolist(), strict=True)]
    rows = list(zip(*rows, strict=True)) if transposed else rows
    spectra = read(save_as(rows, tmp_path_factory.mktemp("d"), **dialect))
    assert spectra.ids == tuple(ids)
    assert spectra.columns == ("Fat",)
    np.testing.assert_array_equal(spectra.values, values)
    np.testing.assert_array_equal(spectra.axis, axis)
    np.testing.assert_array_equal(spectra.reference("fat"), fat)


@settings(max_examples=150)
@given(
    dialect=DIALECTS,
    ids=st.none() | st.lists(IDS, min_size=5, max_size=5),
    units=st.booleans(),
    unknowns=st.integers(0, 2),
)
def test_table_round_trip(tmp_path_factory, dialect, ids, units, unknowns):
    x, y = [0.5, 1.0, 2.5, 5.0, 10.0], [1.234, 2.5, 6125.75, -0.001, 1e-07]
    x[5 - unknowns :] = [""] * unknowns
    rows = [[" X", "y "], *[["mg/L", "(AU)"]] * units, *zip(x, y, strict=True)]
    if ids:
        rows = [[i, *row] for i, row in zip(["Sample", *[""] * units, *ids], rows, strict=True)]
    table = read_table(save_as(rows, tmp_path_factory.mktemp("d"), **dialect))
    np.testing.assert_array_equal(table.numbers("x"), [np.nan if v == "" else v for v in x])
    np.testing.assert_array_equal(table.numbers("y"), y)
    assert dict(table.units) == ({"X": "mg/L", "y": "AU"} if units else {})
    assert len(table.header) == 2 + bool(ids)
    assert not ids or table.text("sample") == tuple(ids)


def _typed(cell):
    try:
        return float(cell) if "." in cell else cell
    except ValueError:
        return cell


@pytest.mark.filterwarnings("ignore::calibrant.DataWarning")
@settings(max_examples=12)
@given(dialect=DIALECTS)
def test_every_example_however_saved(tmp_path_factory, examples, dialect):
    for path in sorted(examples.glob("*/*.csv")):
        if path.stem.startswith("plate"):  # Grids of wells, which are no table.
            continue
        with path.open(encoding="utf-8", newline="") as file:
            header, *body = list(csv.reader(file))[:13]
        if dialect["encoding"] == "cp1252" and not str([header, body]).isascii():
            continue
        rows = [header, *([_typed(cell) for cell in row] for row in body)]
        saved = save_as(rows, tmp_path_factory.mktemp("d"), **dialect)
        if header[-1][0].isdigit():
            clean, spectra = read(path).take(range(len(body))), read(saved)
            assert (spectra.ids, spectra.columns) == (clean.ids, clean.columns)
            np.testing.assert_array_equal(spectra.values, clean.values)
            np.testing.assert_equal(dict(spectra.references), dict(clean.references))
        else:
            clean, table = read_table(path), read_table(saved)
            assert table.header == clean.header
            for name in clean.header:
                expected = clean.numbers_and_text(name)[0][: len(body)]
                np.testing.assert_allclose(table.numbers_and_text(name)[0], expected, rtol=1e-15)
