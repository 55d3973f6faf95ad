"""Instrument formats, on small simulated files."""

import struct

import numpy as np
import pytest
from scipy.io import savemat

from calibrant import DataError, DataWarning, read
from calibrant.io.chunks import read_chunks
from calibrant.io.envi import open_cube


def jcamp(title, table, first=1000, units="ABSORBANCE"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=1/CM\n"
        f"##YUNITS={units}\n##XFACTOR=1\n##YFACTOR=0.5\n##FIRSTX={first}\n##LASTX={first + 6}\n"
        f"##NPOINTS=4\n{table}\n##END=\n"
    )


@pytest.mark.parametrize(
    "table",
    [
        "##XYDATA=(X++(Y..Y))\n1000 1 2 3 5",
        "##XYDATA=(X++(Y..Y))\n1000ABCE",
        "##XYDATA=(XY..XY)\n1000,1; 1002,2; 1004,3; 1006,5",
    ],
)
def test_jcamp(saved, table):
    spectra = read(saved(jcamp("oil", table), "a.txt"))
    assert (spectra.ids, spectra.unit, spectra.signal) == (("a",), "cm-1", "absorbance")
    assert spectra.values.tolist() == [[0.5, 1, 1.5, 2.5]]
    assert spectra.axis.tolist() == [1000, 1002, 1004, 1006]


def test_jcamp_with_points_missing(saved):
    with pytest.raises(DataError, match=r"a\.jdx.*damaged"):
        read(saved(jcamp("oil", "##XYDATA=(X++(Y..Y))\n1000 1 2 3"), "a.jdx"))


def test_blocks_on_different_axes(saved, command):
    blocks = [
        jcamp(t, f"##XYDATA=(X++(Y..Y))\n{x} 2 4 6 8", x) for t, x in (("a", 1000), ("b", 1002))
    ]
    head = "##TITLE=all\n##JCAMP-DX=5.0\n##DATA TYPE=LINK\n##BLOCKS=2\n"
    path = saved(head + "".join(blocks) + "##END=\n", "a.jdx")
    with pytest.raises(DataError, match="`block"):
        read(path)
    assert read(path, block="b").axis[0] == read(path, block=2).axis[0] == 1002
    assert command("convert", path).stdout.splitlines() == [
        "sample,axis_unit,signal_kind,1000,1002,1004,1006,1008",
        "a,cm-1,absorbance,1.0,2.0,3.0,4.0,",
        "b,cm-1,absorbance,,1.0,2.0,3.0,4.0",
    ]


@pytest.mark.parametrize("second", ["float", "fixed"])
def test_spc_multifile(saved, second):
    header = struct.pack("<BBBbiddiBB", 4, 0x4B, 0, 3, 3, 1100, 1104, 2, 3, 2).ljust(512, b"\0")

    def subfile(index, values, kind):
        exponent, stored = (-128, np.array(values, "<f4"))
        if kind == "fixed":
            exponent, stored = 3, (np.array(values) * 2**29).astype("<i4")
        return struct.pack("<BbH", 0, exponent, index).ljust(32, b"\0") + stored.tobytes()

    content = header + subfile(0, [1, 2, 3], "fixed") + subfile(1, [0.5, -1, 2], second)
    spectra = read(saved(content, "a.spc"))
    assert spectra.values.tolist() == [[1, 2, 3], [0.5, -1, 2]]
    assert (spectra.axis.tolist(), spectra.unit) == ([1100, 1102, 1104], "nm")
    with pytest.raises(DataError, match="damaged"):
        read(saved(content[:-4], "a.spc"))


def test_perkinelmer_text(saved):
    text = "PE UV  SUBTECH  SPECTRUM\n#HDR\n#GR\nnm\nA\n1\n0\n500\n-1\n3\n8\n1\n0\n"
    text += "#DATA\n500\t0.5\n499\t0.7\n"
    spectra = read(saved(text + "498\t0.6\n", "a.asc"))
    assert (spectra.values.tolist(), spectra.signal) == ([[0.5, 0.7, 0.6]], "absorbance")
    with pytest.raises(DataError, match="2 of 3 points"):
        read(saved(text, "a.asc"))


