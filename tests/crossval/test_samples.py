"""Which rows are one sample."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrant
from calibrant.crossval.bad_scans import noisy_scans
from calibrant.crossval.folds import link
from calibrant.crossval.samples import find_samples
from tests.crossval import sample_sets as sets

WITHOUT_STEMS = ("running", "running with a word", "random codes")
STEMS = [name for name in sets.NAMINGS if name not in WITHOUT_STEMS]


def in_turn(count, scans, naming="running", blur=0.05, seed=0):
    rng = np.random.default_rng(seed)
    samples = np.arange(count).repeat(scans)
    amounts = rng.normal(size=(count, 8))[samples] + rng.normal(0, blur, (samples.size, 8))
    ids = [sets.NAMINGS[naming](s, row % scans, row) for row, s in enumerate(samples)]
    return sets.table(sets.scanned(rng, amounts), ids), samples


def with_y(spectra, y):
    return replace(spectra, references={"y": y})


@given(st.lists(st.lists(st.sampled_from(["", *"abcdef"]), min_size=9, max_size=9), max_size=3))
def test_link_joins_what_a_plain_closure_joins(keys):
    joined = np.eye(9, dtype=int)
    for key in map(np.array, keys):
        joined |= (key[:, None] == key) & (key != "")
    groups = link(9, keys)
    assert np.array_equal(groups[:, None] == groups, np.linalg.matrix_power(joined, 9) > 0)
    assert list(dict.fromkeys(groups)) == list(range(groups.max() + 1))


@pytest.mark.parametrize("references", [True, False])
@pytest.mark.parametrize("naming", STEMS)
def test_stems_are_found_under_any_naming(naming, references):
    for seed in range(4):
        spectra, samples = sets.replicated(seed, naming, references=references, blur=0.1)
        assert sets.pair_errors(find_samples(spectra).numbers, samples) == (0, 0)


def test_equal_references_and_spectra_show_replicates_under_running_numbers():
    made = [sets.replicated(seed, WITHOUT_STEMS[seed % 3]) for seed in range(60)]
    errors = [sets.pair_errors(find_samples(each, ["y"]).numbers, true) for each, true in made]
    merged, split = np.mean(errors, axis=0)
    assert merged < 0.08
    assert split < 0.02


@pytest.mark.parametrize("scans", [2, 3, 5])
def test_scans_in_turn_are_found_without_ids_or_references(scans):
    spectra, samples = in_turn(12, scans)
    assert np.array_equal(find_samples(spectra).numbers, samples)


@pytest.mark.parametrize("references", [True, False])
def test_different_samples_are_not_merged(references):
    made = [sets.distinct(seed, references=references) for seed in range(100)]
    assert sum(find_samples(each).count < len(each) for each in made) <= 1


def test_a_slow_drift_is_no_series_of_replicates():
    rng = np.random.default_rng(0)
    values = sets.scanned(rng, rng.normal(size=(120, 8)).cumsum(axis=0))
    assert find_samples(sets.table(values, [f"P{row:03}" for row in range(120)])).count == 120


@pytest.mark.parametrize("naming", ["running", "dash"])
def test_samples_that_share_a_zero_stay_apart(naming):
    spectra, samples = in_turn(40, 3, naming)
    y = np.maximum(np.random.default_rng(1).normal(size=40), 0)[samples]
    assert np.array_equal(find_samples(with_y(spectra, y), ["y"]).numbers, samples)


def test_a_lone_repeat_is_found():
    spectra, samples = in_turn(40, 2, blur=0.01)
    once = with_y(spectra, np.random.default_rng(1).normal(size=40)[samples])
    found = find_samples(once.take([*range(0, 80, 2), 15]), ["y"])
    assert found.numbers.tolist() == [*range(40), 7]


def test_each_scan_may_have_its_own_analysis_or_only_the_first_any():
    spectra, samples = in_turn(20, 3, "letter")
    rng = np.random.default_rng(1)
    y = rng.normal(size=20)[samples]
    for own in (y + rng.normal(0, 0.1, 60), np.where(np.arange(60) % 3, np.nan, y)):
        assert np.array_equal(find_samples(with_y(spectra, own), ["y"]).numbers, samples)
    assert find_samples(with_y(spectra, rng.normal(size=60)), ["y"]).count == 60


def test_shuffled_scans_with_running_ids_and_rough_analyses_are_mostly_found():
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        samples = rng.permutation(np.arange(90) // 3)
        amounts = rng.normal(size=(30, 12))[samples] + rng.normal(0, 0.05, (90, 12))
        y = rng.normal(size=30)[samples] + rng.normal(0, 0.15, 90)
        spectra = sets.table(sets.scanned(rng, amounts), list(map(str, range(90))), y)
        errors.append(sets.pair_errors(find_samples(spectra, ["y"]).numbers, samples))
    merged, split = np.mean(errors, axis=0)
    assert merged < 0.1
    assert split < 0.2


def test_a_column_of_sample_names_is_found_and_the_ids_can_overrule_it():
    spectra, samples = in_turn(20, 3, "random codes")
    named = replace(spectra, labels={"Muster": tuple(f"m{each}" for each in samples)})
    named = with_y(named, np.random.default_rng(1).normal(size=20)[samples])
    assert (find_samples(named).column, find_samples(named).count) == ("Muster", 20)
    assert find_samples(named, group="sample").count == 60


def test_a_whole_class_is_never_one_sample():
    spectra, samples = in_turn(12, 4, "dash")
    assert find_samples(spectra, classes=samples).count == 48
    assert find_samples(spectra, classes=samples // 4).count == 12


def test_sound_scans_are_not_called_noisy_even_of_a_dark_sample():
    spectra, samples = in_turn(30, 3)
    values = spectra.values.copy()
    values[samples == 4] += np.random.default_rng(0).normal(0, 0.01, (3, values.shape[1]))
    assert noisy_scans(values, samples) == {}
    values[40] += np.random.default_rng(1).normal(0, 0.01, values.shape[1])
    assert list(noisy_scans(values, samples)) == [40]


def test_soils_that_share_a_zero_stay_apart(shared):
    spectra = calibrant.read(shared / "spectra/soil_mir/train.csv")
    soils = link(len(spectra), [spectra.label("soil")])
    assert sets.pair_errors(find_samples(spectra, ["ex_Al"]).numbers, soils) == (0, 0)


@pytest.mark.parametrize("by_class", [False, True])
def test_two_series_that_alternate_and_drift_are_not_replicates(by_class):
    rng, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 160)
    rings = np.c_[np.cos(turn), np.sin(turn)] * np.tile([1, 3], 80)[:, None]
    values = 5 + rings @ rng.standard_normal((2, 20)) + rng.normal(0, 0.05, (160, 20))
    ids = tuple(map(str, range(1, 161)))
    spectra = calibrant.Spectra(values=values, axis=np.arange(20.0), ids=ids)
    assert find_samples(spectra, classes=np.arange(160) % 2 if by_class else None).count == 160
