"""Each form of an export gives the results of the same run as one tidy table."""

import numpy as np
import pytest
import xlsxwriter

import calibrant
from calibrant import DataError, DataWarning

from . import exports as made

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.DataWarning")
LINE = {"shape": "line", "weights": "1/x"}
BY_LEVEL = {
    "Level": [1, 2, 3, 4, 5, 6],
    "Caffeine": made.LEVELS,
    "Theobromine": [3 * x for x in made.LEVELS],
}
BY_NAME = {"Sample": [f"cal{n}" for n in BY_LEVEL["Level"]], **dict(list(BY_LEVEL.items())[1:])}


def saved(folder, rows, separator=",", name="export.csv"):
    (folder / name).write_text(made.text(rows, separator), encoding="utf-8")
    return folder / name


def workbook(folder, sheets):
    with xlsxwriter.Workbook(folder / "export.xlsx") as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return folder / "export.xlsx"


def found(result, key="analyte"):
    columns = result.results.columns()
    keys = zip(columns[key], columns["sample"], strict=True) if key else columns["sample"]
    return dict(zip(keys, columns["concentration"], strict=True))


def assert_as_tidy(result):
    assert found(result) == pytest.approx(found(calibrant.quantify(made.tidy(), **LINE)), rel=1e-9)
    assert found(result)["Theobromine", "River"] == pytest.approx(7, rel=0.02)


@pytest.mark.parametrize(
    ("rows", "separator", "levels"),
    [
        (made.two_headers(), ",", None),
        (made.two_headers(ratio=True), ";", None),
        (made.two_headers(stated=False), ",", BY_LEVEL),
        (made.transitions(), ",", None),
        (made.transitions(labelled_as="molecule"), ",", None),
        (made.transitions(labelled_as="molecule", stated=False), "\t", BY_NAME),
        (made.compound_blocks(), "\t", None),
        (made.sample_blocks(), "\t", None),
    ],
)
def test_a_chromatography_export_equals_the_tidy_table(tmp_path, rows, separator, levels):
    path = saved(tmp_path, rows, separator)
    assert_as_tidy(result := calibrant.quantify(path, levels=levels, **LINE))
    assert_as_tidy(calibrant.quantify(workbook(tmp_path, {"Report": rows}), levels=levels, **LINE))
    result.save(tmp_path / "out")
    assert_as_tidy(calibrant.quantify(path, levels=levels, method=tmp_path / "out/method.toml"))


def test_qualifiers_are_in_the_account_and_missing_levels_are_asked_for(tmp_path):
    result = calibrant.quantify(saved(tmp_path, made.two_headers()))
    assert result.account.meanings["Qualifier Area"] == "not used"
    with pytest.raises(DataError, match="`levels`"):
        calibrant.quantify(saved(tmp_path, made.two_headers(stated=False)))


def test_an_injection_that_lacks_a_transition_has_no_result(tmp_path):
    rows = [row for row in made.transitions() if (row[1], row[3]) != ("River", 110.1)]
    results = calibrant.quantify(saved(tmp_path, rows), **LINE).results
    river = results["sample"] == "River"
    assert np.isnan(results["concentration"][river]).all()
    assert "transitions" in results["flags"][river][0]


def test_a_labelled_compound_with_its_own_standards_stays_an_analyte():
    table = made.tidy()
    table["analyte"] = [name.replace("Theobromine", "Caffeine-d3") for name in table["analyte"]]
    assert list(calibrant.quantify(table).curves) == ["Caffeine", "Caffeine-d3"]


def test_a_sheet_for_each_compound_keeps_its_unit(tmp_path):
    sheets = {"Notes": [["Measured on Monday"]]}
    for name, unit in zip(made.SLOPES, ("mg/L", "µg/L"), strict=True):
        header = ["Sample", "Type", "Level", f"Conc ({unit})", "Area", "IS Area"]
        sheets[name] = [[f"Results of {name}"], [], header, *made.injections(name)]
    with pytest.warns(DataWarning, match="a sheet for each analyte; Notes not"):
        result = calibrant.quantify(workbook(tmp_path, sheets), **LINE)
    assert_as_tidy(result)
    assert list(result.results["unit"]) == ["mg/L", "mg/L", "µg/L", "µg/L"]
    pairs = calibrant.check_linearity(
        tmp_path / "export.xlsx",
        x="Conc",
        y="Area",
        analyte="Caffeine",
        columns={"internal_standard": "IS Area"},
    )
    assert pairs.account.meanings["Sheet"] == "analyte"


