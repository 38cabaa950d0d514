"""From a batch to the gradients of a model's loss."""

from __future__ import annotations

import torch
from torch import Tensor

from ..model import Batch, Model


class Gradients:
    """On a GPU the thousands of small kernels of one step are recorded once, and then replayed."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.recorded: tuple[torch.cuda.CUDAGraph, Batch, dict[str, Tensor]] | None = None

    def __call__(self, batch: Batch, seed: int) -> dict[str, Tensor]:
        """Leaves the gradients in the parameters and returns the loss's terms, valid until the next call."""
        if self.model.device.type != "cuda":
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                return self._compute(batch)
        self.recorded = self.recorded or self._record(batch)
        graph, inputs, terms = self.recorded
        for name, value in batch.items():
            inputs[name].copy_(value)
        with torch.random.fork_rng(devices=[self.model.device]):
            torch.cuda.manual_seed(seed)
            graph.replay()
        return terms

    def _compute(self, batch: Batch) -> dict[str, Tensor]:
        self.model.zero_grad()
        terms = self.model.losses(batch)
        loss = torch.stack([value for name, value in terms.items() if name[0] != "_"]).sum()
        loss.backward()
        return {name: value.detach() for name, value in {"loss": loss, **terms}.items()}

    def _record(self, batch: Batch) -> tuple[torch.cuda.CUDAGraph, Batch, dict[str, Tensor]]:
        inputs = {name: value.clone() for name, value in batch.items()}
        statistics = [buffer.clone() for buffer in self.model.buffers()]
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        # Libraries choose their kernels and take their memory on a first call, which cannot be recorded.
        with torch.cuda.stream(stream):
            self._compute(inputs)
        # The loader's thread goes on pinning memory meanwhile, which the default mode would forbid.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            terms = self._compute(inputs)
        for buffer, value in zip(self.model.buffers(), statistics, strict=True):
            buffer.copy_(value)
        return graph, inputs, terms
