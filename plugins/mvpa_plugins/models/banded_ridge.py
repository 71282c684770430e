"""Banded ridge: minimise ‖Y − Σ XₛWₛ − b‖² + Σ αₛ‖Wₛ‖², with a penalty for each feature space.

The spaces lie side by side in the inputs, and `spaces` gives their sizes. Scaling each by
√(α / αₛ) leaves plain ridge with the one penalty α, so all penalties in the same ratios share a
decomposition (Nunez-Elizalde, Huth and Gallant, 2019).

The scratchpad holds ``weights`` (features × outputs) and ``intercept``.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models import ridge
from mvpa_plugins.models.ridge_system import RidgeSystem

#: For their power, the spaces' penalties differ by at most this many decades.
_DECADES = 5


def _sizes(spaces: Any, n_features: int) -> Array:
    sizes = np.asarray(list(spaces.values()) if isinstance(spaces, Mapping) else spaces)
    whole = sizes.ndim == 1 and sizes.dtype.kind in "iu" and (sizes > 0).all()
    if not whole or sizes.sum() != n_features:
        raise mvpa.InputError(
            f"banded_ridge's spaces must be the number of features in each, {n_features} in all, "
            f"not {spaces!r}. mvpa.encoding.banded works them out from named regressors."
        )
    return sizes


def _checked(alpha: Any, n_spaces: int) -> Array:
    """Return penalties, with a last axis of spaces."""
    alphas = np.asarray(alpha)
    alphas = alphas[..., None] if n_spaces == 1 and alphas.shape[-1:] != (1,) else alphas
    usable = alphas.dtype.kind in "iuf" and (np.isfinite(alphas) & (alphas > 0)).all()
    if not usable or alphas.ndim > 2 or alphas.shape[-1:] not in ((), (n_spaces,)):
        raise mvpa.InputError(
            f"banded_ridge's alpha must be a number above 0 for each of {n_spaces} spaces, "
            f"not {alpha!r}."
        )
    return np.asarray(alphas * np.ones(n_spaces))


def _ratios(alphas: Array) -> tuple[Array, Array]:
    """Return each row's least penalty, and a number that rows in the same ratios share."""
    least = alphas.min(axis=1)
    logs = np.log(alphas / least[:, None]).round(10)
    return least, np.unique(logs, axis=0, return_inverse=True)[1].ravel()


def _scales(alphas: Array, sizes: Array) -> Array:
    return np.repeat(np.sqrt(alphas.min() / alphas), sizes)


def _flat(inputs: Array) -> Array:
    return np.asarray(inputs, dtype=np.float64).reshape(len(inputs), -1)


