"""Project onto the principal components of the training samples.

The scratchpad holds ``components`` (features × components), ``offset`` (the training mean's
projection) and ``variances`` (each component's, dividing by n − 1). With more features than
samples all of it comes from the Gram matrix that the folds share.
"""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins import lapack

#: Decompositions are kept for the next setting or scramble, up to about this many values.
_REMEMBERED = 2**23


def _leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return at least the `count` greatest eigenvalues, rising, and their vectors."""
    n = len(matrix)
    if 8 * count <= n > 100:
        values, vectors, zero = np.empty(n), np.empty((n, count), order="F"), np.zeros(1)
        found, support = np.zeros(1, np.intc), np.empty(2 * n, np.intc)
        wanted = zero, zero, n - count + 1, n, zero, found
        room = np.empty(70 * n), 70 * n, np.empty(10 * n, np.intc), 10 * n
        own = np.array(matrix.T, np.float64, order="F")
        arguments = n, own, n, *wanted, values, vectors, n, support, *room
        if not lapack.call("syevr", own.dtype, b"V", b"I", b"L", *arguments) and found[0] == count:
            return values[:count], vectors
    return np.linalg.eigh(matrix)


def _decompose(inputs: Samples, precise: bool, count: int) -> tuple[Array, Array]:
    """Return eigenvalues, greatest first, and vectors of the smaller product matrix."""
    product = inputs.gram if len(inputs) <= inputs.shape[1] else inputs.scatter
    values, vectors = _leading(product(precise=precise), count)
    values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(len(values))])


def _spectrum(inputs: Samples, precise: bool, components: Any) -> tuple[Array, Array]:
    source, count = inputs.source, min(inputs.shape)
    if isinstance(components, Integral) and 0 < 8 * int(components) <= count:
        # Nearby settings share a decomposition.
        count = max(int(components), min(32, count // 8))
    if not inputs.is_fold:
        return _decompose(inputs, precise, count)

    def of_rows(rows: bytes, precise: bool, count: int) -> tuple[Array, Array]:
        return _decompose(Samples(source, np.frombuffer(rows, np.intp)), precise, count)

    most = max(1, min(_REMEMBERED // min(Samples(source).shape) ** 2, 1024))
    cached = source.memo.get("pca", lambda: lru_cache(most)(of_rows))
    return cached(inputs.index.astype(np.intp).tobytes(), precise, count)


def _count(values: Array, components: Any) -> int:
    if components is None:
        return len(values)
    if (
        isinstance(components, Integral)
        and not isinstance(components, bool)
        and int(components) > 0
    ):
        return min(int(components), len(values))
    if isinstance(components, Real) and 0 < float(components) < 1:
        return int(np.searchsorted(np.cumsum(values), float(components) * values.sum())) + 1
    raise mvpa.InputError(
        "pca's components must be a whole number, or a share of the variance between 0 and 1, "
        f"not {components!r}."
    )


def train(
    inputs: Any, targets: None, *, components: float | None = None, whiten: bool = False
) -> dict[str, Any]:
    """Keep a number of `components`, or enough for a share of the variance; by default all.

    Components without variance are never kept. `whiten` scales each to a variance of 1.
    """
    inputs = Samples.of(inputs)
    n, wide = len(inputs), len(inputs) <= inputs.shape[1]
    precise = inputs.is_precise(wide)
    values, vectors = _spectrum(inputs, precise, components)
    if not precise and values[min(_count(values, components), n - 1) - 1] < 1e-3 * values[0]:
        precise = True
        values, vectors = _spectrum(inputs, precise, components)
    count = min(_count(values, components), int(np.count_nonzero(values > 1e-12 * values[0])))
    if not count:
        raise mvpa.InputError("pca has no components, since the training samples are all alike.")
    values, axes = values[:count], vectors[:, :count]
    variances = values / (n - 1)
    axes = axes / np.sqrt(variances) if whiten else axes.copy()
    if wide:
        axes = inputs.combine((axes - axes.mean(axis=0)) / np.sqrt(values), precise=precise)
    return {"components": axes, "offset": inputs.mean_product(axes), "variances": variances}


def apply(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the samples' scores on the components."""
    return np.asarray(Samples.of(inputs) @ scratchpad["components"] - scratchpad["offset"])


def back(weights: Array, scratchpad: dict[str, Any]) -> Array:
    """Return weights on the components as weights on the features."""
    return np.asarray(np.asarray(scratchpad["components"]) @ weights)


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer ``pca``."""
    return [mvpa.Step("pca", train, apply, reads_targets=False, back=back, inner_products=True)]
