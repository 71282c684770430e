"""The inner scores of the values that tuning tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from mvpa.plugin.contracts import Perfmet
from mvpa.subject.errors import warn
from mvpa.subject.objects import Array
from mvpa.validation.scoring import merit


@dataclass(frozen=True, eq=False)
class Curve:
    """The values tried for a setting, and the best inner score that each reached."""

    values: Sequence[Any]
    scores: Array


type Curves = Mapping[str, Curve]


def profile(perfmet: Perfmet, surface: Array, axis: int) -> Array:
    """Return the best score of each value along one axis of the candidates."""
    rows = np.moveaxis(surface, axis, 0).reshape(surface.shape[axis], -1)
    return np.asarray(rows[np.arange(len(rows)), merit(perfmet, rows).argmax(axis=1)])


def edge_warnings(folds: Sequence[tuple[Mapping[str, Any], Curves]]) -> list[str]:
    """Warn of each numeric setting that was chosen at an end of its grid."""
    edges: dict[str, list[Any]] = {}
    for tuned, curves in folds:
        for name, curve in curves.items():
            if len(curve.values) > 2 and all(isinstance(v, Real) for v in curve.values):
                ends = min(curve.values), max(curve.values)
                # Outputs without signal, such as most voxels, rightly take the simplest model.
                simplest = curve.values[0] if np.ndim(tuned[name]) else None
                hit = [e for e in ends if e != simplest and np.mean(tuned[name] == e) > 0.5]
                # Where all values score alike, the first wins and a wider grid would not help.
                edges.setdefault(name, []).extend(f"{e:.4g}" for e in hit if np.ptp(curve.scores))
    return [
        warn(
            f"{name} was tuned to the edge of its grid ({', '.join(list(dict.fromkeys(hit))[:4])}) "
            f"in {len(hit)} of {len(folds)} folds. A wider grid may do better."
        )
        for name, hit in edges.items()
        if hit
    ]
