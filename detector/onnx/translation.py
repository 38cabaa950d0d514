"""From a torch graph to the bytes of an ONNX file."""

from __future__ import annotations

import contextlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from onnxscript import opset18 as op
from onnxscript import optimizer
from torch import Tensor

from .graph import DepthGraph, PairGraph


def to_onnx(graph: DepthGraph | PairGraph, example: Sequence[Tensor], metadata: dict[str, str]) -> bytes:
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            graph,
            tuple(example),
            input_names=graph.inputs,
            output_names=graph.outputs,
            opset_version=op.version,
            custom_translation_table={torch.ops.aten.embedding_bag.padding_idx: _weighted_rows},
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # The exporter's whole optimiser would double the time, and gains nothing more in ONNX Runtime.
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this computer.
    program.model.metadata_props.update(metadata)
    return program.model_proto.SerializeToString()


def _weighted_rows(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Any = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Any, ...]:
    """`embedding_bag` for weighted sums of bags of one size, with no slow loop over the bags."""
    assert mode == 0 and per_sample_weights is not None
    size = indices.shape[0] // offsets.shape[0]
    places = op.Transpose(op.Reshape(indices, [-1, size]))
    factors = op.Unsqueeze(op.Transpose(op.Reshape(per_sample_weights, [-1, size])), [2])
    total = None
    for i in range(size):
        term = op.Mul(op.Gather(weight, op.Gather(places, i)), op.Gather(factors, i))
        total = term if total is None else op.Add(total, term)
    return total, *(op.Identity(offsets) for _ in range(3))  # The others serve gradients.


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of libraries and operators that the graph does not use."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
