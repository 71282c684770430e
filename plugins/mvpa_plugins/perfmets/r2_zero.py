"""``r2_zero``: 1 − Σ(y − ŷ)² / Σy², over all folds together and averaged over the outputs.

It credits a model for the mean response too, so even a constant scores far above 0, and there is
no chance level. Compare it with the model ``flat``. An output that is always 0 scores NaN.
"""

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.perfmets.error import sum_squares
from mvpa_plugins.perfmets.known import summary


def _r2_zero(sums: Array) -> dict[str, Array]:
    errors, power = sums[:, 1], sums[:, 3]
    return summary(1 - errors / np.where(power > 0, power, np.nan))


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``r2_zero``."""
    tally = mvpa.Tally(sum_squares, _r2_zero)
    return [mvpa.Perfmet("r2_zero", tally.score, targets="continuous", pooled=True, tally=tally)]
