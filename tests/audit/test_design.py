from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import calibrant
from calibrant import Spectra
from calibrant.audit.design import audit
from calibrant.audit.design_findings import findings
from tests.tasks.sets import cloud, mixtures, spectra


def said(data, **options):
    return " ".join(findings(audit(data, **options)))


def test_copies_with_different_values_and_swapped_replicates_are_named():
    values = np.repeat(mixtures(12, 0).values, 3, axis=0) + 0.002 * cloud(36, 40)
    ids = [f"m{i // 3}" for i in range(36)]
    assert said(spectra(values, ids)) == ""
    values[[0, 35]] = values[[35, 0]]
    design = audit(spectra(values, ids))
    assert {ids[design.replicates.rows[p][0]] for p in design.replicates.disagreeing} == {
        "m0",
        "m11",
    }
    assert "Replicate spectra disagree" in findings(design)[0]
    data = mixtures(20, 0)
    values = data.values.copy()
    values[5] = values[2]
    assert "different reference values: s2 = s5 (fat)." in said(replace(data, values=values))


@pytest.mark.parametrize("layout", ["rows", "scans", "group", "columns"])
def test_reference_error_from_blind_duplicates(layout):
    rng = np.random.default_rng(0)
    pairs = np.linspace(10, 20, 15)[:, None] + 0.2 * rng.normal(size=(15, 2))
    pairs[4, 1] = pairs[4, 0]
    names, options = [f"m{i}" for i in range(15)], {}
    if layout == "columns":
        data = spectra(cloud(15), fat=pairs[:, 0], again=pairs[:, 1])
        options = {"repeats": {"fat": "again"}}
    elif layout == "group":
        data = spectra(cloud(30), fat=pairs.ravel(), jar=np.repeat(names, 2).tolist())
        options = {"group": "jar"}
    else:
        scans = 3 if layout == "scans" else 1
        ids = np.repeat(names, 2 * scans).tolist()
        data = spectra(cloud(30 * scans), ids, fat=np.repeat(pairs.ravel(), scans))
    result = calibrant.explore(data, **options)
    error = result.audit.reference_errors["fat"]
    assert error.sd == pytest.approx(np.sqrt(np.sum(np.diff(pairs) ** 2) / 30))
    assert error.interval == pytest.approx(
        error.sd * np.sqrt(15 / stats.chi2.ppf([0.975, 0.025], 15))
    )
    assert not error.discordant
    assert "SEL" in result.page().html()


def test_one_result_copied_to_each_scan_gives_no_reference_error():
    ids, fat = [f"m{i // 2}" for i in range(24)], np.repeat(np.arange(12.0), 2)
    assert not audit(spectra(cloud(24), ids, fat=fat)).reference_errors
    fat += 0.05 * np.random.default_rng(0).normal(size=24)
    fat[7] += 3
    assert "analyses of fat disagree for m3" in said(spectra(cloud(24), ids, fat=fat))


def test_a_noisy_reference_method_is_told_with_its_worst_sample():
    ids, fat = [f"m{i // 2}" for i in range(24)], np.repeat(np.arange(12.0), 2)
    fat[::2] += 2 + (np.arange(12) == 5)
    assert "most of all for m5" in said(spectra(cloud(24), ids, fat=fat))


def test_a_numbered_group_is_no_constituent_whatever_its_case():
    data = spectra(cloud(30), jar=np.arange(30.0) // 2, fat=np.arange(30.0) // 2)
    assert list(audit(data, group="JAR").spreads) == ["fat"]


def test_spread_and_intercorrelation():
    even = np.linspace(1, 9, 60)
    assert said(spectra(cloud(60), fat=even, ash=np.cos(20 * even))) == ""
    assert "fat is unevenly spread" in said(spectra(cloud(60), fat=np.exp(even)))
    assert "fat and water (r = -1.00)" in said(spectra(cloud(60), fat=even, water=80 - even))
    assert "(s7) lies far" in said(spectra(cloud(60), fat=np.where(even == even[7], -999, even)))


def test_factor_coverage():
    fat = np.linspace(1, 9, 60)
    year = np.repeat([2021.0, 2022, 2023], [29, 29, 2])
    data = spectra(cloud(60), fat=fat, year=year, mill=["a", "b"] * 30, instrument=["A"] * 60)
    design = audit(data, factors=["mill"])
    text = " ".join(findings(design))
    assert list(design.spreads) == ["fat"]
    assert "Fewer than 5 samples cover year 2023 (2)" in text
    assert "Only one instrument" in text
    assert "year accounts for" in text
    assert "mill" not in text
    f = stats.f_oneway(*(fat[year == level] for level in set(year))).statistic
    (by_year,) = (each for each in design.coverage if each.factor == "year")
    assert by_year.explained["fat"] == pytest.approx(1 - 59 / (2 * f + 57))


def test_the_sd_among_replicates_is_the_plain_one_for_any_number_of_scans():
    rng = np.random.default_rng(0)
    samples = rng.permutation(np.repeat(np.arange(300), rng.integers(1, 5, 300)))
    values = 1e3 + rng.normal(size=(samples.size, 200))
    spectra = Spectra(values=values, axis=np.arange(200.0), ids=[f"S{s}" for s in samples])
    found = audit(spectra).replicates
    plain = [values[rows].var(axis=0, ddof=1).mean() ** 0.5 for rows in found.rows]
    assert len(plain) == np.count_nonzero(np.bincount(samples) > 1)
    np.testing.assert_allclose(found.sd, plain)