def test_sheets_of_standards_and_samples_share_a_curve(tmp_path):
    standards = [["Name", "Conc", "Area"], *([f"s{x}", x, 10 * x + x % 2] for x in made.LEVELS)]
    path = workbook(
        tmp_path, {"Standards": standards, "Samples": [["Name", "Area"], ["a", 70], ["b", 300]]}
    )
    assert found(calibrant.quantify(path), None) == pytest.approx({"a": 7, "b": 30}, rel=0.02)


@pytest.mark.parametrize(
    "levels",
    [
        {
            "Compound": ["caffeine"] * 6 + ["theobromine"] * 6,
            "Level": BY_LEVEL["Level"] * 2,
            "Conc": BY_LEVEL["Caffeine"] + BY_LEVEL["Theobromine"],
        },
        {"Compound": list(made.SLOPES)}
        | {f"Cal {n}": [x, 3 * x] for n, x in enumerate(made.LEVELS, 1)},
        BY_NAME,
    ],
)
def test_levels_may_be_long_or_wide_either_way(tmp_path, levels):
    assert_as_tidy(
        calibrant.quantify(saved(tmp_path, made.two_headers(stated=False)), levels=levels, **LINE)
    )


def test_levels_serve_a_wide_table():
    table = {"Name": [row[0] for row in made.injections("Caffeine")]}
    table |= {name: [row[4] / row[5] for row in made.injections(name)] for name in made.SLOPES}
    assert_as_tidy(calibrant.quantify(table, levels=BY_NAME, **LINE))


def test_levels_that_do_not_fit_are_named(tmp_path):
    path = saved(tmp_path, made.two_headers(stated=False))
    with pytest.raises(DataError, match="in no column"):
        calibrant.quantify(path, levels={"Level": ["low", "high"], "Conc": [1, 2]})
    with pytest.raises(DataError, match="again, with other values"):
        calibrant.quantify(path, levels={"Level": [1, 1, 2], "Conc": [1, 3, 2]})
    with pytest.warns(DataWarning, match="no reading has 7"):
        calibrant.quantify(path, levels={"Level": range(1, 8), "Conc": [*made.LEVELS, 99]})


def qpcr_exports():
    header = [
        "Well",
        "Well Position",
        "Omit",
        "Sample Name",
        "Target Name",
        "Task",
        "CT",
        "Ct Mean",
        "Quantity",
        "Slope",
    ]
    results = [header] + [
        [n, w, "false", s, "16S", t, cq, cq, x, -3.35]
        for n, (w, s, t, x, cq) in enumerate(made.cycles(), 1)
    ]
    results += [
        [96, "H12", "false", "", "", "", "", "", "", ""],
        [],
        ["Analysis Type", "Singleplex"],
    ]
    settings, raw = (
        [["* Block Type = 96-Well"], ["* Chemistry = TAQMAN"], []],
        [["Well", "Cycle", "Rn"], *([1, n, 0.5 + n] for n in range(300))],
    )
    kinds = {"STANDARD": "Std-0", "UNKNOWN": "Unkn-0", "NTC": "NTC-0"}
    plain = [
        [
            "",
            "Well",
            "Fluor",
            "Target",
            "Content",
            "Sample",
            "Cq",
            "Cq Mean",
            "Starting Quantity (SQ)",
            "SQ Mean",
        ]
    ]
    plain += [
        ["", w, "SYBR", "", f"{kinds[t]}{ord(w[0]) - 64}", s, cq, cq, x, x]
        for w, s, t, x, cq in made.cycles()
    ]
    return [
        [*settings, ["[Raw Data]"], *raw, [], ["[Results]"], *results],
        {"Amplification Data": settings + raw, "Results": settings + results},
        plain,
    ]


@pytest.mark.parametrize("export", qpcr_exports())
def test_qpcr_results_are_read_without_the_cyclers_own_quantities(tmp_path, export):
    result = calibrant.quantify(
        workbook(tmp_path, export) if isinstance(export, dict) else saved(tmp_path, export, "\t")
    )
    (curve,) = result.curves.values()
    assert curve.shape == "qpcr"
    assert found(result, None) == pytest.approx(
        {"Lake": 3000, "Tap": 40, "H1": np.nan}, rel=0.02, nan_ok=True
    )


