"""Where our kernels can run, and running them on torch's threads."""

from __future__ import annotations

import ctypes
import functools
import math
import threading
from array import array
from typing import Any, TypeAlias

import numpy as np
import torch
from llvmlite import binding
from torch import Tensor

from .machine_code import Function

Integers: TypeAlias = "array[int]"

_PROCESSORS = {8: "x86-64-v3", 16: "x86-64-v4"}
_LARGE, _CACHE_LINE = 1 << 20, 16  # Floats.

_caller = threading.local()


def can_run(x: Tensor) -> bool:
    """Whether this is float32 inference, not training or export, on a processor that our kernels run on."""
    return (
        not torch.compiler.is_compiling()
        and torch.is_inference_mode_enabled()
        and x.is_cpu
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and x.numel() > 0
        and vector_lanes() > 0
    )


@functools.cache
def vector_lanes() -> int:
    """The floats in the vectors that torch uses, and so our kernels too. 0 where they cannot run."""
    if _run_in_parallel() is None:
        return 0
    try:
        binding.check_jit_execution()
    except OSError:  # A security policy forbids new machine code.
        return 0
    return {"AVX2": 8, "AVX512": 16}.get(torch.backends.cpu.get_cpu_capability(), 0)


@functools.cache
def _run_in_parallel() -> Any:
    """The entry to torch's OpenMP. Its threads spin between operations, and would starve a second pool."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


class Kernel:
    """A compiled `Function`. Nothing checks its arguments."""

    def __init__(self, function: Function) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        binding.initialize_native_asmparser()
        target = binding.Target.from_triple(binding.get_process_triple())
        machine = target.create_target_machine(_PROCESSORS[vector_lanes()], jit=True)
        module = binding.parse_assembly(function.finish(), binding.create_context())
        options = binding.create_pipeline_tuning_options(1)
        options.loop_unrolling = options.loop_vectorization = False
        passes = binding.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        self._engine = binding.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self._address = ctypes.c_void_p(self._engine.get_function_address("kernel"))
        self._pointers, self._integers = function.pointers, function.integers

    def pack(self, **integers: int) -> Integers:
        return array("q", [integers[name] for name in self._integers])

    def __call__(self, threads: int, integers: Integers, **tensors: Tensor) -> None:
        """Run it on up to so many threads, with the `integers` from `pack`."""
        arguments = array("q", [0, 0] + [tensors[name].data_ptr() for name in self._pointers]) + integers
        _run_in_parallel()(self._address, ctypes.c_void_p(arguments.buffer_info()[0]), threads, 0)


def task_length(count: int, threads: int, multiple: int = 1) -> int:
    """How many of `count` things a thread takes. With one share each, a layer's input stays in its cache."""
    return rounded_up(math.ceil(count / threads), multiple)


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def new_output(*shape: int) -> Tensor:
    """Glibc maps a very large block afresh each time. NumPy asks for huge pages, which fault less often."""
    if (count := math.prod(shape)) < _LARGE:
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    block = np.empty(count + _CACHE_LINE, np.float32)
    return torch.from_numpy(block[-block.ctypes.data // 4 % _CACHE_LINE :][:count]).view(shape)


def scratch(count: int) -> Tensor:
    """At least so many floats. A caller always gets the same, which stay in its threads' caches."""
    kept: Tensor | None = getattr(_caller, "scratch", None)
    if kept is None or kept.numel() < count:
        kept = _caller.scratch = new_output(count)
    return kept