def test_foss_keeps_values_after_a_zero_and_samples_without_an_id(saved):
    content = struct.pack("<5H", 2, 2, 1, 3, 2).ljust(160, b"\0")
    content += struct.pack("<H20HH7f7f", 2, 2, 1, *[0] * 18, 1, 400, 1100, *[0] * 5, *[2] * 7)
    content = content.ljust(384, b"\0") + (b"Protein".ljust(16, b"\0") + b"Ash").ljust(512, b"\0")
    for name, deleted, references in ((b"007", 0, (0, 12.3)), (b"x", 1, (1, 1)), (b"", 0, (9, 8))):
        content += struct.pack("<13sHB", name, 0, deleted).ljust(256, b"\0")
        content += struct.pack("<3f", 0.5, 1, 2).ljust(128, b"\0")
        content += struct.pack("<2f", *references).ljust(128, b"\0")
    with pytest.warns(DataWarning):
        spectra = read(saved(content, "a.cal"))
    assert (spectra.ids, spectra.axis.tolist()) == (("007", "a#2"), [400, 402, 1100])
    assert spectra.reference("protein").tolist() == [0, 9]
    assert spectra.reference("ash").tolist() == [12.3, 8]
    with pytest.raises(DataError, match="damaged"):
        read(saved(content[:-200], "a.cal"))


def test_asd_reflectance_is_target_over_white(saved):
    header = bytearray(b"as7".ljust(484, b"\0"))
    struct.pack_into("<B4xffB4xH", header, 186, 1, 350, 1, 2, 3)
    white = struct.pack("<H16xH2s3d", 65535, 2, b"hi", 10, 10, 40)
    path = saved(bytes(header) + struct.pack("<3d", 1, 5, 10) + white, "a.asd")
    assert read(path).values.tolist() == [[0.1, 0.5, 0.25]]
    assert read(path, block="target").values.tolist() == [[1, 5, 10]]
    assert read(path).axis.tolist() == [350, 351, 352]


@pytest.mark.parametrize("transposed", [False, True])
def test_matlab_variables(tmp_path, transposed):
    values, axis = np.random.default_rng(0).random((3, 40)), np.arange(900.0, 980, 2)
    ids = np.array(["a", "b", "007"], dtype=object)
    content = {"NIR": values.T if transposed else values, "wavelength_nm": axis, "ids": ids}
    savemat(path := tmp_path / "a.mat", content | {"fat": [1.0, 2, 3]}, do_compression=True)
    spectra = read(path)
    np.testing.assert_array_equal(spectra.values, values)
    assert (spectra.ids, spectra.unit) == (("a", "b", "007"), "nm")
    assert spectra.reference("fat").tolist() == [1, 2, 3]


def test_matlab_with_two_matrices_and_its_size_limit(tmp_path, monkeypatch):
    savemat(
        path := tmp_path / "a.mat",
        {"m5": np.ones((9, 99)), "mp6": np.zeros((9, 99))},
        do_compression=True,
    )
    with pytest.raises(DataError, match=r"`block.*'m5'.*'mp6'"):
        read(path)
    assert not read(path, block="mp6").values.any()
    monkeypatch.setattr("calibrant.io.options.MOST_UNPACKED_BYTES", 5000)
    with pytest.raises(DataError, match="when unpacked"):
        read(path, block="mp6")


@pytest.mark.parametrize(
    ("interleave", "order"), [("bip", (0, 1, 2)), ("bil", (0, 2, 1)), ("bsq", (2, 0, 1))]
)
def test_envi(saved, interleave, order):
    cube = np.arange(60).reshape(5, 4, 3)
    cube[4, 3] = -1
    header = saved(
        f"ENVI\nSamples = 4\nlines = 5\nbands = 3\nheader offset = 7\ndata type = 2\n"
        f"interleave = {interleave}\nbyte order = 1\nwavelength units = Micrometers\n"
        "wavelength = {\n1.1,\n1.2, 1.3}\nreflectance scale factor = 10\ndata ignore value = -1\n",
        "c.hdr",
    )
    data = saved(bytes(7) + cube.transpose(order).astype(">i2").tobytes(), "c.raw")
    opened = open_cube(data)
    assert (opened.shape, opened.unit, opened.axis.tolist()) == ((5, 4, 3), "um", [1.1, 1.2, 1.3])
    np.testing.assert_array_equal(opened.read_lines(1, 3), cube[1:3] / 10)
    with pytest.warns(DataWarning, match="no data"):
        spectra, chunks = read(header.parent), list(read_chunks(header, rows=6))
    np.testing.assert_array_equal(spectra.values, cube.reshape(-1, 3)[:-1] / 10)
    np.testing.assert_array_equal(np.vstack([c.values for c in chunks]), spectra.values)
    assert spectra.ids[6] == "c#2:3"
    data.write_bytes(data.read_bytes()[:-2])
    with pytest.raises(DataError, match="should have 127"):
        open_cube(header)


