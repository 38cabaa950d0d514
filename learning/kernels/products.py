"""Products of thin matrices, on which torch's routines spend most of their time copying."""

from __future__ import annotations

import functools
import math
import operator

import torch
from torch import Tensor

from .machine_code import Function, Value
from .multiplying import COLUMNS, accumulate, rows_at_once
from .running import Kernel, can_run, new_output, rounded_up, scratch, task_length

_BLOCK_ROWS, _AHEAD = 192, 48


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for matrices, two equal stacks of them, or one of each. The result's rows may lie apart."""
    if not can_run(a):
        return a @ b
    stack, count = a.shape[:-2] if a.ndim > 2 else b.shape[:-2], b.shape[-1]
    a, b = (x.expand(*stack, -1, -1).reshape(-1, *x.shape[-2:]) for x in (a, b))
    output = new_output(*stack, a.shape[1], rounded_up(count, COLUMNS))
    _multiply(a, b, output, output.shape[-1], count, 0)
    return output[..., :count]


def band_products(a: Tensor, b: Tensor, count: int, step: int) -> Tensor:
    """Of each row of the stack `a @ b`, the `count` columns that start at `step` times its number."""
    if step < 1 or b.shape[2] < step * (a.shape[1] - 1) + count or step > count:
        raise ValueError(f"{tuple(a.shape)} @ {tuple(b.shape)} has no band of {count} in steps of {step}")
    # Whole panels of columns are written, and what lies outside the band falls between the rows.
    pitch = count + COLUMNS
    output = new_output(COLUMNS + len(a) * a.shape[1] * pitch)[COLUMNS:].view(len(a), -1, pitch)
    _multiply(a, b[..., : step * (a.shape[1] - 1) + count], output, pitch, count, step)
    return output[..., :count]


def dots_at(vectors: Tensor, table: Tensor, places: Tensor) -> Tensor:
    """(k, n): each of the `vectors` (n, c) times the rows of the `table` (m, c) at its `places` (k, n)."""
    count, channels = vectors.shape
    if not can_run(vectors) or channels != COLUMNS:
        # Summing four vectors' products in one matrix row is quicker than summing each on its own.
        sums = torch.eye(4, dtype=vectors.dtype, device=vectors.device).repeat_interleave(channels, 0)
        products = (table.index_select(0, row).mul_(vectors).view(-1, 4 * channels) @ sums for row in places)
        return torch.stack([product.flatten() for product in products])
    if places.shape[1] != count or table.shape[1] != channels or not len(table):
        raise ValueError(f"the places {tuple(places.shape)} and the table {tuple(table.shape)} do not fit")
    kernel, threads, output = _compiled(_Dots), torch.get_num_threads(), new_output(*places.shape)
    kernel(
        threads,
        kernel.pack(count=count, choices=len(places), last=len(table) - 1, task=task_length(count, threads)),
        vectors=vectors.contiguous(),
        table=table.float().contiguous(),
        places=places.long().contiguous(),
        output=output,
    )
    return output


def _multiply(a: Tensor, b: Tensor, output: Tensor, pitch: int, count: int, step: int) -> None:
    (items, rows, terms), columns, b = a.shape, b.shape[2], b.float()
    if b.shape[:2] != (items, terms) or not columns:
        raise ValueError(f"{tuple(a.shape)} cannot be multiplied by {tuple(b.shape)}")
    kernel, threads = _compiled(_Product), torch.get_num_threads()
    block = rows if step else min(rows, _BLOCK_ROWS)
    blocks, panels = math.ceil(rows / block), math.ceil(columns / COLUMNS)
    integers = kernel.pack(
        **dict(zip(_STEPS, (*a.stride(), *b.stride()), strict=True)),
        rows=rows,
        terms=terms,
        columns=columns,
        pitch=pitch,
        count=count,
        step=step,
        block=block,
        blocks=blocks,
        panels=panels,
        parts=items * blocks * panels,
        task=task_length(items * blocks * panels, threads),
    )
    kernel(threads, integers, a=a, b=b, output=output, scratch=scratch(threads * terms * COLUMNS))


