"""Give each feature mean 0 and SD 1 (dividing by n − 1) in the training samples.

The scratchpad holds ``mean`` and ``sd``. A feature that is constant in training becomes 0.
"""

from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.steps.moments import spread


def train(inputs: Any, targets: None) -> dict[str, Any]:
    """Measure the features."""
    inputs = Samples.of(inputs)
    return {"mean": inputs.mean(), "sd": np.sqrt(spread(inputs) / max(len(inputs) - 1, 1))}


def _gains(sd: Array) -> Array:
    return np.asarray(np.divide(1, sd, out=np.zeros(len(sd)), where=sd > 0))


def apply(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the z-scores."""
    values = np.asarray(Samples.of(inputs))
    flat = values.reshape(len(values), -1)
    flat -= scratchpad["mean"].astype(flat.dtype)
    flat *= _gains(scratchpad["sd"]).astype(flat.dtype)
    return flat.reshape(values.shape)


def back(weights: Array, scratchpad: dict[str, Any]) -> Array:
    """Return weights on z-scores as weights on the features."""
    return np.asarray(weights * _gains(scratchpad["sd"])[:, None])


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer ``zscore``."""
    return [mvpa.Step("zscore", train, apply, reads_targets=False, back=back, inner_products=True)]
