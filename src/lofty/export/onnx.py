"""Spelling the standard form as an ONNX graph. Each vector has a row for each point."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from lofty import limits
from lofty.export.form import Form, Step

OPSET, IR_VERSION = 13, 7
"""Old enough for MATLAB and for the runtimes in embedded toolchains."""
MOST_BYTES = 2_000_000_000
"""Of the constants. The format holds no file of over 2 GiB."""
_LARGE = 1_000
_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"},
    **{"exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh", "round": "Round"},
}


def onnx_bytes(form: Form, name: str, about: list[str], properties: Mapping[str, str]) -> bytes:
    graph = _Graph()
    labels = ("outputs", "std")[: len(form.results)]
    for label, result in zip(labels, form.spell(graph.spelled), strict=True):
        graph.nodes.append(helper.make_node("Identity", [graph.for_each_point(result)], [label]))
    size = sum(tensor.ByteSize() for tensor in graph.tables)
    limits.check(size, MOST_BYTES, "bytes", "The ONNX graph", "Export fewer outputs, or no intervals.")
    inputs, *outputs = (
        helper.make_tensor_value_info(label, TensorProto.DOUBLE, ["n", form.steps[at].size])
        for label, at in zip(("inputs", *labels), (0, *form.results), strict=True)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, [inputs], outputs, graph.tables),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="lofty",
        doc_string="\n".join(about),
    )
    helper.set_model_props(model, dict(properties))
    return bytes(model.SerializeToString())


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.tables: list[Any] = []
        self._names: dict[tuple[Any, ...], str] = {}
        self._varying = {"inputs"}

    def spelled(self, step: Step, *arguments: str) -> str:
        match step.operation:
            case "input":
                return "inputs"
            case "constant":
                return self.constant(step.table[None])
            case "take":
                return self.node("Gather", *arguments, self.constant(step.table.astype(np.int64)), axis=1)
            case "join":
                return self.node("Concat", *map(self.for_each_point, arguments), axis=1)
            case "product":
                batches, inner, columns = step.table.shape
                rows = step.size // columns // batches
                if batches == rows == 1:
                    return self.node("MatMul", *arguments, self.constant(step.table[0]))
                shape = [-1, inner] if batches == 1 else [-1, batches, rows, inner]
                table = self.constant(step.table[0] if batches == 1 else step.table)
                product = self.node("MatMul", self.reshaped(arguments[0], shape), table)
                return self.reshaped(product, [-1, step.size])
            case "lookup":
                places = self.node("Cast", *arguments, to=TensorProto.INT64)
                return self.node("Gather", self.constant(step.table), places)
            case "less":
                return self.node("Cast", self.node("Less", *arguments), to=TensorProto.DOUBLE)
            case "where":
                return self.node(
                    "Where", self.node("Cast", arguments[0], to=TensorProto.BOOL), *arguments[1:]
                )
            case "expm1":  # ONNX has none. tanh(x / 2) (exp(x) + 1) keeps the digits of a small x as well.
                half = self.node("Tanh", self.node("Mul", *arguments, self.constant(0.5)))
                return self.node(
                    "Mul", half, self.node("Add", self.node("Exp", *arguments), self.constant(1.0))
                )
            case "log1p":  # Nor this. The second term gives back what is rounded off in u = 1 + x.
                u = self.node("Add", *arguments, self.constant(1.0))
                lost = self.node("Sub", *arguments, self.node("Sub", u, self.constant(1.0)))
                return self.node("Add", self.node("Log", u), self.node("Div", lost, u))
        return self.node(_OPERATORS[step.operation], *arguments)

    def node(self, operator: str, *arguments: str, **attributes: Any) -> str:
        name = f"step{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, arguments, [name], **attributes))
        if self._varying.intersection(arguments):
            self._varying.add(name)
        return name

    def constant(self, values: Any) -> str:
        values = np.asarray(values)
        key = (values.dtype, values.shape, hashlib.blake2b(values.tobytes()).digest())
        if key not in self._names:
            self._names[key] = self._stored(values)
        return self._names[key]

    def _stored(self, values: NDArray[Any]) -> str:
        """The slices of a matrix have few bits, so they lose nothing as floats, which take half the room."""
        if values.dtype == float and values.size > _LARGE and (values.astype(np.float32) == values).all():
            return self.node("Cast", self._stored(values.astype(np.float32)), to=TensorProto.DOUBLE)
        name = f"table{len(self.tables)}"
        self.tables.append(numpy_helper.from_array(values, name))
        return name

    def reshaped(self, name: str, shape: list[int]) -> str:
        return self.node("Reshape", name, self.constant(np.array(shape, dtype=np.int64)))

    def for_each_point(self, name: str) -> str:
        """A constant has one row, which most operators repeat by themselves."""
        if name in self._varying:
            return name
        column = self.node("Gather", "inputs", self.constant(np.zeros(1, dtype=np.int64)), axis=1)
        return self.node("Expand", name, self.node("Shape", column))
