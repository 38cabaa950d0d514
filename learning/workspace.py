"""Room on the heap for the tensors of one pass through a network."""

from __future__ import annotations

import functools

import numpy as np

_BLOCK, _BLOCKS = 30 << 20, 13  # Bytes. Glibc never takes a block of 32 MB from its heap.


@functools.cache
def reserve_workspace() -> object:
    """Leave a gap of 360 MB in the heap, which takes no memory until it is used. No setting is changed.

    Glibc gives the free end of its heap back after every pass, and the page faults of the next then cost a
    fifth of its time. A gap below a block that we hold stays, with the huge pages that NumPy asked for.
    """
    np.empty(_BLOCK + (1 << 20), np.uint8)  # Once a larger block is freed, the others come from the heap.
    return [np.empty(_BLOCK, np.uint8) for _ in range(_BLOCKS)][-1]