@pytest.mark.parametrize("shape", [(200, 50), (50, 200), (50, 50)])
def test_sorted_reference_values_are_not_a_matlab_axis(tmp_path, shape):
    values, y = np.random.default_rng(0).random(shape), np.linspace(1, 10, 50)
    savemat(path := tmp_path / "a.mat", {"X": values, "y": y})
    spectra = read(path)
    assert (spectra.has_axis, spectra.reference("y").tolist()) == (False, y.tolist())
    np.testing.assert_array_equal(spectra.values, values.T if shape[0] == 200 else values)


def test_a_matlab_vector_of_unknown_meaning(tmp_path):
    rng, path, vector = np.random.default_rng(0), tmp_path / "a.mat", np.linspace(1, 2.5, 50)
    savemat(path, {"X": rng.random((200, 50)), "v": vector})
    with pytest.raises(DataError, match=r"'v' could be the axis.*`layout"):
        read(path)
    assert read(path, layout="rows").axis.tolist() == vector.tolist()
    assert read(path, layout="columns").reference("v").tolist() == vector.tolist()
    savemat(path, {"X": np.outer(np.sin(np.arange(200) / 30), rng.random(50)), "v": vector})
    assert read(path).reference("v").tolist() == vector.tolist()


@pytest.mark.parametrize("labels", [["*"] * 40, [str(x) for x in range(1100, 1180, 2)]])
def test_labelled_matlab_columns_are_reference_values(tmp_path, labels):
    values, path = np.random.default_rng(0).random((3, 42)), tmp_path / "a.mat"
    savemat(
        path, {"Oil": values, "VarLabels0": ["fat", *labels, "T"], "ObjLabels": ["a", "b", "c"]}
    )
    spectra = read(path)
    assert (spectra.ids, spectra.has_axis) == (("a", "b", "c"), labels[0] != "*")
    np.testing.assert_array_equal(spectra.values, values[:, 1:-1])
    np.testing.assert_array_equal([spectra.reference(c) for c in ("fat", "T")], values.T[[0, -1]])


def envi(saved, values, entries, size="samples = 1\nbands = 4"):
    saved(np.asarray(values, "<f4").tobytes(), "c.img")
    text = f"ENVI\n{size}\nlines = {len(values)}\ndata type = 4\ninterleave = bip\nbyte order = 0\n"
    return saved(f"{text}wavelength = {{1, 2, 3, 4}}\n{entries}\n", "c.hdr")


def test_envi_bad_bands_and_reflectance_gains(saved):
    entries = "bbl = {1, 0, 1.0, 1}\ndata gain values = {7, 7, 7, 7}\n"
    path = envi(saved, [[8, -9999, 8, 8]], entries + "data reflectance gain values = {1, 2, 3, 4}")
    spectra, cube = read(path), open_cube(path)
    assert (spectra.axis.tolist(), spectra.values.tolist()) == ([1, 3, 4], [[8, 24, 32]])
    assert cube.shape == (1, 1, 3)
    whole = cube.suited_to(np.arange(1.0, 5)).read_lines(0, 1)
    np.testing.assert_array_equal(whole, [[[8, np.nan, 24, 32]]])
    with pytest.raises(DataError, match=r"lists as bad \(2\)"):
        cube.suited_to(np.arange(1.0, 5)).check_good(np.ones(4, dtype=bool))


def test_envi_ignores_a_value_that_its_header_rounds(saved):
    lowest = np.finfo("f4").min
    rows = [[lowest] * 4, [1, 2, 3, 4], [1, lowest, 3, 4]]
    with pytest.warns(DataWarning, match="no data"):
        assert read(envi(saved, rows, "data ignore value = -3.40282e+38")).ids == ("c#2:1",)


def test_an_envi_library_with_some_ignored_values(saved):
    entries = "file type = ENVI Spectral Library\ndata ignore value = -1.23e34"
    path = envi(saved, [[1, 2, 3, -1.23e34], [5, 6, 7, 8]], entries, "samples = 4\nbands = 1")
    with pytest.warns(DataWarning, match="lack values are left out: 4"):
        assert read(path).values.tolist() == [[1, 2, 3], [5, 6, 7]]


def test_the_unscramblers_missing_value_is_no_number(tmp_path):
    values, fat = np.random.default_rng(0).random((3, 40)), np.array([5.5, -9.973e23, 7])
    savemat(path := tmp_path / "a.mat", {"X": values, "fat": fat})
    np.testing.assert_array_equal(read(path).reference("fat"), [5.5, np.nan, 7])
    values[1, 5] = fat[1]
    savemat(path, {"X": values})
    with pytest.raises(DataError, match="no finite value"):
        read(path)
