"""Matching and metrics: `evaluate` scores one method, and `compare` several."""

from .results import Evaluation
from .run import compare, evaluate
from .settings import Settings

__all__ = ["Evaluation", "Settings", "compare", "evaluate"]
