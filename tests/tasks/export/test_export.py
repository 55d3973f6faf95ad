import io
import json
import subprocess
import sys

import msgspec
import numpy as np
import openpyxl
import pytest

import calibrant
from calibrant import DataError, DataWarning
from calibrant.preprocess.scatter import SNV
from calibrant.tasks.export import tracing
from calibrant.tasks.export.options import FORMATS
from calibrant.tasks.export.program import SPECTRUM_FLAGS
from tests import large_sets
from tests.tasks.export import runners
from tests.tasks.export.cases import NAMES, assert_equal, case, expected, small
from tests.tasks.export.runners import RUNNERS

pytestmark = pytest.mark.filterwarnings("ignore:The exported file holds")

TEXTS = ("=1+1 \"a\" \\ */ ??/ ''' {{ 7 }} µ 水", '%s\n{=2*3}""" #error')


def renamed(model, *names, unit=None):
    calibrations = [
        msgspec.structs.replace(each, target=name, unit=unit)
        for each, name in zip(model.content.calibrations, names, strict=True)
    ]
    changes = {"calibrations": tuple(calibrations), "unit": unit, "signal": unit}
    return calibrant.Model(msgspec.structs.replace(model.content, **changes))


@pytest.mark.parametrize("kind", RUNNERS)
@pytest.mark.parametrize("name", NAMES)
def test_an_export_equals_predict(name, kind, tmp_path):
    model, spectra = case(name)
    assert_equal(RUNNERS[kind](model, spectra, tmp_path), expected(model, spectra))


def test_those_spectra_raise_every_flag_and_none():
    raised = [text for name in NAMES[:2] for text in [*expected(*case(name)).values()][3]]
    assert {flag for text in raised for flag in text.split("; ")} == {"", *SPECTRUM_FLAGS}


def test_the_module_has_the_columns_of_predict_and_needs_only_numpy(command, model_file, tmp_path):
    done = command("export", model_file, "--format", "python", "--out", tmp_path / "exported.py")
    assert done.exit_code == 0
    spectra = large_sets.spectra(300, seed=2).values
    np.save(tmp_path / "spectra.npy", spectra)
    script = (
        "import sys, json; sys.modules.update(calibrant=None, scipy=None, pandas=None);"
        "import numpy, exported; found = exported.predict(numpy.load('spectra.npy'));"
        "print(json.dumps({name: list(column) for name, column in found.items()}))"
    )
    found = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    wanted = dict(calibrant.predict(model_file, spectra).columns())
    assert list(found) == list(wanted)
    assert_equal(found, wanted | {"sample": list(wanted["sample"])})


def test_workbooks_equal_predict_when_recalculated(tmp_path):
    """One test, since LibreOffice takes seconds to start."""
    jobs = []
    for name in ("single", "several targets", "monitored", "transferred", "many steps"):
        model, spectra = case(name)
        model = renamed(model, *TEXTS, unit=TEXTS[0]) if name == "several targets" else model
        jobs += [(model, spectra[0]), (model, spectra[-2])]
    model = case("many steps")[0]
    check = model.content.check_spectrum
    odd = [check, [None, *check[1:]], ["0,5", *check[1:]], [-1, *check[1:]], [*check, 1.0]]
    results = runners.recalculated([*jobs, *((model, each) for each in odd)], tmp_path)
    for (model, spectrum), rows in zip(jobs, results, strict=False):
        found = {}
        for target, unit, *numbers, flags, verdict in rows:
            cells = [*([float(number)] for number in numbers), [flags]]
            found |= {target + end: cell for end, cell in zip(runners.ENDINGS, cells, strict=True)}
            assert (unit, verdict) == (model[target].unit or "", "")
        assert_equal(found, expected(model, spectrum[None]))
    (checked,), *unusable = results[len(jobs) :]
    assert checked[-1] == "passed"
    assert [row[2].startswith(("#", "Err:")) for (row,) in unusable] == [True] * 4


