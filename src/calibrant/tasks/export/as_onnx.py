"""A program as an ONNX graph, in double precision."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.errors import DataError
from calibrant.tasks.export.graph import Node
from calibrant.tasks.export.program import Program
from calibrant.version import VERSION

try:
    import onnx
    from onnx import helper, numpy_helper, parser
except ImportError as error:
    raise DataError(
        "An ONNX export needs the package onnx. Install it with: pip install onnx"
    ) from error

_INPUT, _DOMAIN = "spectra", "calibrant"
_OPSET, _IR_VERSION = 17, 8
"""Those of 2022, which most runtimes read."""
_DOUBLE = onnx.TensorProto.DOUBLE
_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "absolute": "Abs",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "tanh": "Tanh",
}
_COMPARISONS = {"greater": "Greater", "less_equal": "LessOrEqual"}
_ENDINGS = ("", "_lower", "_upper", "_flags")


class _Writer:
    def __init__(self, prefix: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tables: list[onnx.TensorProto] = []
        self._prefix = prefix

    def table(self, values: Any) -> str:
        values, name = np.asarray(values), f"{self._prefix}t{len(self.tables)}"
        kind = np.int64 if values.dtype.kind == "i" else float
        self.tables.append(numpy_helper.from_array(values.astype(kind), name))
        return name

    def add(self, operator: str, *given: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{self._prefix}v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, given, [output], **attributes))
        return output

    def _matrix(self, given: str, starts: Any, weights: Any) -> str:
        add, table, places = self.add, self.table, np.arange(weights.shape[1])
        if not np.ptp(starts):
            part = add(
                "Slice", given, table(starts[:1]), table(starts[:1] + places.size), table([1])
            )
            return add("Gemm", part, table(weights), transB=1)
        windows = add("Gather", given, table(starts[:, None] + places), axis=1)
        return add("ReduceSum", add("Mul", windows, table(weights)), table([2]), keepdims=0)

    def translated(self, node: Node, given: list[str]) -> str:
        add, table = self.add, self.table
        match node.operation:
            case "spectrum":
                return _INPUT
            case "constant":
                return table(node.data[0])
            case "take":
                return add("Gather", *given, table(node.data[0]), axis=1)
            case "join":
                return add("Concat", *given, axis=1)
            case "matrix":
                return self._matrix(given[0], *node.data)
            case "baseline":
                bands, asymmetry, rounds = node.data
                settings = map(table, (*bands, 1.0, asymmetry, 1 - asymmetry, rounds))
                return add("Baseline", *given, *settings, domain=_DOMAIN)
            case "sum":
                return add("ReduceSum", *given, table([1]))
            case "max" | "min":
                return add(f"Reduce{node.operation.title()}", *given, axes=[1])
            case "log10":
                return add("Div", add("Log", *given), table(np.log(10)))
            case "where":
                return add("Where", add("Greater", given[0], table(0.0)), *given[1:])
            case name if name in _COMPARISONS:
                return add("Cast", add(_COMPARISONS[name], *given), to=_DOUBLE)
        return add(_OPERATORS[node.operation], *given)


def write(program: Program, name: str) -> bytes:
    columns = [target + ending for target in program.results for ending in _ENDINGS]
    if twice := [each for each in columns if each == _INPUT or columns.count(each) > 1]:
        raise DataError(
            f"An ONNX file cannot use the name '{twice[0]}' twice. Give the target another "
            "heading, and build the model again."
        )
    prefix = "_"
    while any(column.startswith(prefix) for column in columns):
        prefix += "_"
    writer, names, outputs = _Writer(prefix), dict[Node, str](), []
    for node in program.nodes:
        names[node] = writer.translated(node, [names[parent] for parent in node.parents])
    for column, node in zip(columns, program.outputs, strict=True):
        is_flags = any(node is results.flags for results in program.results.values())
        kind = onnx.TensorProto.INT64 if is_flags else _DOUBLE
        squeezed = writer.add("Squeeze", names[node], writer.table([1]))
        writer.add("Cast", squeezed, to=kind, output=column)
        outputs.append(helper.make_tensor_value_info(column, kind, ["n"]))
    spectra = helper.make_tensor_value_info(_INPUT, _DOUBLE, ["n", program.model.axis.size])
    model = helper.make_model(
        helper.make_graph(writer.nodes, name, [spectra], outputs, writer.tables),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="Calibrant",
        producer_version=VERSION,
    )
    if any(node.operation == "baseline" for node in program.nodes):
        text = (Path(__file__).parent / "templates" / "baseline.onnxtxt").read_text("ascii")
        model.functions.append(parser.parse_function(text))
        model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    helper.set_model_props(model, {k: json.dumps(v) for k, v in program.description.items()})
    return bytes(model.SerializeToString())