def plate_exports(size):
    names, levels, y, _ = made.plate(*size)
    titled = (
        made.grid(names, title="Layout")
        + made.grid(levels, "Conc (pg/mL)")
        + made.grid(y, title="OD 450")
    )
    mixed = made.grid(np.where(levels == "", names, levels))
    wells = [(f"{chr(65 + r)}{c + 1:02}", names[r, c], levels[r, c]) for r, c in np.ndindex(*size)]
    numbers = ["", *range(1, size[1] + 1)]
    lines = [["Layout"], numbers]
    for at in range(size[0]):
        lines += [[chr(65 + at), *names[at], "Well ID"], ["", *levels[at], "Conc/Dil"]]
    lines += [[], ["Results"], numbers]
    for at, row in enumerate(y):
        lines += [
            [chr(65 + at), *row, "450"],
            ["", *(row - 0.05).round(4), "Blank 450"],
            ["", *row * 9, "[Concentration]"],
        ]
    beside = [[*left, "", *right] for left, right in zip(made.grid(y), mixed, strict=True) if left]
    return {
        "titled": (titled, None),
        "lines": (lines, None),
        "beside": (beside, None),
        "sheets": (
            {
                "Data": made.grid(y, "<>"),
                "Layout": made.grid(names),
                "Concentrations": made.grid(levels),
            },
            None,
        ),
        "map": (made.grid(y), mixed),
        "list": (made.grid(y), [("Well", "Sample", "Conc"), *wells]),
    }


@pytest.mark.parametrize("size", [(8, 12), (16, 24)])
@pytest.mark.parametrize("form", list(plate_exports((8, 12))))
def test_a_plate_and_its_map(tmp_path, size, form):
    export, layout = plate_exports(size)[form]
    path = workbook(tmp_path, export) if isinstance(export, dict) else saved(tmp_path, export, "\t")
    result = calibrant.quantify(path, levels=layout and saved(tmp_path, layout, name="map.csv"))
    assert found(result, None) == pytest.approx(made.plate(*size)[3], rel=0.04)


def test_one_map_serves_several_plates_each_with_its_curve(tmp_path):
    names, levels, y, true = made.plate()
    rows = made.grid(np.where(levels == "", names, levels))
    rows += made.grid(y, title="Plate 1") + made.grid(made.plate(gain=0.6)[2], title="Plate 2")
    expected = {(f"Plate {n}", name): x for n in (1, 2) for name, x in true.items()}
    assert found(calibrant.quantify(saved(tmp_path, rows)), "batch") == pytest.approx(
        expected, rel=0.04
    )


def test_two_different_readings_of_a_plate_stop_the_run(tmp_path):
    names, levels, y, true = made.plate()
    rows = (
        made.grid(np.where(levels == "", names, levels))
        + made.grid(y, "A450")
        + made.grid(y[::-1] / 50, "A570")
    )
    with pytest.raises(DataError, match="several columns that could be 'y': A450, A570"):
        calibrant.quantify(path := saved(tmp_path, rows))
    assert found(calibrant.quantify(path, columns={"y": "A450"}), None) == pytest.approx(
        true, rel=0.04
    )


def test_groups_under_an_unlettered_plate_give_levels_and_dilutions(tmp_path):
    names, levels, y, true = made.plate()
    rows = [
        ["##BLOCKS= 3"],
        ["Plate:", "Plate1", 1.3, "PlateFormat"],
        ["", "Temperature(C)", *range(1, 13)],
    ]
    rows += [["", 25.1 if at == 0 else "", *row] for at, row in enumerate(y)] + [[], ["~End"]]
    rows += [["Group: Standards"], ["Sample", "Concentration", "BackCalcConc", "Wells", "Values"]]
    for at in range(8):
        rows += [
            [f"0{at}", levels[at, 0], 1.0, f"{chr(65 + at)}1", y[at, 0]],
            [" ", " ", 1.0, f"{chr(65 + at)}2", y[at, 1]],
        ]
    rows += [
        [],
        ["~End"],
        ["Group: Unk_Dilution"],
        ["Sample", "Wells", "Values", "Result", "Dilution"],
    ]
    rows += [["01", "A3", y[0, 2], 1.0, 5], [" ", "A4", y[0, 3], 1.0, " "], [], ["~End"]]
    results = found(calibrant.quantify(saved(tmp_path, rows, "\t")), None)
    assert results["01"] == pytest.approx(5 * true[names[0, 2]], rel=0.03)
    assert results["B3"] == pytest.approx(true[names[1, 2]], rel=0.03)


def wells_as_samples(path, **options):
    """Return our concentration and the software's own, for each well of an unknown."""
    table = calibrant.read_table(path)
    result = calibrant.quantify(table, columns={"sample": "Well"}, **options)
    own = dict(zip(table.text("Well"), table.numbers("Calculated concentration"), strict=True))
    return result.results["concentration"], [own[well] for well in result.results["sample"]]


def test_gen5s_own_concentrations(shared):
    ours, theirs = wells_as_samples(
        shared / "formats/exports/gen5.txt", shape="line", weights="none"
    )
    # The file rounds its absorbances to 0.001, which is 0.6 units of concentration.
    assert len(ours) == 75
    assert ours == pytest.approx(theirs, abs=0.6)


