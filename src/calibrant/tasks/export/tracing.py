"""An array that records what NumPy code does to it, so that the code becomes a graph.

A `Traced` array has the shape that the real one has for one spectrum. In the place of each number
it holds an id, which names an element of a node. Indexing, reshaping and assignment are done by
NumPy on the ids, so views behave as they do for numbers. Arithmetic adds nodes.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.lib.stride_tricks import sliding_window_view

from calibrant.frozen import Array, Indices
from calibrant.tasks.export.graph import ELEMENTWISE, Graph, Node

_NODE_SHIFT = 32
"""An id holds its node's number above this many bits, and its place in the node below."""
_UNSET = -1
_REDUCTION_OF = {"add": "sum", "maximum": "max", "minimum": "min"}
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
_IN_OTHER_TERMS: dict[str, Callable[..., Any]] = {
    "negative": lambda x: x * -1,
    "invert": lambda x: 1 - x,
    "square": lambda x: x * x,
    "less": lambda x, y: np.greater(y, x),
    "greater_equal": lambda x, y: np.less_equal(y, x),
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "vecdot": lambda x, y: (x * y).sum(axis=-1),
}


class UntraceableError(Exception):
    """The code does something that a graph cannot hold, such as a choice by a spectrum's values."""


def _is_traced(value: Any) -> bool:
    return isinstance(value, Traced) or getattr(value, "dtype", None) == np.dtype(object)


class Tracer:
    """Makes the nodes of one graph from ids, and ids from nodes."""

    def __init__(self, channels: int) -> None:
        self.graph = Graph()
        self._numbers: dict[Node, int] = {}
        self._nodes: list[Node] = []
        self.spectrum = self.array(self.graph.add("spectrum", channels), (1, channels))

    def array(self, node: Node, shape: tuple[int, ...]) -> "Traced":
        if node not in self._numbers:
            self._numbers[node] = len(self._nodes)
            self._nodes.append(node)
        ids = (self._numbers[node] << _NODE_SHIFT) + np.arange(node.size)
        return Traced(self, np.resize(ids, shape))

    def traced(self, value: Any) -> "Traced":
        """Return numbers, or what `np.asarray` made of a traced array, as a traced array."""
        if isinstance(value, Traced):
            return value
        value = np.asarray(value)
        if value.dtype == object or not value.size:
            ids = [self.traced(each).ids.item() for each in value.flat]
            return Traced(self, np.array(ids, dtype=np.int64).reshape(value.shape))
        # So that it has a row for each spectrum in the formats that take many at once.
        parents = [self.graph.constant(value), self.node(self.spectrum[0, 0] * 0)]
        return self.array(self.graph.add("add", parents[0].size, parents), value.shape)

    def _source(self, ids: Indices) -> tuple[Node, Indices]:
        """Return one node that holds all these elements, and their places in it."""
        if (ids == _UNSET).any():
            raise UntraceableError
        numbers, which = np.unique(ids >> _NODE_SHIFT, return_inverse=True)
        parts = [self._nodes[number] for number in numbers]
        starts = np.cumsum([0, *(part.size for part in parts)])
        whole = self.graph.add("join", int(starts[-1]), parts) if len(parts) > 1 else parts[0]
        return whole, starts[which].reshape(ids.shape) + ids % (1 << _NODE_SHIFT)

    def node(self, value: Any) -> Node:
        """Return the elements of a traced array as one vector."""
        return self.graph.take(*self._source(self.traced(value).ids.ravel()))

    def elementwise(self, operation: str, *operands: Any) -> "Traced":
        given = [self.traced(x) if _is_traced(x) else np.asarray(x) for x in operands]
        shape, parents = np.broadcast_shapes(*(x.shape for x in given)), []
        for each in given:
            if isinstance(each, Traced):
                ids = each.ids if each.size == 1 else np.broadcast_to(each.ids, shape)
                parents.append(self.node(Traced(self, ids)))
            else:
                parents.append(self.graph.constant(np.broadcast_to(each, shape)))
        if parents[-1].is_number and parents[-1].data[0][0] == _NEUTRAL.get(operation):
            return self.array(parents[0], shape)
        size = max(parent.size for parent in parents)
        return self.array(self.graph.add(operation, size, parents), shape)

    def reduction(self, operation: str, values: Any, axis: Any = None, **how: Any) -> "Traced":
        values = self.traced(values)
        shape = np.shape(np.sum(values.ids, axis, **how))
        if np.prod(shape) == 1:
            return self.array(self.graph.add(operation, 1, [self.node(values)]), shape)
        if operation != "sum":
            raise UntraceableError
        return self.linear(partial(np.sum, axis=axis, **how), values)

    def linear(self, function: Callable[..., Any], *operands: Any) -> "Traced":
        """Read off the matrix of a function that is linear in its one traced operand."""
        own = [place for place, each in enumerate(operands) if _is_traced(each)]
        if len(own) > 1:
            raise UntraceableError
        parent, places = self._source(self.traced(operands[own[0]]).ids)
        entries, given = [], list(operands)
        for place in np.unique(places):
            given[own[0]] = (places == place).astype(float)
            response = np.asarray(function(*given))
            rows = np.flatnonzero(response)
            entries.append((rows, np.full(rows.size, place), response.ravel()[rows]))
        merged = map(np.concatenate, zip(*entries, strict=True))
        return self.array(self.graph.matrix(parent, response.size, *merged), response.shape)

    def product(self, left: Any, right: Any) -> Any:
        if _is_traced(right) or right.ndim > 2:
            return self.linear(np.matmul, left, right)
        shape = left.shape[:-1] + right.shape[1:]
        if not left.size or not right.size:
            return np.zeros(shape)
        parent, places = self._source(self.traced(left).ids.reshape(-1, len(right)))
        matrix: Array = right.reshape(len(right), -1)
        inner, columns = np.nonzero(matrix)
        rows = matrix.shape[1] * np.arange(len(places))[:, None] + columns
        entries = rows.ravel(), places[:, inner].ravel(), np.tile(matrix[inner, columns], len(rows))
        return self.array(self.graph.matrix(parent, math.prod(shape), *entries), shape)

    def correlation(self, values: "Traced", weights: Array) -> "Traced":
        """Return `np.correlate` in the mode "same", for which `linear` takes quadratic time."""
        parent, places = self._source(values.ids)
        rows, taps = np.indices((values.size, weights.size))
        read = rows + taps - weights.size // 2
        inside = (read >= 0) & (read < values.size)
        entries = rows[inside], places[read[inside]], weights[taps[inside]]
        return self.array(self.graph.matrix(parent, values.size, *entries), values.shape)


