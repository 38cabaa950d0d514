"""Loops over vectors of floats, written in Python and compiled by LLVM in a tenth of a second.

Numba would take seconds for the same, at the first start after every installation.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import ir

_INDEX, _WORD, _FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()
_POINTER = _FLOAT.as_pointer()


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[[Value, Value | float], Value]:
    def operator(self: Value, other: Value | float) -> Value:
        operands = self.ir, self.alike(other)
        if isinstance(self.ir.type, ir.PointerType):
            return Value(self.builder, self.builder.gep(self.ir, operands[1:]))
        if isinstance(self.ir.type, ir.IntType):
            return Value(self.builder, getattr(self.builder, on_integers)(*operands))
        return Value(self.builder, getattr(self.builder, on_floats)(*operands, flags=["contract"]))

    return operator


class Value:
    """An integer, a vector of floats or a pointer to floats. Its operators write instructions.

    Division and comparison take integers as unsigned.
    """

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.ir = builder, value

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__ = _arithmetic("sub", "fsub")
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __rshift__, __and__ = _arithmetic("lshr"), _arithmetic("and_")

    def __divmod__(self, other: Value) -> tuple[Value, Value]:
        return self // other, self % other

    def alike(self, other: Value | float) -> Any:
        if isinstance(other, Value):
            return other.ir
        if isinstance(self.ir.type, ir.VectorType):
            return self.ir.type([float(other)] * self.ir.type.count)
        return _INDEX(other)

    def below(self, limit: Value | int) -> Value:
        """Whether this integer is in `range(limit)`."""
        return Value(self.builder, self.builder.icmp_unsigned("<", self.ir, self.alike(limit)))

    def equals(self, other: int) -> Value:
        return Value(self.builder, self.builder.icmp_unsigned("==", self.ir, self.alike(other)))

    def choose(self, yes: Value, no: Value | float) -> Value:
        return Value(self.builder, self.builder.select(self.ir, yes.ir, yes.alike(no)))

    def at_most(self, limit: Value | int) -> Value:
        return self.below(limit).choose(self, limit)

    def maximum(self, other: Value) -> Value:
        """Of two vectors, lane by lane."""
        return Value(self.builder, self.builder.fcmp_ordered(">", self.ir, other.ir)).choose(self, other)

    def reduced(self, join: Callable[[Value, Value], Value]) -> Value:
        """A vector's lanes joined into a vector of one. Their number is a power of two."""
        half = self.ir.type.count // 2
        if not half:
            return self
        return join(self._lanes(range(half)), self._lanes(range(half, 2 * half))).reduced(join)

    def repeated(self, lanes: int) -> Value:
        """A vector's first lane, in every lane."""
        return self._lanes([0] * lanes)

    def load(self, lanes: int) -> Value:
        return self._load(ir.VectorType(_FLOAT, lanes))

    def load_integer(self) -> Value:
        """It takes the room of two floats, as a pointer does."""
        return self._load(_INDEX)

    def load_pointer(self) -> Value:
        return self._load(_POINTER)

    def store(self, value: Value) -> None:
        self.builder.store(value.ir, self.builder.bitcast(self.ir, value.ir.type.as_pointer()), align=4)

    def prefetch(self) -> None:
        """Start to bring this address, which need not be valid, into the second-level cache."""
        kind = ir.FunctionType(ir.VoidType(), [_POINTER, _WORD, _WORD, _WORD])
        function = self.builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        self.builder.call(function, [self.ir, _WORD(0), _WORD(2), _WORD(1)])

    def _load(self, kind: Any) -> Value:
        return Value(
            self.builder, self.builder.load(self.builder.bitcast(self.ir, kind.as_pointer()), align=4)
        )

    def _lanes(self, which: Sequence[int]) -> Value:
        mask = ir.VectorType(_WORD, len(which))(list(which))
        return Value(self.builder, self.builder.shuffle_vector(self.ir, self.ir, mask))


class Function:
    """A function being written, which several threads will run at once. `arguments` has those by name.

    It takes one array of int64: two counters that start at 0, then its `pointers`, then its `integers`.
    """

    def __init__(self, pointers: Sequence[str], integers: Sequence[str]) -> None:
        self.pointers, self.integers = pointers, integers
        function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [_INDEX.as_pointer()]), "kernel")
        self._builder = builder = ir.IRBuilder(function.append_basic_block())
        names = [*pointers, *integers]
        threads, self._tasks, *slots = (
            builder.gep(function.args[0], [_INDEX(i)]) for i in range(2 + len(names))
        )
        values = {name: builder.load(slot) for name, slot in zip(names, slots, strict=True)}
        values |= {name: builder.inttoptr(values[name], _POINTER) for name in pointers}
        self.arguments = SimpleNamespace(**{name: Value(builder, value) for name, value in values.items()})
        self.thread = self._take_next(threads)

    def finish(self) -> str:
        """The module, in LLVM's language."""
        self._builder.ret_void()
        return str(self._builder.module)

    def zeros(self, lanes: int) -> Value:
        return Value(self._builder, ir.VectorType(_FLOAT, lanes)([0.0] * lanes))

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self._builder.if_then(condition.ir):
            yield

    def either(self, condition: Value) -> Any:
        """A context that gives two: for when the condition holds, as it mostly does, and for when not."""
        return self._builder.if_else(condition.ir, likely=True)

    @contextlib.contextmanager
    def loop(
        self, stop: Value | int, step: Value | int = 1, carried: list[Value] | None = None
    ) -> Iterator[Value]:
        """Over `range(0, stop, step)`, which must not be empty. The body may replace what is `carried`."""
        builder, before, carried = self._builder, self._builder.block, carried or []
        body = self._enter_block()
        firsts = [_INDEX(0), *(value.ir for value in carried)]
        nodes = [builder.phi(first.type) for first in firsts]
        index, *carried[:] = (Value(builder, node) for node in nodes)
        # Hidden from LLVM, which would keep a counter for each address, and run out of registers.
        index.ir = builder.asm(ir.FunctionType(_INDEX, [_INDEX]), "", "=r,0", [index.ir], side_effect=False)
        yield index
        index += step
        for node, first, following in zip(nodes, firsts, [index, *carried], strict=True):
            node.add_incoming(first, before)
            node.add_incoming(following.ir, builder.block)
        after = builder.append_basic_block()
        builder.cbranch(index.below(stop).ir, body, after)
        builder.position_at_end(after)

    @contextlib.contextmanager
    def shared_loop(self, stop: Value, step: Value) -> Iterator[tuple[Value, Value]]:
        """The start and length of each `step` up to `stop`. Each goes to the first thread that is free."""
        again = self._enter_block()
        start = self._take_next(self._tasks) * step
        with self.when(start.below(stop)):
            yield start, step.at_most(stop - start)
            self._builder.branch(again)

    def _enter_block(self) -> Any:
        block = self._builder.append_basic_block()
        self._builder.branch(block)
        self._builder.position_at_end(block)
        return block

    def _take_next(self, counter: Any) -> Value:
        return Value(self._builder, self._builder.atomic_rmw("add", counter, _INDEX(1), "monotonic"))


def store_all(values: Sequence[Value], first: Value, apart: Value | int) -> None:
    for value in values:
        first.store(value)
        first += apart
