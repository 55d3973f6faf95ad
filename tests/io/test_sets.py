"""Folders, reference tables, conversions, chunks, frames and the convert command."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from calibrant import DataError, DataWarning, read
from calibrant.io.chunks import read_chunks
from calibrant.io.read import Reader, SpectraOptions, as_spectra
from calibrant.progress import listening

pytestmark = pytest.mark.filterwarnings("error::calibrant.DataWarning")

AXIS = (1100, 1102, 1104, 1106)


def scan(values, axis=AXIS, heading="nm,Absorbance"):
    return heading + "\n" + "".join(f"{x},{y}\n" for x, y in zip(axis, values, strict=True))


@pytest.fixture
def folder(saved):
    for number in (10, 2, 1):
        path = saved(scan([number + 0.5, 0.25, 0.125, 0.75]), f"scans/s{number}.csv")
    return path.parent


def test_a_folder_in_natural_order_with_progress(folder):
    seen = []
    with listening(lambda *step: seen.append(step[1:])):
        spectra = read(folder)
    assert spectra.ids == ("s1", "s2", "s10")
    assert spectra.values[:, 0].tolist() == [1.5, 2.5, 10.5]
    assert (spectra.unit, spectra.signal) == ("nm", "absorbance")
    assert spectra.sources == tuple(read(folder / f"{i}.csv").sources[0] for i in spectra.ids)
    assert seen[-1] == (3, 3)


def test_other_files_in_a_folder_are_named(folder, saved):
    saved("x", "scans/photo.png")
    saved("x", "scans/.DS_Store")
    with pytest.warns(DataWarning, match=r"spectra: photo\.png\.$"):
        assert len(read(folder)) == 3


def test_rounded_and_reversed_axes_are_one_axis(folder, saved):
    saved(scan([4, 3, 2, 1], [1106.001, 1104, 1101.999, 1100]), "scans/t.csv")
    assert read(folder).values[-1].tolist() == [1, 2, 3, 4]


def test_other_axes_are_named_and_resampled_only_on_request(folder, saved):
    for name in "tu":
        saved(scan([1, 3, 5, 7], [1101, 1103, 1105, 1107]), f"scans/{name}.csv")
    with pytest.raises(DataError, match=r"s1\.csv.*t\.csv.*1101 to 1107.*u\.csv.*`resample"):
        read(folder)
    with pytest.warns(DataWarning, match="1102 to 1106"):
        spectra = read(folder, resample=True)
    assert spectra.values[-1].tolist() == [2, 4, 6]


def test_a_recalibrated_axis_is_the_file_s_own(saved):
    axis = np.arange(1000.0, 1400, 2)
    paths = [saved(scan(axis + day, axis + day), f"{day}.csv") for day in (0, 0.5, 1)]
    with pytest.raises(DataError, match=r"1000\.5 to 1398\.5.*`resample"):
        read(paths)
    with pytest.warns(DataWarning, match="1002 to 1398"):
        spectra = read(paths, resample=True)
    np.testing.assert_allclose(spectra.values, [axis[1:]] * 3)


def test_signals_and_units_mix_only_when_converted(folder, saved):
    odd = saved(scan([10, 100, 1, 10], heading="nm,%T"), "scans/t.csv")
    with pytest.raises(DataError, match=r"t\.csv is in %transmittance.*`to_signal"):
        read(folder)
    assert read(folder, to_signal="absorbance").values[-1].tolist() == [1, 0, 2, 1]
    odd.write_text(scan([1, 2, 3, 4], [1e7 / x for x in AXIS], "cm-1,Abs"))
    with pytest.raises(DataError, match=r"t\.csv is in cm-1.*`to_unit"):
        read(folder)
    assert read(folder, to_unit="nm").values[-1].tolist() == [1, 2, 3, 4]


def test_a_conversion_needs_to_know_the_start_and_never_gives_nan(saved):
    path = saved("id,1100,1102,1104\na,0.5,-0.01,0.4\n")
    with pytest.raises(DataError, match="`signal"):
        read(path, to_signal="absorbance")
    with pytest.raises(DataError, match=r"sample 'a'.*-0\.01 at channel 1102"):
        read(path, signal="transmittance", to_signal="absorbance")
    with pytest.raises(DataError, match="`axis_unit"):
        read(path, to_unit="um")
    assert read(path, axis_unit="nm", to_unit="um").axis[0] == 1.1


def test_references_name_every_id_that_did_not_match(folder, saved):
    lab = saved("Sample;fat;farm\nS10.csv;1,5;x\ns1;0;y\ns9;n.d.;z\n", "scans/lab.csv")
    with pytest.warns(DataWarning) as said:
        spectra = read(folder, references=lab)
    assert [str(w.message).split(": ")[-1] for w in said] == ["s2.", "s9."]
    np.testing.assert_array_equal(spectra.reference("fat"), [0, np.nan, 1.5])
    assert spectra.label("farm") == ("y", "", "x")


def test_one_reference_table_for_two_sets_with_replicates(saved):
    reader = Reader(SpectraOptions(references={"id": [7, "b"], "fat": [1.0, 2.0]}))
    train = reader.spectra(saved("id,1100,1102\n007,0.1,0.2\n007,0.3,0.4\n", "train.csv"))
    test = reader.spectra(saved("id,1100,1102\nb,0.1,0.2\n", "test.csv"))
    reader.finish()
    assert (train.reference("fat").tolist(), test.reference("fat").tolist()) == ([1, 1], [2])


def test_ids_that_differ_only_by_zeros_are_not_confused(saved):
    path = saved("id,1100,1102\n007,0.1,0.2\n7,0.3,0.4\n")
    with pytest.warns(DataWarning, match="007"):
        fat = read(path, references={"id": ["7"], "fat": [1]}).reference("fat")
    np.testing.assert_array_equal(fat, [np.nan, 1])


def test_numbered_endings_are_samples_or_scans_as_the_references_say(saved):
    paths = [saved(scan([n, 2, 3, 4]), f"oil.{n}") for n in (0, 1)]
    assert read(paths, references={"id": ["oil.0", "oil.1"], "y": [1, 2]}).ids == ("oil.0", "oil.1")
    assert read(paths, references={"id": ["oil"], "y": [1]}).ids == ("oil", "oil")


@pytest.mark.parametrize("marks", ["_a,_b", "-1,-2", "A,B", " (1), (2)", "_rep1,_rep2", ".01,.02"])
def test_marked_scans_take_the_reference_row_of_their_sample(saved, marks):
    names = [f"{sample}{mark}.csv" for sample in ("W1", "W11") for mark in marks.split(",")]
    paths = [saved(scan([n, 2, 3, 4]), name) for n, name in enumerate(names)]
    with pytest.warns(DataWarning, match="taken as a scan of 'W1'"):
        spectra = read(paths, references={"id": ["W11", "W1"], "y": [2, 1]})
    assert spectra.ids == ("W1", "W1", "W11", "W11")
    np.testing.assert_array_equal(spectra.reference("y"), [1, 1, 2, 2])


def test_a_marked_id_is_its_own_sample_where_the_table_knows_other_ids(saved):
    paths = [saved(scan([n, 2, 3, 4]), f"{name}.csv") for n, name in enumerate(["W1", "W1-2"])]
    with pytest.warns(DataWarning, match="no row for 1 sample: W1-2"):
        spectra = read(paths, references={"id": ["W1"], "y": [1]})
    np.testing.assert_array_equal(spectra.reference("y"), [1, np.nan])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": ["x"], "ash": [1]}, "No sample id"),
        ({"id": ["a", "a"], "ash": [1, 2]}, "row 2, column 'ash'.*further up"),
        ({"id": ["a"], "Fat": [6]}, "'6' here but '5'"),
    ],
)
def test_references_that_contradict_are_refused(saved, table, message):
    with pytest.raises(DataError, match=message):
        read(saved("id,fat,1100,1102\na,5,0.1,0.2\n"), references=table)


def test_several_tables_share_their_columns_but_not_their_row_numbers(saved):
    one = saved("Fat,1100,1102,1104\n5.5,0.1,0.2,0.3\n5.1,0.3,0.2,0.1\n", "one.csv")
    two = saved("fat,ash,1104,1102,1100\n6.5,1,0.3,0.2,0.1\n6.1,2,0.3,0.2,0.5\n", "two.csv")
    spectra = read(one, two)
    assert spectra.ids == ("one#1", "one#2", "two#1", "two#2")
    assert spectra.reference("fat").tolist() == [5.5, 5.1, 6.5, 6.1]
    np.testing.assert_array_equal(spectra.reference("ash"), [np.nan, np.nan, 1, 2])
    assert spectra.values[:, 0].tolist() == [0.1, 0.3, 0.1, 0.5]


@pytest.mark.parametrize("rows", [1, 50, 172, 1000])
def test_chunks_hold_what_read_gives(examples, rows):
    paths = [examples / "tecator" / "train.csv", examples / "tecator" / "test.csv"]
    whole, chunks = read(paths), list(read_chunks(paths, rows=rows))
    assert {len(chunk) for chunk in chunks[:-1]} <= {rows}
    assert tuple(name for chunk in chunks for name in chunk.ids) == whole.ids
    np.testing.assert_array_equal(np.vstack([chunk.values for chunk in chunks]), whole.values)
    fat = np.concatenate([chunk.reference("fat") for chunk in chunks])
    np.testing.assert_array_equal(fat, whole.reference("fat"))


def test_chunks_need_little_memory_and_keep_the_checks(saved):
    header = "id," + ",".join(map(str, range(1000, 1200))) + "\n"
    path = saved(header + ("a" + ",1" * 200 + "\n") * 10_000 + "b,1\n")
    tracemalloc.start()
    with pytest.raises(DataError, match="line 10002 is short"):
        sum(map(len, read_chunks(path, rows=100)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 200 * 8


def test_a_missing_reference_value_does_not_contradict_the_spectra_s_own(saved):
    path = saved("id,fat,1100,1102\na,5,0.1,0.2\nb,NA,0.1,0.2\n")
    spectra = read(path, references={"id": ["a", "b"], "fat": ["NA", "6"]})
    assert spectra.reference("fat").tolist() == [5, 6]


def test_frames(examples):
    path = examples / "tecator" / "test.csv"
    frame, whole = pd.read_csv(path), read(path)
    for data in (frame, frame.set_index("sample"), frame.set_index("sample").rename_axis(None)):
        spectra = as_spectra(data)
        assert (spectra.ids, spectra.columns) == (whole.ids, whole.columns)
        np.testing.assert_array_equal(spectra.values, whole.values)
    assert as_spectra(frame.iloc[3]).ids == whole.ids[3:4]
    assert not as_spectra(pd.DataFrame(whole.values)).has_axis
    with pytest.raises(DataError, match="pandas renames"):
        as_spectra(frame.rename(columns={"850 nm": "850", "852 nm": "850.1"}))
    frame.loc[2, "854 nm"] = np.nan
    with pytest.raises(DataError, match="row 3, column '854 nm': the value is missing"):
        as_spectra(frame)


def test_arrays():
    one = as_spectra([1, 2, 3])
    assert (one.values.shape, one.has_axis, as_spectra(one) is one) == ((1, 3), False, True)
    assert as_spectra(np.ones((2, 3)), axis=[5, 6, 7]).axis.tolist() == [5, 6, 7]
    hidden = np.ma.array([1.0, 2.0], mask=[0, 1])
    for bad in (np.ones((2, 2, 2)), [[1, 2], [3]], [1, np.nan], [1j, 2], [], None, {}, hidden):
        with pytest.raises(DataError):
            as_spectra(bad)


def test_reading_a_csv_file_imports_nothing_heavy(examples):
    script = (
        "import sys, calibrant; calibrant.read(sys.argv[1]);"
        "print({'pandas', 'scipy', 'openreadout', 'chardet'} & set(sys.modules))"
    )
    path = examples / "tecator" / "test.csv"
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_convert_reads_back_the_same(command, saved, tmp_path, ending):
    values = np.random.default_rng(1).normal(size=(5, 3)) * [1e-9, 1, 1e9]
    ids = ("007", "NA", "=1+1", "-x", "Müller, A")
    rows = [
        f"{i};0{n};1,5;" + ";".join(map(repr, v))
        for n, (i, v) in enumerate(zip(ids, values.tolist(), strict=True))
    ]
    path = saved("\n".join(["id;lot;fat;4000.125 cm-1;3998 cm-1;-1e-3 cm-1", *rows, ""]))
    out = tmp_path / f"out.{ending}"
    assert command("convert", path, "--signal", "absorbance", "--out", out).exit_code == 0
    again = read(out)
    assert (again.ids, again.unit, again.signal) == (ids, "cm-1", "absorbance")
    assert dict(again.labels) == {"lot": ("00", "01", "02", "03", "04"), "fat": ("1.5",) * 5}
    assert again.axis.tolist() == [4000.125, 3998, -0.001]
    np.testing.assert_array_equal(again.values, values)
    if ending == "csv":
        assert out.read_text("utf-8").splitlines()[3].startswith("'=1+1,")


def test_a_name_that_the_system_refuses_is_bad_input(command, folder):
    result = command("convert", folder, "--out", folder / f"{'a' * 300}.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "aaa.csv" in result.stderr


def test_the_command_refuses_with_status_2(command, folder, saved):
    saved(scan([1, 3, 5, 7], [1101, 1103, 1105, 1107]), "scans/t.csv")
    refusals = {folder: "--resample", folder / "none.csv": "Cannot read", "a" * 300: "Cannot read"}
    for path, message in refusals.items():
        result = command("convert", path)
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr
