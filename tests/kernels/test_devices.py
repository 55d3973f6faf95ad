"""The kernels give NumPy's results on other array libraries."""

import sys
import threading
import time
from functools import partial
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest

import calibrant
from calibrant.kernels import pls
from calibrant.kernels.devices import mover
from calibrant.search import sweep, trials
from calibrant.search.families import evidence
from calibrant.tasks.build import run as build
from calibrant.tasks.cross_validate import run as cross_validate
from tests.crossval.plain import bands


@pytest.fixture(params=["array-api-strict", "torch on the CPU", "cuda"])
def elsewhere(request, monkeypatch):
    """Return a call that sends all later work to another library, and a list of what it moved."""
    # Like a GPU, this device refuses to mix with arrays in the main memory.
    move, moved = partial(array_api_strict.asarray, device=array_api_strict.Device("device1")), []
    if request.param != "array-api-strict":
        torch = pytest.importorskip("torch", reason="PyTorch is not installed")
        if request.param == "cuda" and not torch.cuda.is_available():
            pytest.skip("there is no CUDA GPU")
        move = mover("cuda") if request.param == "cuda" else torch.tensor

    def counting(values):
        moved.append(values.shape)
        return move(np.array(values))

    def switch():
        for module in (evidence, trials, sweep, build, cross_validate):
            monkeypatch.setattr(module, "mover", lambda _: counting)
        return moved

    return switch


@pytest.mark.parametrize(
    ("shape", "responses", "options"),
    [
        ((30, 40), 1, {"folds": "loo"}),
        ((30, 40), 2, {}),
        ((30, 40), 1, {"scale": True}),
        ((600, 20), 1, {}),
        ((30, 40), 1, {"method": "stepwise"}),
    ],
)
def test_cross_validation(shape, responses, options, elsewhere):
    x, amounts = bands(*shape)
    y = amounts[:, :responses]
    expected = calibrant.cross_validate(x, y, max_components=8, **options).predicted
    moved = elsewhere()
    found = calibrant.cross_validate(x, y, max_components=8, **options).predicted
    assert moved
    np.testing.assert_allclose(found, expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("families", ["pls", "regions,local"])
def test_the_search(families, elsewhere):
    x, amounts = bands(40, 60)
    expected = calibrant.build(x, amounts[:, 0], families=families, max_factors=10)
    moved = elsewhere()
    found = calibrant.build(x, amounts[:, 0], families=families, max_factors=10, device="cuda")
    assert (40 + 1 + 3, 60) in moved  # A filter's spectra, once for its three variants.
    assert list(found.ranking.model) == list(expected.ranking.model)
    np.testing.assert_allclose(found.ranking.RMSECV, expected.ranking.RMSECV, atol=1e-8, rtol=0)


class OutOfMemoryError(RuntimeError):
    pass


def stand_in(cards=0, cuda=True, tensor=None):
    """The parts of PyTorch that a device is chosen and reserved by."""
    return SimpleNamespace(
        __version__="2.13.0+cpu",
        backends=SimpleNamespace(cuda=SimpleNamespace(is_built=lambda: cuda)),
        cuda=SimpleNamespace(device_count=lambda: cards),
        OutOfMemoryError=OutOfMemoryError,
        float64=None,
        tensor=tensor,
    )


def test_the_stand_in_is_like_pytorch():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    assert torch.OutOfMemoryError is torch.cuda.OutOfMemoryError
    assert issubclass(torch.OutOfMemoryError, RuntimeError)
    if not torch.backends.cuda.is_built():
        with pytest.raises(calibrant.DataError, match="built without CUDA"):
            mover("cuda")


@pytest.mark.parametrize("families", ["pls", "evidence"])
def test_a_full_gpu_is_a_clear_error(families, monkeypatch, command, examples, tmp_path):
    def tensor(*_, **__):
        raise OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setitem(sys.modules, "torch", stand_in(1, tensor=tensor))
    data, options = examples / "tecator" / "train.csv", ("--families", families, "--device", "cuda")
    done = command("build", data, "--target", "fat", *options, "--out", tmp_path)
    assert done.exit_code == 2
    assert "GPU ran out of memory" in done.stderr


def test_threads_take_turns_on_the_gpu(monkeypatch):
    running, seen, extract = [], [], pls.extract_factors

    def watched(*arguments):
        running.append(None)
        time.sleep(0.02)
        seen.append(len(running))
        running.pop()
        return extract(*arguments)

    monkeypatch.setitem(sys.modules, "torch", stand_in(1, tensor=lambda values, **_: values))
    monkeypatch.setattr(pls, "extract_factors", watched)
    x, amounts = bands(30, 40)
    job = partial(calibrant.cross_validate, x, amounts[:, 0], max_components=3, device="cuda")
    threads = [threading.Thread(target=job) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [1, 1, 1]


@pytest.mark.parametrize(
    ("torch", "message"),
    [
        (None, "needs PyTorch"),
        (stand_in(), "finds 0 CUDA"),
        (stand_in(cuda=False), "built without CUDA"),
    ],
)
def test_a_missing_gpu_is_a_clear_error(torch, message, monkeypatch, command, examples, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", torch)
    data = examples / "tecator" / "train.csv"
    done = command("build", data, "--target", "fat", "--device", "cuda", "--out", tmp_path)
    assert done.exit_code == 2
    assert message in done.stderr


@pytest.mark.parametrize("most_exact", [900, 20])
def test_the_gaussian_processes(most_exact, elsewhere, monkeypatch):
    monkeypatch.setattr("calibrant.kernels.evidence.MOST_EXACT", most_exact)
    monkeypatch.setattr("calibrant.kernels.evidence._MOST_LINEAR", 15)
    x = bands(40, 30)[0]
    y = np.sin(2 * (x[:, 15] - x[:, 15].mean()) / x[:, 15].std())
    y += np.random.default_rng(0).normal(0, 0.1, 40)
    build_on = partial(calibrant.build, x, y, families="evidence", preprocess="raw")
    expected = build_on()
    moved = elsewhere()
    found = build_on(device="cuda")
    assert (10, 36, 30) in moved  # The outer folds, all at once.
    assert found.builds[0].processes.curved
    for figure in ("RMSECV", "SEC"):
        np.testing.assert_allclose(found.ranking[figure], expected.ranking[figure], rtol=1e-5)