def _interpolated(x: "Traced", knots: Sequence[float], levels: Sequence[float]) -> Any:
    found = x * 0 + levels[0]
    for low, high, rise in zip(knots[:-1], knots[1:], np.diff(levels), strict=True):
        inside = np.minimum(np.maximum(x, low), high) - low
        found += inside * (rise / (high - low)) if high > low else (x >= high) * rise
    return found


class Traced(NDArrayOperatorsMixin):
    """Stands for an array. Code keeps it by making new arrays with `like=`."""

    def __init__(self, tracer: Tracer, ids: Any) -> None:
        self.tracer, self.ids = tracer, np.asarray(ids)
        self.shape, self.size, self.ndim = self.ids.shape, self.ids.size, self.ids.ndim

    def __len__(self) -> int:
        return len(self.ids)

    def __bool__(self) -> bool:
        raise UntraceableError

    def __getitem__(self, key: Any) -> "Traced":
        return Traced(self.tracer, self.ids[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.ids[key] = self.tracer.traced(value).ids

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "mT"):
            return Traced(self.tracer, getattr(self.ids, name))
        if name in ("reshape", "ravel", "take", "copy"):
            method = getattr(self.ids, name)
            return lambda *given, **named: Traced(self.tracer, method(*given, **named))
        if name in _REDUCTION_OF.values():
            return partial(self.tracer.reduction, name, self)
        if name == "mean":
            return lambda **how: self.tracer.linear(partial(np.mean, **how), self)
        if name == "dot":
            return partial(self.tracer.product, self)
        if name in ELEMENTWISE:  # NumPy calls these on the elements of an array of objects.
            return partial(self.tracer.elementwise, name, self)
        raise AttributeError(name) if name.startswith("_") else UntraceableError

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """Return an array of objects, on which NumPy does its arithmetic one element at a time."""
        if dtype is not None and np.dtype(dtype) != object:
            raise UntraceableError
        elements = np.empty(self.shape, dtype=object)
        for place in np.ndindex(self.shape):
            elements[place] = Traced(self.tracer, self.ids[place])
        return elements

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **named: Any) -> Any:
        tracer, name, (out, *_) = self.tracer, ufunc.__name__, named.pop("out", [None])
        if method == "reduce" and name in _REDUCTION_OF:
            found = tracer.reduction(_REDUCTION_OF[name], *given, **({"axis": 0} | named))
        elif method == "reduceat" and name == "add":
            found = tracer.linear(partial(ufunc.reduceat, **named), *given)
        elif method != "__call__" or named:
            raise UntraceableError
        elif name == "matmul":
            found = tracer.product(*given)
        elif name == "power" and not _is_traced(given[1]) and given[1] == 2:
            found = given[0] * given[0]
        elif name in _IN_OTHER_TERMS:
            found = _IN_OTHER_TERMS[name](
                *(tracer.traced(x) if _is_traced(x) else x for x in given)
            )
        elif name in ELEMENTWISE:
            found = tracer.elementwise(name, *given)
        else:
            raise UntraceableError
        if out is None:
            return found
        if not isinstance(out, Traced):
            raise UntraceableError
        out[...] = found
        return out

    def __array_function__(self, function: Any, _: Any, given: Any, named: Any) -> Any:
        tracer = self.tracer
        if function is np.empty:
            return Traced(tracer, np.full(given[0], _UNSET, dtype=np.int64))
        if function in (np.ascontiguousarray, np.asarray):
            return given[0]
        if function in (np.hstack, np.concatenate):
            parts = [tracer.traced(part).ids for part in given[0]]
            return Traced(tracer, function(parts, *given[1:], **named))
        if function is sliding_window_view:
            return Traced(tracer, function(self.ids, *given[1:], **named))
        if function is np.correlate and given[2:] == ("same",) and not _is_traced(given[1]):
            return tracer.correlation(*given[:2])
        if function in (np.einsum, np.diff):
            return tracer.linear(partial(function, **named), *given)
        if function is np.where:
            return tracer.elementwise("where", *given)
        if function is np.interp and not any(map(_is_traced, given[1:])) and not named:
            return _interpolated(*given)
        raise UntraceableError
