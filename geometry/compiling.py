"""Numba's compilers, with a cache on disk wherever one can be written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def cached(jit: Callable[..., Any], **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """The decorator `jit(cache=True, **options)`, without the cache where Numba can write nowhere.

    That is so for a user with no home folder in a container that root has built.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return jit(cache=True, **options)(function)
        except RuntimeError:
            return jit(**options)(function)

    return decorate
