"""Cross-validating PLS by whichever route is quickest for the data's shape.

Routes on cross-products check their own precision, and imprecise folds are done again on the rows.
"""

from collections.abc import Callable

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels import pls
from calibrant.kernels.arrays import Mover, on_device_of, to_numpy
from calibrant.kernels.devices import reserved
from calibrant.kernels.parallel import pieces
from calibrant.kernels.partition import Partition
from calibrant.kernels.pls_axes import on_principal_axes
from calibrant.kernels.pls_costs import quickest_route
from calibrant.kernels.pls_problem import BATCH, FoldProblem
from calibrant.kernels.pls_products import on_fold_products, on_total_products
from calibrant.kernels.products import rounding_level, row_products


def _by_masks(
    problem: FoldProblem, fit: Callable[[Array], pls.FoldFits], folds: Indices, most: int
) -> None:
    """Fit `folds`, at `most` so many at a time, each from the mask of its training rows."""
    for part in pieces(folds.size, most):
        mask = problem.folds.training_mask(folds[part])
        fits, (position, rows) = fit(mask), np.divmod(np.flatnonzero(mask == 0), mask.shape[1])
        problem.predicted[:, rows] = fits.held_out(position, rows)
        problem.supported[folds[part]] = to_numpy(fits.gains.supported)
        problem.imprecise[folds[part]] = to_numpy(fits.gains.imprecise)


def _on_gram(problem: FoldProblem, origin: Array) -> None:
    """Wide data: all folds work on one Gram matrix."""
    n, move = len(problem.x), problem.device
    if move:
        centred = move(problem.x) - move(origin)
        gram, y, most = centred @ centred.mT, move(problem.y), 4_000_000 // n
    else:
        gram, y, most = row_products(problem.x, origin), problem.y, max(BATCH // n, 64)
    floor = rounding_level(0.0, origin, n)
    _by_masks(
        problem,
        lambda mask: pls.on_gram(gram, y, on_device_of(mask, gram), problem.count, floor),
        np.arange(len(problem.folds)),
        most,
    )


def _on_rows(
    problem: FoldProblem, origin: Array, folds: Indices | None = None, stepwise: bool = False
) -> None:
    """Nearly square data, and whatever is too ill-conditioned for cross-products."""
    move, count = problem.device or np.asarray, problem.count
    x, y = move(problem.x), move(problem.y)
    x = x - move(origin) if origin.any() else x
    _by_masks(
        problem,
        lambda mask: pls.on_rows(x, y, move(mask), count, origin, problem.scale, stepwise),
        np.arange(len(problem.folds)) if folds is None else folds,
        min(64, 4_000_000 // (count * sum(problem.x.shape))),
    )


_ROUTES: dict[str, Callable[[FoldProblem], None]] = {
    "rows": lambda problem: problem.from_best_origin(_on_rows),
    "gram": lambda problem: problem.from_best_origin(_on_gram),
    "fold_products": lambda problem: problem.from_best_origin(on_fold_products),
    "total_products": lambda problem: problem.from_best_origin(on_total_products),
    "principal_axes": on_principal_axes,
    "best_channels": lambda problem: _on_rows(problem, problem.mean, stepwise=True),
}


def cross_validate_pls(
    x: Array,
    y: Array,
    folds: Partition,
    count: int,
    *,
    scale: bool = False,
    route: str | None = None,
    device: Mover | None = None,
) -> tuple[Array, int]:
    """Return held-out predictions (count, n, responses), and the factors the data supports.

    Past that number predictions repeat. `device` moves an array to another library.
    The route "best_channels" gives step-up MLR in place of PLS.
    """
    y_mean = y.sum(axis=0) / len(y)
    problem = FoldProblem(x, y - y_mean, folds, count, scale, device)
    if device and not route:
        route = "rows" if scale or len(x) > max(4 * x.shape[1], 50 * len(folds)) else "gram"
    route = route or quickest_route(len(x), x.shape[1], len(folds), y.shape[1], count, scale)
    # Factors past the rank are noise, and are masked out.
    with reserved(device), np.errstate(all="ignore"):
        _ROUTES[route](problem)
        if problem.imprecise.any():
            _on_rows(problem, problem.mean, np.flatnonzero(problem.imprecise))
    problem.predicted += y_mean
    return problem.predicted, int(problem.supported.max())
