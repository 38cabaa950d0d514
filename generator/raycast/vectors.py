"""Vectors as tuples of float32, which kernels keep in registers."""

from __future__ import annotations

import numpy as np

from ...geometry.arrays import Array
from ...geometry.intersect import Real, choose
from .compiler import inlined

Vector = tuple[Real, Real, Real]
Matrix = tuple[Vector, Vector, Vector]

ZERO, HALF, ONE, TWO = np.array([0, 0.5, 1, 2], np.float32)


@inlined
def dot(a: Vector, b: Vector) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def scaled(a: Vector, factor: Real) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def along(a: Vector, t: Real, b: Vector) -> Vector:
    """a + t * b."""
    return a[0] + t * b[0], a[1] + t * b[1], a[2] + t * b[2]


@inlined
def mix(a: Vector, b: Vector, weight: Real) -> Vector:
    return along(a, weight, along(b, -ONE, a))


@inlined
def either(condition: Real, a: Vector, b: Vector) -> Vector:
    return choose(condition, a[0], b[0]), choose(condition, a[1], b[1]), choose(condition, a[2], b[2])


@inlined
def apply(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@inlined
def vector_at(table: Array, row: int, column: int) -> Vector:
    """Three numbers of a column, from `row` down."""
    return table[row, column], table[row + 1, column], table[row + 2, column]


@inlined
def matrix_at(table: Array, row: int, column: int) -> Matrix:
    return vector_at(table, row, column), vector_at(table, row + 3, column), vector_at(table, row + 6, column)
