"""Which route of `pls_folds` is quickest for the size of the data.

The constants are nanoseconds for each unit of work. They were fitted to the times of every route
on 29 shapes, with one BLAS thread and with two, and lie between the two fits.
"""

_SQUARE = 0.013
"""A product of a matrix with itself, per rows × columns × columns."""

_THIN = 0.024
"""A product with the folds' vectors, per value and vector. Reading the matrix costs 8 vectors."""

_CACHE = 3e6
"""Per-fold matrices of more values than this come from the main memory at every factor."""


def quickest_route(n: int, p: int, folds: int, responses: int, count: int, scale: bool) -> str:
    """Return the route with the least estimated time, among those that need little memory."""
    memory, smaller, size = 3 * n * p + 10**7, min(n, p), n / folds

    def product(values: int, vectors: int) -> float:
        return values * count * (vectors + 8 * -(-vectors // 64)) * _THIN

    def recursion(dimension: float) -> float:
        return folds * dimension * count * (count + 14) * 0.14

    squared = n * p * smaller * _SQUARE
    scores = 4.5 * folds * n * count
    times = {"rows": 2 * product(n * p, folds) + 1.6 * recursion(p) + scores + n * p}
    if n <= 1.5 * p and not scale:
        gram = n * p * (n * _SQUARE + 1)
        times["gram"] = gram + product(n * n, folds * responses) + recursion(n)
    if n > p and folds * p * p < memory:
        each = p * p * (count + 10) * (0.12 if folds * p * p > _CACHE else 0.06) + 1e4
        times["fold_products"] = squared + 2.5 * n * p + folds * each + 3 * recursion(p)
    if n > p:
        corrections = (n + folds) * p * count * 0.34
        times["total_products"] = squared + product(p * p, folds) + corrections + 1.2 * recursion(p)
    if not scale and (6 * p * p if n > p else 2 * n * p + 5 * n * n) < memory:
        axes = squared * (3 if n > p else 1) + 2 * n * p + smaller**2 * (0.04 * smaller + 42)
        held_out = n * ((smaller + size) * count * 0.55 + 60 * (size - 1))
        times["principal_axes"] = axes + held_out + recursion(smaller + size)
    return min(times, key=times.__getitem__)