def test_a_workbook_shows_its_results_without_being_calculated():
    model = case("single")[0]
    content = io.BytesIO(calibrant.export(model, "xlsx").content)
    rows = list(openpyxl.load_workbook(content, data_only=True)["Predict"].values)[1:]
    assert [row[0] for row in rows] == model.axis.tolist()
    assert [row[2] for row in rows] == model.content.check_spectrum.tolist()
    assert rows[0][6] == pytest.approx(model.content.check_values[0, 0])
    assert model.fingerprint in [row[4] for row in rows]


def test_python_carries_its_description_and_users_text_as_text():
    model = renamed(case("several targets")[0], *TEXTS, unit=TEXTS[1])
    module = runners.python_module(model)
    assert (module["TARGETS"], module["UNITS"]) == (list(TEXTS), [TEXTS[1]] * 2)
    assert (module["MODEL_CHECKSUM"], module["AXIS_UNIT"]) == (model.fingerprint, TEXTS[1])
    assert module["AXIS"].tolist() == model.axis.tolist()
    assert module["CHECK_SPECTRUM"].tolist() == model.content.check_spectrum.tolist()
    module["CHECK_SPECTRUM"][20] += 0.01
    assert not module["check"]()


def test_onnx_carries_its_description_and_users_text_as_text(tmp_path):
    model, spectra = case("several targets")
    model = renamed(model, TEXTS[0], "_v1", unit=TEXTS[1])
    assert_equal(runners.run_onnx(model, spectra, tmp_path), expected(model, spectra))
    about = runners.onnx_session(model).get_modelmeta().custom_metadata_map
    about = {key: json.loads(text) for key, text in about.items()}
    assert (about["checksum"], about["units"]) == (model.fingerprint, [TEXTS[1]] * 2)
    assert about["axis"] == model.axis.tolist()
    assert about["check_spectrum"] == model.content.check_spectrum.tolist()
    for names in (("spectra", "b"), ("a", "a_lower")):
        with pytest.raises(DataError, match="twice"):
            calibrant.export(renamed(model, *names), "onnx")


def test_two_models_share_a_c_program_with_their_descriptions(tmp_path):
    first = renamed(case("several targets")[0], *TEXTS, unit=TEXTS[0])
    calibrant.export(first, "c").save(tmp_path / "first.c")
    calibrant.export(case("single")[0], "c", name="grain").save(tmp_path / "second.c")
    (tmp_path / "main.c").write_text(
        """#define CALIBRANT_DECLARATIONS_ONLY
        #define GRAIN_DECLARATIONS_ONLY
        #include "first.c"
        #include "second.c"
        #include <stdio.h>
        int main(void) {
            printf("%s|%s|%s|%s|%g", calibrant_targets[0], calibrant_targets[1], calibrant_units[1],
                calibrant_model_checksum, grain_axis[GRAIN_CHANNELS - 1]);
            return calibrant_check() || grain_check();
        }
        """
    )
    program = runners.compiled(tmp_path, "-O2", "main.c", "first.c", "second.c")
    said = subprocess.check_output([program], encoding="utf-8").split("|")
    assert said == [*TEXTS, TEXTS[0], first.fingerprint, "2492"]


