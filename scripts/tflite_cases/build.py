"""Writes TFLite files with LiteRT's own schema, and runs them."""

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

STATEFUL_RUNS = 3


def pack(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def name_of(model: schema.ModelT, operator: schema.OperatorT) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    if code.customCode:
        return str(code.customCode.decode())
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    return next(str(name) for name, own in vars(schema.BuiltinOperator).items() if own == number)


def run(content: bytes, runs: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    answers = []
    for feed in runs:
        for port, tensor in zip(interpreter.get_input_details(), feed, strict=True):
            interpreter.set_tensor(port["index"], tensor)
        interpreter.invoke()
        answers.append([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()])
        if interpreter._get_ops_details()[0]["op_name"] == "TFLite_Detection_PostProcess":
            *rows, count = answers[-1]
            for tensor in rows:
                tensor[:, int(count[0]) :] = 0  # LiteRT leaves these as its memory was
    return answers


@dataclass
class Tensor:
    """Fed by the caller, held by the file, kept between runs, or else a result, whose elements do not count."""

    array: np.ndarray
    role: str
    scales: list[float] = field(default_factory=list)
    zero: int = 0
    axis: int = 0


@dataclass
class Subgraph:
    """Its inputs are the tensors that are fed, in the order in which they are first used."""

    operators: list["Operator"]
    outputs: list[Tensor]
    inputs: list[Tensor] | None = None


@dataclass
class Operator:
    name: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Any = None  # one of the schema's tables, or a custom operator's bytes


class Case:
    def __init__(self, *subgraphs: Subgraph) -> None:
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.buffers = [schema.BufferT()]
        self.model.operatorCodes = []
        self.tensors: list[list[Tensor]] = []
        self.model.subgraphs = [self.write_subgraph(subgraph) for subgraph in subgraphs]

    def write_subgraph(self, subgraph: Subgraph) -> schema.SubGraphT:
        tensors: list[Tensor] = []
        self.tensors.append(tensors)

        def index(tensor: Tensor | None) -> int:
            if tensor is None:
                return -1
            if not any(tensor is known for known in tensors):
                tensors.append(tensor)
            return next(i for i, known in enumerate(tensors) if known is tensor)

        written = schema.SubGraphT()
        for tensor in subgraph.inputs or []:
            index(tensor)
        written.operators = []
        for operator in subgraph.operators:
            written.operators.append(self.write_operator(operator))
            written.operators[-1].inputs = [index(tensor) for tensor in operator.inputs]
            written.operators[-1].outputs = [index(tensor) for tensor in operator.outputs]
        written.outputs = [index(tensor) for tensor in subgraph.outputs]
        written.inputs = [i for i, tensor in enumerate(tensors) if tensor.role == "fed"]
        written.tensors = [self.write_tensor(tensor, f"t{i}") for i, tensor in enumerate(tensors)]
        return written

    def write_operator(self, operator: Operator) -> schema.OperatorT:
        code, written = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, operator.name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if operator.name == "BROADCAST_TO" else 1  # LiteRT has no first version of that one
        written.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = operator.name
            written.customOptions = list(operator.options)
        elif operator.options is not None:
            kind = type(operator.options).__name__.removesuffix("T")
            if hasattr(schema.BuiltinOptions, kind):
                written.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
                written.builtinOptions = operator.options
            else:
                written.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
                written.builtinOptions2 = operator.options
        return written

    def write_tensor(self, tensor: Tensor, name: str) -> schema.TensorT:
        written = schema.TensorT()
        written.name = name
        written.shape = list(tensor.array.shape)
        written.type = getattr(schema.TensorType, tensor.array.dtype.name.upper())
        written.isVariable = tensor.role == "kept"
        if tensor.role == "held":
            written.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(tensor.array.tobytes(), np.uint8)
        if tensor.scales:
            written.quantization = schema.QuantizationParametersT()
            written.quantization.scale = tensor.scales
            written.quantization.zeroPoint = [tensor.zero] * len(tensor.scales)
            written.quantization.quantizedDimension = tensor.axis
        return written

    def runs(self) -> list[list[np.ndarray]]:
        feed = [tensor.array for tensor in self.tensors[0] if tensor.role == "fed"]
        return [feed] * (STATEFUL_RUNS if any(tensor.role == "kept" for tensor in self.tensors[0]) else 1)

    def is_quantised(self) -> bool:
        return any(tensor.scales for tensor in self.tensors[0])

    def content(self) -> bytes:
        """Declares the outputs in the shapes that LiteRT finds for them, as a converter would."""
        subgraph = self.model.subgraphs[0]
        for index, answer in zip(subgraph.outputs, run(pack(self.model), self.runs())[0], strict=True):
            subgraph.tensors[index].shape = list(answer.shape)
        return pack(self.model)
