"""Keep the features that correlate most strongly, in either direction, with any of the targets.

The scratchpad holds ``selected`` (ascending positions) and ``r`` (each feature's greatest |r|).
"""

from numbers import Real
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.steps.moments import best, selected, spread


def strongest_correlation(inputs: Samples, targets: Array) -> Array:
    """Return each feature's greatest |Pearson r| with a target; 0 where either is constant."""
    targets = targets.reshape(len(targets), -1)
    centred = targets - targets.mean(axis=0, dtype=np.float64)
    norms = np.where(np.ptp(targets, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    greatest, squares = np.abs(inputs.sums(centred / norms)).max(axis=0), spread(inputs)
    r = np.divide(greatest, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0)
    return np.asarray(r.clip(max=1))


def train(
    inputs: Any, targets: Array, *, k: int | None = None, r: float | None = None
) -> dict[str, Any]:
    """Keep the best `k` features, or those whose |r| is at least `r`; if none is, the best one."""
    if (k is None) == (r is None):
        raise mvpa.InputError('Give xcorr either k or r, as in mvpa.step("xcorr", k=500).')
    if r is not None and not (isinstance(r, Real) and 0 <= r <= 1):
        raise mvpa.InputError(f"xcorr's r must be from 0 to 1, not {r!r}.")
    strengths = strongest_correlation(Samples.of(inputs), targets)
    count = k if r is None else max(1, np.count_nonzero(strengths >= r))
    return {"selected": best("xcorr", strengths, count), "r": strengths}


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer ``xcorr``."""
    return [mvpa.Step("xcorr", train, selected, selects=True, inner_products=True)]