def test_the_c_program_stops_on_a_short_line_and_when_its_numbers_have_changed(tmp_path):
    model = case("several targets")[0]
    program = runners.c_program(model, tmp_path)
    for text in ("1 " * 39 + "\n" + "1 " * 41, "1 " * 41, "1,5 " * 40):
        done = subprocess.run([program], input=text, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (2, "")
        assert "one line of 40 numbers" in done.stderr
    source = tmp_path / "model.c"
    source.write_text(source.read_text("ascii").replace("+= x[i + 3] *", "-= x[i + 3] *"))
    program = runners.compiled(tmp_path, "-DCALIBRANT_MAIN", "model.c")
    assert b"check spectrum" in subprocess.run([program], input=b"", capture_output=True).stderr


@pytest.mark.parametrize("kind", RUNNERS)
def test_a_spectrum_that_predict_refuses_gets_no_value(kind, tmp_path):
    model, spectra = case("many steps")
    spectra = spectra[:5].copy()
    spectra[1:, 7] = np.nan, np.inf, 0, -1  # The last two have no absorbance.
    if kind == "python":
        predict = runners.python_module(model)["predict"]
        for row in range(1, 5):
            with pytest.raises(ValueError, match="Spectrum 2 has a value"):
                predict(spectra[[0, row]])
        with pytest.raises(ValueError, match="40 channels from 1000 to 1780"):
            predict(spectra[:, 1:])
        return
    found = RUNNERS[kind](model, spectra, tmp_path)
    for name in ("a", "a_lower", "a_upper"):
        assert np.isnan(found[name]).tolist() == [False, *[True] * 4]
    assert set(found["a_flags"][1:]) == {"; ".join(SPECTRUM_FLAGS)}


@pytest.mark.parametrize(
    "steps", ["msc", "detrend+smooth:5", "centre+scale", "normalise", "normalise:area", "vip:3"]
)
def test_the_other_steps(steps):
    model, spectra = small(steps)
    assert_equal(runners.run_python(model, spectra, None), expected(model, spectra))


def test_a_change_to_a_step_reaches_the_export(monkeypatch):
    model, spectra = case("several targets")
    before, apply = expected(model, spectra), SNV.apply
    monkeypatch.setattr(SNV, "apply", lambda *given: np.tanh(apply(*given)))
    assert not np.allclose(before["a"], expected(model, spectra)["a"])
    assert_equal(runners.run_python(model, spectra, None), expected(model, spectra))


def test_a_program_that_differs_from_predict_is_not_written(monkeypatch):
    monkeypatch.setitem(tracing._IN_OTHER_TERMS, "hypot", lambda x, y: 1.01 * x + y)
    with pytest.raises(DataError, match="does not give the model's own predictions"):
        calibrant.export(case("single")[0], "c")


@pytest.mark.parametrize(
    ("made", "kinds", "words"),
    [
        (lambda: small("despike+snv"), FORMATS, "the preprocessing 'despiked'"),
        (lambda: small("align:2"), ["c"], "the preprocessing 'aligned'"),
        (lambda: small(families="local"), ["python"], "the member 'local PLS"),
        (lambda: case("default"), ["xlsx"], "the member 'Gaussian process"),
        (lambda: case("baseline"), ["xlsx"], "the preprocessing 'baseline correction'"),
    ],
)
@pytest.mark.filterwarnings("ignore:The model file holds")
def test_what_a_format_cannot_hold_is_named(made, kinds, words, command, tmp_path):
    made()[0].save(model := tmp_path / "model.json")
    for kind in kinds:
        done = command("export", model, "--format", kind, "--out", tmp_path / "out")
        assert done.exit_code == 2
        assert words in done.stderr
        assert list(tmp_path.iterdir()) == [model]


def test_onnx_without_its_package_says_how_to_get_it(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "calibrant.tasks.export.as_onnx", raising=False)
    with pytest.raises(DataError, match="pip install onnx"):
        calibrant.export(model, "onnx")


def test_nothing_is_replaced_unasked(command, model_file, tmp_path):
    (out := tmp_path / "fat.c").write_text("mine")
    arguments = ["export", model_file, "--format", "c", "--out"]
    assert command(*arguments, out).exit_code == 2
    assert out.read_text() == "mine"
    assert command(*arguments, out, "--force").exit_code == 0
    assert command(*arguments, model_file, "--force").exit_code == 2
    with pytest.raises(DataError):
        calibrant.export(model_file, "c").save(model_file)
    assert "--name" in command(*arguments, out, "--force", "--name", "a b").stderr


def test_an_export_that_holds_samples_says_so(tmp_path):
    with pytest.warns(DataWarning, match="The exported file holds the calibration samples"):
        calibrant.export(case("kernel")[0], "python").save(tmp_path / "kernel.py")
