"""Products and elimination for matrices so small that calling LAPACK would cost most of the time.

Matrices are float64 and symmetric, and only their upper triangles count. Work goes by tiles of 4
rows and 8 columns, so sizes are padded to multiples of 8 and pivots to multiples of 4.
"""

import numba
import numpy as np

from mvpa import Array
from mvpa_plugins.models._compiled import inner
from mvpa_plugins.models._lanes import full, load, spread, store


@numba.njit(inline="always")
def padded(size: int, multiple: int) -> int:
    """Round a size up."""
    return (size + multiple - 1) // multiple * multiple


@inner
def blank(n_rows: int, n_columns: int) -> Array:
    """Return zeros whose rows are an odd number of cache lines, so that a column stays cached."""
    return np.zeros((n_rows, padded(n_columns, 8) | 8))


@inner
def add_products(out: Array, size: int, rows: Array, chosen: Array, sign: float) -> None:
    """Add ``sign * rows[chosen].T @ rows[chosen]`` to the first `size` rows and columns."""
    width, step, factor = out.shape[1], rows.shape[1], full(out, sign)
    for first in range(0, len(chosen), 128):
        some = chosen[first : first + 128]
        for j in range(0, size, 8):
            for i in range(0, min(j + 8, size), 4):
                a = b = c = d = full(out, 0.0)
                for row in some:
                    at = row * step
                    across = load(rows, at + j)
                    a += spread(rows, at + i) * across
                    b += spread(rows, at + i + 1) * across
                    c += spread(rows, at + i + 2) * across
                    d += spread(rows, at + i + 3) * across
                at = i * width + j
                store(out, at, load(out, at) + factor * a)
                store(out, at + width, load(out, at + width) + factor * b)
                store(out, at + 2 * width, load(out, at + 2 * width) + factor * c)
                store(out, at + 3 * width, load(out, at + 3 * width) + factor * d)


@inner
def mirror(matrix: Array, first: int, size: int) -> None:
    """Copy the upper triangle of a block on the diagonal to its lower one."""
    block = matrix[first:, first:]
    for i in range(size):
        for j in range(i):
            block[i, j] = block[j, i]


@inner
def eliminate(
    matrix: Array, n_pivots: int, n_rows: int, first: int, size: int, identity: np.bool_
) -> float:
    """Turn [[A, B], [·, C]] into [[U, U⁻ᵀB], [·, C − BᵀA⁻¹B]], where A = UᵀU, in place.

    Of the last block, only the matrix's rows below `n_rows` and columns from `first` to `size` are
    formed. If B is the `identity`, its zeros are skipped. Returns the least share of a diagonal
    value that was left for its pivot: near or below 0, A is singular.
    """
    width, health = matrix.shape[1], 1.0
    small = np.zeros((4, 4))
    for i in range(0, n_rows, 4):
        start = (i if i < n_pivots else max(i, first)) // 8 * 8
        last = min(i, n_pivots) * width
        for j in range(start, min(size, n_pivots + i + 4) if identity else size, 8):
            at = i * width + j
            a, b = load(matrix, at), load(matrix, at + width)
            c, d = load(matrix, at + 2 * width), load(matrix, at + 3 * width)
            row = max(0, j - n_pivots) * width if identity else 0
            while row < last:
                across = load(matrix, row + j)
                a -= spread(matrix, row + i) * across
                b -= spread(matrix, row + i + 1) * across
                c -= spread(matrix, row + i + 2) * across
                d -= spread(matrix, row + i + 3) * across
                row += width
            if i < n_pivots:
                if j == start:
                    for r in range(4):
                        small[r, r] = matrix[i + r, i + r]
                    store(matrix, at, a)
                    store(matrix, at + width, b)
                    store(matrix, at + 2 * width, c)
                    store(matrix, at + 3 * width, d)
                    health = min(health, _factorise_tile(matrix, i, small))
                a = a * spread(small, 0)
                b = (b - spread(small, 1) * a) * spread(small, 5)
                c = (c - spread(small, 2) * a - spread(small, 6) * b) * spread(small, 10)
                d = d - spread(small, 3) * a - spread(small, 7) * b - spread(small, 11) * c
                d = d * spread(small, 15)
            store(matrix, at, a)
            store(matrix, at + width, b)
            store(matrix, at + 2 * width, c)
            store(matrix, at + 3 * width, d)
        if health <= 0:
            break
    return health


@numba.njit(inline="always", error_model="numpy")
def _factorise_tile(matrix: Array, i: int, small: Array) -> float:
    """Put the Cholesky factor of 4 × 4 values in `small`, with reciprocals on its diagonal."""
    health = 1.0
    for r in range(4):
        for c in range(r, 4):
            value = matrix[i + r, i + c]
            for k in range(r):
                value -= small[k, r] * small[k, c]
            if c > r:
                small[r, c] = value * small[r, r]
            else:
                health = min(health, value / small[r, r] if value > 0 else 0.0)
                small[r, r] = 1 / np.sqrt(value)
    return health
