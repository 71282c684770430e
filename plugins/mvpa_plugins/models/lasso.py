"""The lasso: for each output, minimise ‖y − Xw − b‖² / 2n + α‖w‖₁, as scikit-learn does.

X is n samples × features; categories are regressed on as 0 and 1. The scratchpad holds ``weights``
(features × outputs), ``intercept`` and ``alpha``.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.first_use import spares_compiling
from mvpa_plugins.models.lasso_leap import Leap

#: Each alpha of the path is this share of the one before.
STEP = 0.8
#: The path ends at this share of the largest alpha. Wide inputs are fitted exactly much sooner.
DEPTH_WIDE, DEPTH_TALL = 0.02, 0.001
MOST_ALPHAS = 60
#: An alpha that is neither given nor tuned is this share of the largest.
DEFAULT_SHARE = 0.05
#: More outputs than this are solved together, by the compiled kernel.
_MOST_LEAPING = 16


def _checked(alpha: Any) -> Array:
    alphas = np.asarray(alpha)
    if alphas.dtype.kind not in "iuf" or not (np.isfinite(alphas) & (alphas > 0)).all():
        raise mvpa.InputError(
            f"lasso's alpha must be a number above 0, not {alpha!r}. For least squares, use "
            "ridge with alpha=0."
        )
    return alphas.astype(np.float64)


def _flat(array: Array) -> Array:
    return array.reshape(len(array), -1)


def _design(inputs: Any, targets: Array, intercept: bool) -> Any:
    from mvpa_plugins.models._lasso_solver import Design

    return Design(Samples.of(inputs), _flat(targets), bool(intercept))


def _largest(design: Any) -> Array:
    """Return the alpha at which a first weight appears, for each output that can have one."""
    largest = np.concatenate(design.in_groups(lambda group: group.largest))
    return largest[largest > 1e-12 * largest.max()] if largest.any() else np.ones(1)


def _worth_leaping(n: int, p: int, n_outputs: int) -> bool:
    """Whether guessing signs is likely to beat the kernel, which adds one feature at a time."""
    if n >= 2 * p:
        return n_outputs <= _MOST_LEAPING
    if n_outputs == 1 and n * p > 2**21:
        return True
    from mvpa_plugins.models._lasso_kernel import descend

    return spares_compiling(descend, n_outputs * (0.004 + 2e-8 * n * p))


def train(
    inputs: Any, targets: Array, *, alpha: float | Array | None = None, intercept: bool = True
) -> dict[str, Any]:
    """Fit with one penalty, or with one for each output; the intercept is never penalised."""
    inputs, flat, intercept = Samples.of(inputs), _flat(targets), bool(intercept)
    design = cache(partial(_design, inputs, targets, intercept))
    (n, p), n_outputs = inputs.shape, flat.shape[1]
    alphas = _checked(DEFAULT_SHARE * _largest(design()).max() if alpha is None else alpha)
    if alphas.ndim and alphas.shape != (n_outputs,):
        raise mvpa.InputError(
            f"lasso has {alphas.size} alphas for {n_outputs} outputs. To choose among them, give "
            "alpha=mvpa.Tune(values)."
        )
    weights, each = np.zeros((p, n_outputs)), np.broadcast_to(alphas, n_outputs)
    mean = flat.mean(axis=0, dtype=np.float64) * intercept

    def leaps() -> bool:
        leap = Leap(inputs, intercept)
        for output, own in enumerate(each):
            if (found := leap.weights(flat[:, output] - mean[output], own)) is None:
                return False
            weights[:, output] = found
        return True

    def descend(group: Any) -> None:
        group.solve(each[group.part])
        features, outputs, values = group.weights()
        weights[features, group.part.start + outputs] = values

    if not (_worth_leaping(n, p, n_outputs) and leaps()):
        weights[:] = 0
        design().in_groups(descend)
    return {
        "weights": weights,
        "intercept": mean - inputs.mean_product(weights) if intercept else mean,
        "alpha": alphas if alphas.ndim else float(alphas),
        "shape": targets.shape[1:],
    }


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the predictions."""
    used = np.flatnonzero(scratchpad["weights"].any(axis=1))
    acts = Samples.of(inputs).columns(used) @ scratchpad["weights"][used] + scratchpad["intercept"]
    return np.asarray(acts.reshape(len(inputs), *scratchpad["shape"]))


def alphas(inputs: Any, targets: Array, *, intercept: bool = True) -> list[float]:
    """Return penalties from the least that leaves every weight at zero, downwards."""
    design = _design(inputs, targets, intercept)
    largest = _largest(design)
    depth = DEPTH_WIDE if len(design.rows) >= len(inputs) else DEPTH_TALL
    steps = np.log(depth * np.median(largest) / largest.max()) / np.log(STEP)
    return [float(largest.max() * STEP**i) for i in range(min(int(steps) + 1, MOST_ALPHAS))]


def walk(
    inputs: Any,
    targets: Array,
    test_inputs: Any,
    values: Sequence[float],
    *,
    intercept: bool = True,
) -> Iterator[Array]:
    """Yield the acts for each penalty; each solution starts from the next larger penalty's."""
    from scipy.sparse import csr_array

    design, path = _design(inputs, targets, intercept), _checked(values)
    if path.ndim != 1:
        raise mvpa.InputError("Each alpha that lasso tunes among must be one number.")
    held = np.ascontiguousarray((_flat(np.asarray(test_inputs)) - design.input_mean).T)
    acts = np.empty((len(path), len(test_inputs), design.targets.shape[1]))

    def follow(group: Any) -> None:
        for position in np.argsort(-path):
            group.solve(path[position])
            features, _, weights = group.weights()
            starts = np.r_[0, np.cumsum(group.sizes)]
            matrix = csr_array((weights, features, starts), (len(group.sizes), len(held)))
            acts[position, :, group.part] = (matrix @ held).T + design.target_mean[group.part]

    design.in_groups(follow)
    yield from acts.reshape(len(path), len(test_inputs), *targets.shape[1:])


def _working_bytes(n_samples: int, n_features: int) -> int:
    return 4 * n_samples * n_features * (n_features > n_samples)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``lasso``."""
    path = mvpa.Path("alpha", alphas, walk, per_output=True, automatic=True)
    return [
        mvpa.Model(
            "lasso", train, test, inner_products=True, path=path, working_bytes=_working_bytes
        )
    ]