def test_quantstudios_own_line_and_quantities(shared):
    result = calibrant.quantify(shared / "formats/exports/quantstudio.txt")
    assert result.curves["RNase P"].coefficients == pytest.approx([39.814, -3.383], abs=0.002)
    assert [found(result, None)[name] for name in ("5K", "10K")] == pytest.approx(
        [5314.592, 10484.030], rel=3e-4
    )
    result = calibrant.quantify(shared / "assays/qpcr_quantstudio/data.csv")
    assert found(result, None)["Unk_10K"] == pytest.approx(10624.34, rel=3e-4)


def test_elisa_plates_with_roles_among_the_names(shared):
    result = calibrant.quantify(shared / "assays/elisa_plates_gtools/data.csv")
    high = result.results["nominal"] > 70
    assert len(result.curves) == 4
    assert np.median(np.abs(result.results["error_percent"][high])) < 10


def test_masshunters_own_concentrations(shared):
    table = calibrant.read_table(shared / "formats/exports/masshunter.csv")
    names, theirs = table.text("Compound"), table.numbers("Final Conc.")
    nominal = 100 * theirs / table.numbers("Accuracy")
    rows = np.array(table.text("Type")) == "Cal"
    levels = {
        "Compound": np.array(names)[rows],
        "Level": np.array(table.text("Level"))[rows],
        "Conc": nominal[rows],
    }
    ours = found(calibrant.quantify(table, levels=levels, shape="quadratic", weights="1/x^2"))
    own = dict(zip(zip(names, table.text("Data File"), strict=True), theirs, strict=True))
    controls = [key for key in ours if "QC" in key[1]]
    assert len(controls) == 42
    assert [ours[key] for key in controls] == pytest.approx(
        [own[key] for key in controls], rel=0.007
    )


def test_softmaxs_own_concentrations_follow_from_the_wells_as_read(shared):
    table = calibrant.read_table(shared / "formats/exports/softmax.txt")
    x, y, theirs = map(
        table.numbers, ("Concentration (ng/mL)", "Reading", "Calculated concentration")
    )
    levels = np.unique(x[x > 0])
    slope, intercept = np.polyfit(np.log(levels), np.log([y[x == at].mean() for at in levels]), 1)
    assert (theirs > 0).sum() == 186
    assert np.exp((np.log(y[theirs > 0]) - intercept) / slope) == pytest.approx(
        theirs[theirs > 0], abs=0.001
    )


def test_a_log_log_line_gives_softmaxs_concentrations(shared):
    path = shared / "formats/exports/softmax.txt"
    y, theirs = map(calibrant.read_table(path).numbers, ("Reading", "Calculated concentration"))
    table = calibrant.quantify(path, shape="log-log", ignore="Plate")
    (curve,) = table.curves.values()
    ours = [curve.inverse(each).value for each in y[theirs > 0]]
    assert ours == pytest.approx(theirs[theirs > 0], abs=0.001)


def test_levels_on_a_sheet_of_the_same_workbook(tmp_path):
    levels = [list(BY_LEVEL), *zip(*BY_LEVEL.values(), strict=True)]
    path = workbook(tmp_path, {"Run": made.two_headers(stated=False), "Levels": levels})
    assert_as_tidy(calibrant.quantify(path, **LINE))


def test_a_dilution_added_at_the_right_applies_to_every_compound(tmp_path):
    upper, lower, *rows = made.two_headers()
    rows = [
        [*upper, ""],
        [*lower, "Dilution"],
        *([*row, 10 if row[0] == "River" else 1] for row in rows),
    ]
    results = found(calibrant.quantify(saved(tmp_path, rows)))
    assert [results[name, "River"] for name in made.SLOPES] == pytest.approx([70, 70], rel=0.02)


def test_a_plain_table_of_peptides_and_replicates_is_not_summed():
    x = [*made.LEVELS, *made.LEVELS]
    table = {"Peptide": ["AK"] * 12, "Replicate": ["a"] * 6 + ["b"] * 6, "conc": x}
    (curve,) = calibrant.quantify(table | {"Area": [10 * at + at % 2 for at in x]}).curves.values()
    assert curve.coefficients[1] == pytest.approx(10, rel=0.05)


def test_a_standard_flagged_x_is_excluded():
    table = {"Std. Conc": made.LEVELS, "Area": [10, 21, 99, 100, 201, 500]}
    result = calibrant.quantify(table | {"Primary Flags": ["bb", "MM", "bbX", "bb", "bd", "bb"]})
    assert list(result.standards["use"]) == ["fitted"] * 2 + ["excluded: flag bbX"] + ["fitted"] * 3
