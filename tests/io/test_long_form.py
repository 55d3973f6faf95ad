"""Spectra with a row for each channel of each sample."""

import numpy as np
import pandas as pd
import pytest

from calibrant import DataError, DataWarning, read

AXIS, VALUES = np.arange(900.0, 1500, 2), np.random.default_rng(0).random((3, 300)).round(4)


def long_frame(ids=("b", "a", "c")):
    return pd.DataFrame(
        {
            "Sample": np.repeat(ids, AXIS.size),
            "Wavelength (nm)": np.tile(AXIS, 3),
            "Absorbance": VALUES.ravel(),
            "fat": np.repeat([5.5, np.nan, 7], AXIS.size),
        }
    )


@pytest.mark.parametrize("ids", [("b", "a", "c"), ("7", "2", "1100"), ("a", "a", "b")])
@pytest.mark.parametrize(
    "form", ["plain", "by channel", "axis first", "numbered", "semicolons", "once"]
)
def test_long_form(tmp_path, ids, form):
    frame, path = long_frame(ids), tmp_path / "a.csv"
    if form == "by channel":
        frame = frame.sort_values("Wavelength (nm)", kind="stable")
    if form == "axis first":
        frame = frame.iloc[:, [1, 2, 0, 3]]
    if form == "once":
        frame["fat"] = frame.fat.where(frame.index % AXIS.size == 1)
    dialect = {"sep": ";", "decimal": ","} if form == "semicolons" else {}
    frame.to_csv(path, index=form == "numbered", **dialect)
    spectra = read(path)
    assert (spectra.ids, spectra.unit, spectra.signal) == (ids, "nm", "absorbance")
    np.testing.assert_array_equal(spectra.axis, AXIS)
    np.testing.assert_array_equal(spectra.values, VALUES)
    np.testing.assert_equal(dict(spectra.references), {"fat": [5.5, np.nan, 7]})


def test_several_signals_and_a_workbook(tmp_path):
    long_frame().assign(SD=VALUES.ravel() / 2).to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.warns(DataWarning, match="'Absorbance' is read, and not SD"):
        np.testing.assert_array_equal(read(path).values, VALUES)
    np.testing.assert_array_equal(read(path, block="SD").values, VALUES / 2)


@pytest.mark.filterwarnings("ignore:.*holds text")
def test_faults_are_named(tmp_path):
    frame, path = long_frame(), tmp_path / "a.csv"
    for faulty, message in [
        (frame[:: AXIS.size], "holds no spectra"),
        (frame.drop(index=305), "'a' lacks a row for channel 910"),
        (frame.assign(Absorbance=frame.Absorbance.drop(index=305)), "line 307.*is missing"),
        (frame.rename(columns={"Sample": "Oil"}).iloc[:, [1, 2, 0]], "`id_column`"),
    ]:
        faulty.to_csv(path, index=False)
        with pytest.raises(DataError, match=message):
            read(path)
    assert read(path, id_column="oil").ids == ("b", "a", "c")
