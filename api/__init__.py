"""Oriented 3D boxes round objects that a robot has never seen.

Lengths are metres, in the left camera's frame: x right, y down, z forward. The names in `__init__.pyi` are
loaded on first use, so importing this package loads no torch, OpenCV or Numba.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
