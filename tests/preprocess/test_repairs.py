import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, ndimage

from calibrant import sklearn as cs
from calibrant.errors import DataError
from calibrant.preprocess.chain import as_chain, fit_chain
from calibrant.preprocess.repairs import EPO, Despike

AXIS = np.arange(900.0, 1200.0)
AMOUNTS = np.random.default_rng(0).uniform(0.8, 1.2, (30, 3))
NOISE = np.random.default_rng(1).normal(0, 0.002, (30, AXIS.size))


def peaks(widths, shifts=0.0):
    places = AXIS - np.zeros((30, 1)) - np.reshape(shifts, (-1, 1))
    shapes = np.exp(-0.5 * ((places[:, None] - [[960], [1040], [1130]]) / np.c_[widths]) ** 2)
    return np.einsum("nk,nkp->np", AMOUNTS, shapes)


def fitted(text, values):
    (step,), treated, _ = fit_chain(as_chain(text), values, AXIS)
    return step, treated


@given(place=st.integers(100, 295), width=st.integers(1, 3), height=st.sampled_from([-1, 0.5, 50]))
def test_despiking_removes_a_spike_and_keeps_a_sharp_band(place, width, height):
    clean = peaks([1.0, 15, 25]) + NOISE
    step, treated = fitted("despike", clean)
    np.testing.assert_array_equal(treated, clean)
    spiked = clean[:2].copy()
    spiked[1, place : place + width] += height
    np.testing.assert_allclose(step.apply(spiked, AXIS), clean[:2], atol=0.02)


@pytest.mark.parametrize("channels", [4, 9, 60])
def test_despiking_equals_a_running_median_and_interpolation(channels):
    rng = np.random.default_rng(channels)
    axis, values = rng.uniform(1, 1.3, channels).cumsum(), rng.standard_t(2, (300, channels))
    found = Despike(1.0, np.ones(channels)).apply(values, axis)
    spiked = np.abs(values - ndimage.median_filter(values, (1, 7), mode="mirror")) > 1
    for own, bad, treated in zip(values, spiked, found, strict=True):
        plain = own if bad.all() else np.interp(axis, axis[~bad], own[~bad])
        np.testing.assert_allclose(treated, plain, atol=1e-12)


@pytest.mark.parametrize("text", ["splice", "splice:1000:1150", "splice:1150.5:1000.2"])
def test_splices_are_found_and_closed_around_the_longest_stretch(text):
    clean, steps = (
        peaks([40, 30, 50]) + NOISE / 10,
        np.random.default_rng(2).normal(0, 0.1, (30, 2)),
    )
    step, treated = fitted(text, clean + steps @ [AXIS <= 1000, AXIS > 1150])
    assert np.floor(step.joins).tolist() == [1000, 1150]
    np.testing.assert_allclose(treated, clean, atol=0.002)


def test_a_smooth_spectrum_has_no_splice_and_a_position_outside_is_refused():
    clean = peaks([40, 30, 50]) + NOISE
    np.testing.assert_array_equal(fitted("splice", clean)[1], clean)
    with pytest.raises(DataError, match="2 channels on each side"):
        fitted("splice:1800", clean)


@pytest.mark.parametrize("widths", [[2, 3, 4], [10, 15, 12]])
def test_alignment_finds_fractions_of_a_channel(widths):
    shifts = np.linspace(-2.5, 2.5, 30)
    step, treated = fitted("align", peaks(widths, shifts))
    found = step.shifts(peaks(widths, shifts), AXIS)
    np.testing.assert_allclose(found - found.mean(), shifts, atol=0.05)
    np.testing.assert_allclose(treated, peaks(widths, -found.mean()), atol=0.02)


def test_epo_is_the_projection_of_the_textbook():
    x, differences = peaks([10, 15, 12]), NOISE[:3]
    basis = linalg.null_space(differences)
    expected = x @ basis @ basis.T
    pairs = EPO.of(np.vstack([x[:3], x[:3] + differences]), np.tile(np.arange(3), 2))
    np.testing.assert_allclose(pairs.apply(x, AXIS), expected, atol=1e-9)
    adapter = cs.EPO(differences[:, ::-1], axis=AXIS[::-1])
    np.testing.assert_allclose(adapter.fit_transform(x[:, ::-1]), expected[:, ::-1], atol=1e-9)
    assert len(EPO.of(differences, None, 2).directions) == 2
