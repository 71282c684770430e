"""Keep the voxels whose spheres decode best, as cross-validated within the training runs.

The scratchpad holds ``selected`` (ascending positions) and ``scores`` (each voxel's sphere's).
"""

from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples


def train(
    inputs: Array,
    targets: Array,
    context: mvpa.Context,
    *,
    radius: float,
    k: int,
    model: Any = None,
    perfmet: Any = None,
    folds: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Keep the `k` best centres of a searchlight on the training samples.

    `model` is by default ``"gnb"`` for categories, and a tuned ``"ridge"``
    otherwise. `folds` names a selector; by default, folds are made as in `cross_validate`.
    """
    mvpa.check_count("searchlight's k", k, 1)
    if context.mask is None:
        raise mvpa.InputError(
            "The searchlight step needs features that are voxels. Give the pattern a mask, and "
            "put the step before any that mixes features."
        )
    regressors = mvpa.Regressors(targets)
    subj = mvpa.Subject(
        patterns={"pattern": mvpa.Pattern(inputs, context.mask)},
        regressors={"targets": regressors},
        selectors={name: mvpa.Selector(values) for name, values in context.selectors.items()},
    )
    if model is None and regressors.categorical:
        model = "gnb"
    maps = mvpa.searchlight(
        subj, model, radius=radius, perfmet=perfmet, folds=folds, seed=seed, n_jobs=1
    )
    merits = np.nan_to_num(maps.scores * (1 if maps.greater_is_better else -1), nan=-np.inf)
    # Accuracies often tie, and voxel order would then favour one side of the brain.
    order = np.lexsort((np.random.default_rng(seed).random(len(merits)), -merits))
    return {"selected": np.sort(order[:k]), "scores": maps.scores}


def apply(inputs: Any, scratchpad: dict[str, Any], context: mvpa.Context) -> Array:
    """Return the selected voxels."""
    return Samples.of(inputs).columns(scratchpad["selected"])


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer ``searchlight``."""
    return [mvpa.Step("searchlight", train, apply, selects=True, needs_context=True)]
