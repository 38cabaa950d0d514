"""Semi-global aggregation: each pixel along a line takes on the scores of the one before, less penalties."""

from __future__ import annotations

import functools

import torch
from torch import Tensor
from torch.nn import functional

from ...learning.kernels.machine_code import Function, Value
from ...learning.kernels.running import Kernel, can_run, task_length

_SLANT, _JUMP = 0.1, 0.8
"""The penalties for a change of one bin, and of more."""

_LANES = 4


def sweep(score: Tensor) -> Tensor:
    """Aggregate (steps, ..., bins) along its first axis, both ways; 0 is the best."""
    lanes = torch.stack([score, score.flip(0)], 1).contiguous()
    previous = torch.zeros_like(lanes[0])
    if torch.compiler.is_exporting():  # One loop in the file, in place of hundreds of its steps.
        lanes = torch._higher_order_ops.scan(_step, previous, lanes)[1]
    elif can_run(lanes) and lanes.shape[-1] % _LANES == 0:
        _all_steps(lanes.flatten(1, -2))
    else:
        for lane in lanes:
            previous, _ = _step(previous, lane, out=lane)
    total = lanes[:, 0] + lanes[:, 1].flip(0) - score
    return total - total.amax(-1, keepdim=True)


def _step(previous: Tensor, lane: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """What is carried to the next step, and this step's scores."""
    wide = functional.pad(previous, (1, 1), value=-1e3)
    best = torch.maximum(torch.maximum(wide[..., :-2], wide[..., 2:]).sub_(_SLANT), previous).clamp_min_(
        -_JUMP
    )
    lane = lane + best if out is None else torch.add(lane, best, out=out)
    return lane - lane.amax(-1, keepdim=True), lane


def _all_steps(lanes: Tensor) -> None:
    """`_step` through (steps, lines, bins) in place. Torch would make a thousand small calls on one core."""
    (steps, lines, bins), threads, kernel = lanes.shape, torch.get_num_threads(), _kernel()
    previous = functional.pad(lanes.new_zeros(lines, bins), (1, 1), value=-1e3)
    integers = kernel.pack(steps=steps, lines=lines, bins=bins, task=task_length(lines, threads))
    kernel(threads, integers, lanes=lanes, previous=previous)


@functools.cache
def _kernel() -> Kernel:
    code = Function(["lanes", "previous"], ["steps", "lines", "bins", "task"])
    a, zero = code.arguments, code.zeros(_LANES)
    with (
        code.shared_loop(a.lines, a.task) as (start, length),
        code.loop(a.steps) as step,
        code.loop(length) as line,
    ):
        lane, previous = (
            a.lanes + (step * a.lines + start + line) * a.bins,
            a.previous + (start + line) * (a.bins + 2),
        )
        top = [zero - 1e30]
        with code.loop(a.bins, _LANES, top) as at:
            below, centre, above = ((previous + at + i).load(_LANES) for i in range(3))
            score = (lane + at).load(_LANES) + (below.maximum(above) - _SLANT).maximum(centre).maximum(
                zero - _JUMP
            )
            (lane + at).store(score)
            top[0] = top[0].maximum(score)
        best = top[0].reduced(Value.maximum).repeated(_LANES)
        with code.loop(a.bins, _LANES) as at:
            (previous + at + 1).store((lane + at).load(_LANES) - best)
    return Kernel(code)
