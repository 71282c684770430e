"""Keep the features whose means differ most between categories, by a one-way F test.

The scratchpad holds ``selected`` (ascending positions) and ``f`` (each feature's statistic).
"""

from numbers import Real
from typing import Any

import numpy as np
from scipy import special

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.steps.moments import best, selected


def f_statistic(inputs: Samples, targets: Array) -> tuple[Array, int, int]:
    """Return each feature's F, which is 0 for a constant one, and the degrees of freedom."""
    counts, n = targets.sum(axis=0), len(inputs)
    between_df, within_df = int(np.count_nonzero(counts)) - 1, n - int(np.count_nonzero(counts))
    if min(between_df, within_df) < 1:
        raise mvpa.InputError("anova needs two categories or more, and more samples than that.")
    sums, squares = inputs.sums(targets), inputs.sums(squared=True)
    of_mean = sums.sum(axis=0) ** 2 / n
    between = (1 / counts.clip(min=1)) @ np.square(sums, out=sums) - of_mean
    # Sums come by subtraction from those of all samples, so zero is zero only to their rounding.
    noise = 20 * np.finfo(inputs.dtype).eps * inputs.magnitude()
    spread = squares - of_mean
    within = np.maximum(spread - between, noise)
    f = np.divide(between, within, out=np.zeros_like(between), where=spread > noise)
    return f.clip(min=0) * (within_df / between_df), between_df, within_df


def train(
    inputs: Any, targets: Array, *, k: int | None = None, p: float | None = None
) -> dict[str, Any]:
    """Keep the best `k` features, or those with a p-value of at most `p` (by default 0.05).

    If none passes `p`, the best one is kept, so that the model has something to train on.
    """
    if k is not None and p is not None:
        raise mvpa.InputError("Give anova either k or p, not both.")
    if p is not None and not (isinstance(p, Real) and 0 < p <= 1):
        raise mvpa.InputError(f"anova's p must be above 0 and at most 1, not {p!r}.")
    f, between_df, within_df = f_statistic(Samples.of(inputs), targets)
    if k is None:
        # The tail is inverted directly, since 1 - p would lose a tiny p.
        share = special.betaincinv(within_df / 2, between_df / 2, 0.05 if p is None else p)
        k = max(1, int(np.count_nonzero(f * share * between_df >= (1 - share) * within_df)))
    return {"selected": best("anova", f, k), "f": f}


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer ``anova``."""
    return [
        mvpa.Step("anova", train, selected, targets="categories", selects=True, inner_products=True)
    ]