class _Grams:
    """The Gram matrix of each space of wide inputs, which every ratio of penalties only weighs."""

    def __init__(self, inputs: Array, sizes: Array, test_inputs: Array | None = None) -> None:
        self.inputs, self.mean = Samples.of(inputs), inputs.mean(axis=0)
        edges = np.cumsum(sizes)[:-1]
        self.spaces = np.split(inputs - self.mean, edges, axis=1)
        self.own = np.array([space @ space.T for space in self.spaces])
        if test_inputs is not None:
            tested = np.split(test_inputs - self.mean, edges, axis=1)
            self.across = np.array([a @ b.T for a, b in zip(tested, self.spaces, strict=True)])

    def system(self, alphas: Array) -> RidgeSystem:
        return RidgeSystem(self.inputs, matrix=np.tensordot(alphas.min() / alphas, self.own, 1))

    def hats(self, alphas: Array, least: Array) -> mvpa.Spectrum:
        gains, vectors = self.system(alphas).decompose(least)
        left = np.tensordot(alphas.min() / alphas, self.across, 1) @ vectors
        return mvpa.Spectrum(left, gains, vectors.T, centred=True, penalised=True)

    def fit(self, targets: Array, alphas: Array, dtype: Any) -> tuple[Array, Array]:
        """Return the weights and intercept, given outputs × spaces of penalties."""
        (least, groups), mean = _ratios(alphas), targets.mean(axis=0, dtype=np.float64)
        duals = np.empty(targets.shape, dtype)
        for group in np.unique(groups):
            outputs = np.flatnonzero(groups == group)
            distinct, picks = np.unique(least[outputs], return_inverse=True)
            gains, vectors = self.system(alphas[outputs[0]]).decompose(distinct)
            for part in np.array_split(np.arange(len(outputs)), 1 + duals.size // ridge.BATCH):
                own = outputs[part]
                turned = gains.T[:, picks[part]] * (vectors.T @ (targets[:, own] - mean[own]))
                duals[:, own] = vectors @ turned
        weights, start = np.empty((len(self.mean), len(least)), dtype), 0
        for space, penalties in zip(self.spaces, alphas.T, strict=True):
            rows = weights[start : (start := start + space.shape[1])]
            np.matmul(space.T.astype(dtype, copy=False), duals, out=rows)
            rows *= least / penalties
        return weights, mean - self.inputs.mean_product(weights)


def _is_wide(inputs: Array, sizes: Array) -> bool:
    """Whether the spaces' Gram matrices take no more room than a few copies of the inputs."""
    return bool(inputs.shape[1] >= len(inputs) * max(1, len(sizes) / 4))


def train(
    inputs: Array,
    targets: Array,
    *,
    spaces: Sequence[int] | Mapping[str, int],
    alpha: Any = 1.0,
    ratios: int | None = None,
) -> dict[str, Any]:
    """Fit with a penalty for each space, or with outputs × spaces of them.

    `ratios` is how many ratios between the spaces' penalties tuning tries, if it is given none.
    """
    inputs, shape, targets = _flat(inputs), targets.shape[1:], targets.reshape(len(targets), -1)
    sizes = _sizes(spaces, inputs.shape[1])
    alphas = np.atleast_2d(_checked(alpha, len(sizes)))
    if len(alphas) not in (1, targets.shape[1]):
        raise mvpa.InputError(
            f"banded_ridge has {len(alphas)} rows of penalties for {targets.shape[1]} outputs. "
            "To choose among them, give alpha=mvpa.Tune(rows)."
        )
    least, groups = _ratios(alphas)
    dtype = targets.dtype if targets.size > ridge.BATCH else np.float64
    if _is_wide(inputs, sizes):
        each = np.broadcast_to(alphas, (targets.shape[1], len(sizes)))
        weights, intercept = _Grams(inputs, sizes).fit(targets, each, dtype)
        return {"weights": weights, "intercept": intercept, "shape": shape}
    weights = np.empty((inputs.shape[1], targets.shape[1]), dtype)
    intercept = np.empty(targets.shape[1])
    for group in np.unique(groups):
        own = groups == group
        scales, outputs = _scales(alphas[own][0], sizes), slice(None) if own.all() else own
        penalty = least[0] if len(least) == 1 else least[own]
        learnt = ridge.train(inputs * scales, targets[:, outputs], alpha=penalty)
        learnt["weights"] *= scales[:, None]
        weights[:, outputs], intercept[outputs] = learnt["weights"], learnt["intercept"]
    return {"weights": weights, "intercept": intercept, "shape": shape}


def _spread(n_points: int, n_spaces: int) -> Array:
    """Return decades of penalty for each space: equal, each space alone, then spread evenly."""
    # Multiples of the powers of this root (Roberts, 2018) fill a cube of any dimension evenly.
    root = 2.0
    for _ in range(50):
        root = (1 + root) ** (1 / n_spaces)
    steps = root ** -np.arange(1.0, n_spaces)
    cube = (0.5 + np.arange(1, n_points + 1)[:, None] * steps) % 1
    even = np.column_stack([np.zeros(n_points), (_DECADES + 1) * (cube - 0.5)])
    even -= even.min(axis=1, keepdims=True)
    alone = _DECADES * (1 - np.eye(n_spaces))
    return np.vstack([np.zeros(n_spaces), alone, even.clip(max=_DECADES)])[:n_points]


def penalties(
    inputs: Array, targets: Array, *, spaces: Any, ratios: int | None = None
) -> list[tuple[float, ...]]:
    """Return penalties in proportion to each space's power, so that its units do not matter."""
    inputs = _flat(inputs)
    sizes = _sizes(spaces, inputs.shape[1])
    if ratios is not None and not (isinstance(ratios, int | np.integer) and ratios >= 1):
        raise mvpa.InputError(f"banded_ridge's ratios must be a count, not {ratios!r}.")
    n_ratios = 1 if len(sizes) == 1 else ratios or 12 * (len(sizes) - 1)
    power = len(inputs) * np.add.reduceat(inputs.var(axis=0), np.cumsum(sizes) - sizes)
    scales = np.where(power > 0, power, 1.0) / np.minimum(sizes, len(inputs))
    strengths = 10 ** np.arange(4, -3.5, -0.5)
    return [
        tuple((strength * scales * 10**decades).tolist())
        for decades in _spread(n_ratios, len(sizes))
        for strength in strengths
    ]


def spectra(
    inputs: Array,
    test_inputs: Array,
    n_outputs: int,
    values: Sequence[Any],
    *,
    spaces: Any,
    ratios: int | None = None,
) -> Iterator[mvpa.Spectrum]:
    """Yield the hat matrices of each stretch of penalties that are in the same ratios."""
    inputs, test_inputs = _flat(inputs), _flat(test_inputs)
    sizes = _sizes(spaces, inputs.shape[1])
    if np.ndim(values[0]) > 1:
        return
    if len(values) > 1 and {np.size(value) for value in values} != {len(sizes)}:
        raise mvpa.InputError(
            f"Each value that banded_ridge tries needs a penalty for each of {len(sizes)} spaces, "
            'as in mvpa.Tune([(1, 10), (10, 1)]). For one penalty in all, use "ridge".'
        )
    alphas = _checked(values if len(values) > 1 else values[0], len(sizes))
    alphas = alphas.reshape(-1, len(sizes))
    least, groups = _ratios(alphas)
    grams = _Grams(inputs, sizes, test_inputs) if _is_wide(inputs, sizes) else None
    for stretch in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
        if grams:
            yield grams.hats(alphas[stretch[0]], least[stretch])
            continue
        scales = _scales(alphas[stretch[0]], sizes)
        system = RidgeSystem(Samples.of(inputs * scales))
        hats = system.hats(Samples.of(test_inputs * scales), least[stretch])
        yield replace(hats, right=hats.right * scales) if hats.primal else hats


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``banded_ridge``."""
    path = mvpa.Path("alpha", penalties, per_output=True, automatic=True, spectra=spectra)
    return [mvpa.Model("banded_ridge", train, ridge.test, path=path)]
