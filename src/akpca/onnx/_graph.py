"""Arithmetic that writes ONNX nodes into the graph that skl2onnx is building."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

MAX_ONNX_BYTES = 2**31 - 2**24  # protobuf's limit on a message, less room for the nodes
_OLDEST_OPSET = 11  # the first whose Pad takes sizes that are known only at run time
_AXES_AS_INPUT = 13  # the opset from which ReduceSum takes its axes as an input
_TILE_CELLS = 1 << 18  # in the largest tensor of a tile, unless one row needs more


@dataclass(frozen=True)
class Tensor:
    """A value in the graph. Its operators broadcast as NumPy's do, and take arrays and numbers."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # so that `array + tensor` comes here

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self, *others, **attributes)

    def _apply_reflected(self, operator: str, other: Any) -> "Tensor":
        return self.graph.node(operator, other, self)

    __add__ = __radd__ = partialmethod(apply, "Add")
    __mul__ = __rmul__ = partialmethod(apply, "Mul")
    __sub__ = partialmethod(apply, "Sub")
    __rsub__ = partialmethod(_apply_reflected, "Sub")
    __truediv__ = partialmethod(apply, "Div")
    __matmul__ = partialmethod(apply, "MatMul")
    __lt__ = partialmethod(apply, "Less")
    __gt__ = partialmethod(apply, "Greater")

    def cast(self, element_type: int) -> "Tensor":
        return self.apply("Cast", to=element_type)

    def sum(self, *, keepdims: bool) -> "Tensor":
        """Over the second axis."""
        if self.graph.opset < _AXES_AS_INPUT:
            return self.apply("ReduceSum", axes=[1], keepdims=int(keepdims))
        return self.apply("ReduceSum", [1], keepdims=int(keepdims))

    def squared_lengths(self) -> "Tensor":
        return (self * self).sum(keepdims=True)

    def where(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.apply("Where", if_true, if_false)


@dataclass
class _Loop:
    """What is done to each tile of rows."""

    nodes: list[NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)
    # ONNX Runtime's optimizer rounds a constant of one cell to float32: it drops `+ 1e-50`, and
    # merges a factor into a MatMul. So these are passed in as the loop's state, which it leaves.
    numbers: dict[str, np.ndarray] = field(default_factory=dict)


class Graph:
    """One estimator's part of the graph."""

    def __init__(self, scope: Any, container: Any) -> None:
        self.opset: int = container.target_opset_onnx
        if self.opset < _OLDEST_OPSET:
            raise ValueError(
                f"akpca needs a target_opset of at least {_OLDEST_OPSET}, not {self.opset}. "
                "Raise it, or leave it out."
            )
        self._scope, self._container = scope, container
        self._n_bytes = _stored_bytes(container)
        self._loop: _Loop | None = None
        self._row_cells = 1

    def node(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> Tensor:
        """Add a node. An input that is no `Tensor` becomes a constant of its own dtype."""
        output = output or self._new_name(operator)
        self._add_node(operator, inputs, [output], attributes)
        return Tensor(self, output)

    def check_room(self, n_bytes: int) -> None:
        """Refuse constants of this size if they would not fit in the file."""
        if self._n_bytes + n_bytes > MAX_ONNX_BYTES:
            raise ValueError(
                f"The ONNX model would take at least {(self._n_bytes + n_bytes) / 2**30:.1f} GiB, "
                "and the format holds less than 2 GiB. It stores the rows that the components are "
                "built from. Keep fewer rows or components, or use IncrementalKernelPCA, which "
                "stores only n_landmarks rows."
            )

    def hold(self, n_cells: int) -> None:
        """Declare a tensor with so many cells for each row, which makes the tiles short enough."""
        self._row_cells = max(self._row_cells, n_cells)

    def map_tiles(
        self, function: Callable[[Tensor], Tensor], rows: Tensor, n_inputs: int, n_outputs: int
    ) -> Tensor:
        """Apply a function to a few rows at a time, so that a batch needs bounded memory.

        A loop's steps must all have one shape, so the rows are padded to fill the last tile.
        """
        self.hold(max(n_inputs, n_outputs))
        body, state = self._trace(function, n_inputs, n_outputs)
        n_rows = rows.apply("Shape").apply("Slice", [0], [1])
        n_filled = n_rows + (n_rows < [1]).cast(TensorProto.INT64)  # a loop needs a step
        n_tiles = _divide_up(n_filled, max(_TILE_CELLS // self._row_cells, 1))
        height = _divide_up(n_filled, n_tiles)
        padded = rows.apply("Pad", self._join([0, 0], n_tiles * height - n_rows, [0]))
        tiles = padded.apply("Reshape", self._join(n_tiles, height, [n_inputs]))
        outputs = [self._new_name("Scan") for _ in body.output]
        self._add_node("Scan", (*state, tiles), outputs, {"body": body, "num_scan_inputs": 1})
        return Tensor(self, outputs[-1]).apply("Flatten", axis=2).apply("Slice", [0], n_rows)

    def _trace(
        self, function: Callable[[Tensor], Tensor], n_inputs: int, n_outputs: int
    ) -> tuple[GraphProto, list[np.ndarray]]:
        """The function as the body of a Scan, and the state that it must be given."""
        tile = Tensor(self, self._new_name("tile"))
        self._loop = loop = _Loop()
        result = function(tile)
        inputs, outputs = [], []
        for name, number in loop.numbers.items():
            inputs.append(_declare(name, number.shape))
            outputs.append(_declare(Tensor(self, name).apply("Identity").name, number.shape))
        inputs.append(_declare(tile.name, (None, n_inputs)))
        outputs.append(_declare(result.name, (None, n_outputs)))
        self._loop = None
        name = self._new_name("body")
        body = helper.make_graph(loop.nodes, name, inputs, outputs, loop.constants)
        return body, list(loop.numbers.values())

    def _join(self, *sizes: Any) -> Tensor:
        return self.node("Concat", *sizes, axis=0)

    def _add_node(
        self, operator: str, inputs: tuple[Any, ...], outputs: list[str], attributes: dict[str, Any]
    ) -> None:
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        name = self._scope.get_unique_operator_name(outputs[-1])
        if self._loop is None:
            self._container.add_node(operator, names, outputs, name=name, **attributes)
        else:
            self._container.check_white_black_list(operator)
            self._loop.nodes.append(helper.make_node(operator, names, outputs, name, **attributes))

    def _constant(self, values: Any) -> str:
        values, name = np.asarray(values), self._new_name("constant")
        self.check_room(values.nbytes)
        self._n_bytes += values.nbytes
        tensor = numpy_helper.from_array(values, name)
        if self._loop is None:
            self._container.add_initializer(name, tensor.data_type, values.shape, tensor)
        elif values.size == 1 and values.dtype == np.float64:
            self._loop.numbers[name] = values
        else:
            self._loop.constants.append(tensor)
        return name

    def _new_name(self, kind: str) -> str:
        return self._scope.get_unique_variable_name(f"akpca_{kind}")


def _declare(name: str, shape: tuple[int | None, ...]) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)


def _divide_up(count: Tensor, divisor: Tensor | int) -> Tensor:
    return (count - 1) / divisor + 1


def _stored_bytes(container: Any) -> int:
    """Of the constants of the steps that were converted before, in their loops too."""
    loops = (attribute.g for node in container.nodes for attribute in node.attribute)
    tensors = [*container.initializers, *(each for loop in loops for each in loop.initializer)]
    return sum(
        math.prod(each.dims) * helper.tensor_dtype_to_np_dtype(each.data_type).itemsize
        for each in tensors
    )
