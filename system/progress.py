"""The callback by which every long call reports its progress. Needs only the standard library."""

from __future__ import annotations

from collections.abc import Callable

OnProgress = Callable[[int, int | None], None]
"""Called with the number of items done and their total, which is None while it is unknown."""
