"""The script that Blender runs: it answers calls on the socket whose descriptor is the last argument."""

from __future__ import annotations

import importlib
import os
import pickle
import socket
import sys
import traceback
import types
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]


def find(target: str) -> Any:
    """What `module:function` names. Our own modules may leave out `primitivepose.`."""
    module, _, function = target.partition(":")
    if (ROOT / module.partition(".")[0] / "__init__.py").is_file():
        module = f"primitivepose.{module}"
    return getattr(importlib.import_module(module), function)


def main(descriptor: int) -> None:
    namespace = types.ModuleType("primitivepose")
    namespace.__path__ = [str(ROOT)]
    sys.modules["primitivepose"] = namespace
    import bpy

    encode, receive = find("generator.blender.wire:encode"), find("generator.blender.wire:receive")
    user_error = find("geometry.errors:UserError")
    bpy.ops.wm.read_factory_settings(use_empty=True)
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    channel.sendall(encode(("ok", tuple(bpy.app.version))))
    while True:
        try:
            request = receive(channel.recv_into)
        except (EOFError, ConnectionError):
            os._exit(0)
        try:
            target, arguments = pickle.loads(request)
            reply = encode(("ok", find(target)(*arguments)))
        except user_error as error:
            reply = encode(("refused", str(error)))
        except Exception:
            reply = encode(("failed", traceback.format_exc()))
        channel.sendall(reply)


if __name__ == "__main__":
    main(int(sys.argv[-1]))
