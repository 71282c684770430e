"""Pearson correlations between acts and targets, in each fold and then averaged over folds.

``xcorr`` is the mean over outputs of each one's r with its own target. ``onoff`` takes from that
the mean r with the other targets. A target that is constant in a fold is left out, and acts that
are constant correlate at 0. Pooling the folds would make chance negative.
"""

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.perfmets.known import summary


def _unit(values: Array) -> tuple[Array, Array]:
    """Centre and scale problems × samples × outputs; also return which outputs vary."""
    values = values.reshape(*values.shape[:2], -1)
    values = np.subtract(values, values[:, :1], dtype=np.float64)
    values -= values.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.einsum("bso,bso->bo", values, values))
    values /= np.where(norms > 0, norms, np.inf)[:, None]
    return values, norms > 0


def correlations(acts: Array, targets: Array) -> Array:
    """Return each output's r with its target and mean r with the rest: problems × 2 × outputs."""
    # A scramble may leave a class untrained, and its acts infinite throughout.
    acts = (
        acts
        if np.isfinite(acts).all()
        else np.where(np.isfinite(acts).all(1, keepdims=True), acts, 0)
    )
    (acts, _), (targets, varies) = _unit(acts), _unit(targets)
    own = np.einsum("bso,bso->bo", acts, targets)
    others = varies.sum(axis=1, keepdims=True) - 1
    off = np.einsum("bso,bs->bo", acts, targets.sum(axis=2)) - own
    off /= np.where(others > 0, others, np.nan)
    return np.where(varies[:, None], np.stack([own, off], axis=1), np.nan)


def _of_several(acts: Array, targets: Array) -> Array:
    if targets[0, 0].size < 2:
        raise mvpa.InputError('onoff compares two targets or more. For one, use "xcorr".')
    return correlations(acts, targets)


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``xcorr`` and ``onoff``."""
    tallies = {
        "xcorr": mvpa.Tally(correlations, lambda r: summary(r[:, 0])),
        "onoff": mvpa.Tally(_of_several, lambda r: summary(r[:, 0] - r[:, 1])),
    }
    return [mvpa.Perfmet(name, t.score, chance=0.0, tally=t) for name, t in tallies.items()]