_STEPS = ("a_item", "a_row", "a_term", "b_item", "b_term", "b_column")
_SIZES = ("rows", "terms", "columns", "pitch", "count", "step", "block", "blocks", "panels", "parts")


class _Product(Function):
    """A part is a block of rows times a panel of columns; with a `step`, the rows whose band crosses it."""

    def __init__(self) -> None:
        super().__init__(["a", "b", "output", "scratch"], [*_STEPS, *_SIZES, "task"])
        n = self.arguments
        self._panel = n.scratch + self.thread * n.terms * COLUMNS
        with self.shared_loop(n.parts, n.task) as (start, length), self.loop(length) as done:
            rest, panel = divmod(start + done, n.panels)
            (item, block), column = divmod(rest, n.blocks), panel * COLUMNS
            self._copy_panel(item, column)
            whole, divisor = n.step.equals(0), n.step.equals(0).choose(n.count, n.step)
            entering = column.below(n.count).choose(block, (column - n.count) // divisor + 1)
            first = whole.choose(block * n.block, entering)
            last = whole.choose(first + n.block - 1, (column + COLUMNS - 1) // divisor).at_most(n.rows - 1)
            with self.loop(last + 1 - first, rows_at_once()) as row:
                self._multiply(item, [(first + row + i).at_most(last) for i in range(rows_at_once())], column)

    def _copy_panel(self, item: Value, column: Value) -> None:
        n = self.arguments
        first, whole = n.b + item * n.b_item + column * n.b_column, (column + COLUMNS - 1).below(n.columns)
        with self.either(whole) as (inside, at_the_edge):
            with inside, self.loop(n.terms) as term:
                source, target = first + term * n.b_term, self._panel + term * COLUMNS
                with self.either(n.b_column.equals(1)) as (adjacent, apart):
                    with adjacent:
                        target.store(source.load(COLUMNS))
                        (source + 2 * COLUMNS).prefetch()
                    with apart:
                        (first + (2 * COLUMNS + term % COLUMNS) * n.b_column + term).prefetch()
                        for j in range(COLUMNS):
                            (target + j).store(source.load(1))
                            source += n.b_column
            with at_the_edge, self.loop(n.terms) as term, self.loop(COLUMNS) as lane:
                source = first + term * n.b_term + lane.at_most(n.columns - 1 - column) * n.b_column
                (self._panel + term * COLUMNS + lane).store(source.load(1))

    def _multiply(self, item: Value, rows: list[Value], column: Value) -> None:
        n, sums = self.arguments, [self.zeros(COLUMNS)] * len(rows)
        lines = [n.a + item * n.a_item + row * n.a_row for row in rows]
        later, pace = lines[0] + _AHEAD * n.a_row, n.a_term.equals(1).choose(n.a_term * len(rows), n.a_term)
        accumulate(self, sums, lines, self._panel, n.terms, n.a_term, lambda term: later + term * pace)
        ahead = n.panels.equals(1).choose(_AHEAD * n.pitch, 2 * COLUMNS)
        for row, total in zip(rows, sums, strict=True):
            target = n.output + (item * n.rows * n.pitch + column) + row * (n.pitch - n.step)
            target.store(total)
            (target + ahead).prefetch()


class _Dots(Function):
    def __init__(self) -> None:
        super().__init__(["vectors", "table", "places", "output"], ["count", "choices", "last", "task"])
        n = self.arguments
        with self.shared_loop(n.count, n.task) as (start, length), self.loop(length) as done:
            vector = (n.vectors + (start + done) * COLUMNS).load(COLUMNS)
            with self.loop(n.choices * n.count, n.count) as choice:
                at = choice + start + done
                row = n.table + (n.places + 2 * at).load_integer().at_most(n.last) * COLUMNS
                (n.output + at).store((vector * row.load(COLUMNS)).reduced(operator.add))


@functools.cache
def _compiled(function: type[_Product | _Dots]) -> Kernel:
    return Kernel(function())
