"""Joining a running Ray cluster. None is ever started from here, so nothing reports usage statistics."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator

import psutil

from ....geometry.errors import UserError
from ....system.extras import require_extra

_ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+)):([0-9]{1,5})")
_CONNECT_SECONDS = 10
_STATISTICS = "RAY_USAGE_STATS_ENABLED"


@contextlib.contextmanager
def ray_session(address: str) -> Iterator[None]:
    """Connected to the cluster at `HOST:PORT`, or with `auto` to that of this computer.

    A connection that the calling program has made is used, and left open.
    """
    require_extra("ray", "`ray=`")
    if _STATISTICS in os.environ:
        yield from _join(address)
        return
    os.environ[_STATISTICS] = "0"
    try:
        yield from _join(address)
    finally:
        os.environ.pop(_STATISTICS, None)


def _join(address: str) -> Iterator[None]:
    import ray

    address = address.strip()
    if ray.is_initialized():
        if address not in ("auto", ray.get_runtime_context().gcs_address):
            raise UserError(f'this program is connected to Ray already; give "auto" in place of {address}')
        yield
        return
    address = _reachable(address)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise UserError(f"cannot join the Ray cluster at {address}: {cause}") from None
    finally:  # Ray installs a handler of its own.
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        ray.shutdown()


def _reachable(address: str) -> str:
    """Refuses at once what Ray would retry for minutes, or take as a wish for a new cluster."""
    source = "`ray=`"
    if address == "auto" and os.environ.get("RAY_ADDRESS"):
        source, address = "RAY_ADDRESS", os.environ["RAY_ADDRESS"]
    if address != "auto":
        parts = _ADDRESS.fullmatch(address)
        if parts is None or not 0 < int(parts[3]) < 1 << 16:
            raise UserError(
                f"{source} is {address!r}; give auto, or the HOST:PORT that `ray start --head` printed, "
                "and run this on a node of the cluster"
            )
        try:
            socket.create_connection((parts[1] or parts[2], int(parts[3])), _CONNECT_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"no Ray cluster answers at {address} ({getattr(error, 'strerror', None) or error}); "
                "check the address, or start one with `ray start --head`"
            ) from None
    if not any(process.info["name"] in ("raylet", "raylet.exe") for process in psutil.process_iter(["name"])):
        join = "--head" if address == "auto" else f"--address {address} --num-cpus 0"
        raise UserError(f"this computer is no node of a Ray cluster; first run `ray start {join}`")
    return address
