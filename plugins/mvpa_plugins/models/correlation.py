"""Guess the class whose mean pattern, or whose nearest sample, correlates best with the test."""

from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples


def _unit(rows: Array) -> Array:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300))


def train(inputs: Any, targets: Array, *, match: str = "mean") -> dict[str, Any]:
    """Keep the class means, or with ``match="nearest"`` all the samples."""
    mvpa.check_option("match", match, ["mean", "nearest"])
    inputs, counts = Samples.of(inputs), targets.sum(axis=0)
    if match == "nearest":
        return {"templates": np.asarray(inputs), "members": targets > 0}
    means = inputs.sums(targets, precise=True) / np.maximum(counts, 1)[:, None] + inputs.origin
    return {"templates": means, "members": np.diag(counts > 0)}


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return each class's best correlation."""
    r = _unit(np.asarray(inputs, float)) @ _unit(np.asarray(scratchpad["templates"], float)).T
    return np.stack([r[:, own].max(axis=1, initial=-1) for own in scratchpad["members"].T], axis=1)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``correlation``."""
    return [mvpa.Model("correlation", train, test, targets="categories", inner_products=True)]
