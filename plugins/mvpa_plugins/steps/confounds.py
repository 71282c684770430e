"""Remove from each feature what confounds predict, with slopes learnt on the training samples.

Regressing confounds out of all samples at once makes training and test samples depend on each
other, and drives scores below chance (Snoek et al., 2019). The scratchpad holds ``names``,
``mean`` (the confounds') and ``slopes`` (confounds × features).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples


def _chosen(held: list[str], names: str | Sequence[str] | None) -> list[str]:
    if not held:
        raise mvpa.InputError(
            "The step 'confounds' needs a subject that has some: "
            'subj.add("motion", mvpa.Regressors(values, kind="confounds")).'
        )
    if names is None:
        return held
    wanted = [names] if isinstance(names, str) else list(names)
    aliases = {name: {name, *name.split(".", 1)} for name in held}
    for name in wanted or [""]:
        mvpa.check_option("confound", name, sorted(set().union(*aliases.values())))
    return [name for name in held if aliases[name].intersection(wanted)]


def _table(context: mvpa.Context, names: Sequence[str]) -> Array:
    for name in names:
        if name not in context.confounds:
            raise mvpa.InputError(
                f"Training removed the confound {name!r}, which these samples lack. Give a "
                "subject that has it."
            )
    columns = [context.confounds[name] for name in names]
    return np.hstack([column.reshape(len(column), -1) for column in columns], dtype=np.float64)


def train(
    inputs: Any, targets: None, context: mvpa.Context, *, names: str | Sequence[str] | None = None
) -> dict[str, Any]:
    """Fit the confounds that `names` picks, as whole regressors or by column; by default all."""
    inputs, chosen = Samples.of(inputs), _chosen(list(context.confounds), names)
    table = _table(context, chosen)
    mean = table.mean(axis=0)
    norms = np.where(np.ptp(table, axis=0) > 0, np.linalg.norm(table - mean, axis=0), np.inf)
    scaled = (table - mean) / norms
    if np.linalg.matrix_rank(scaled, rtol=1e-6) >= len(table) - 1:
        raise mvpa.InputError(
            f"{table.shape[1]} confounds would explain all of {len(table)} training samples. "
            "Pick fewer with names=."
        )
    inverse = np.linalg.pinv(scaled, rtol=1e-6) / norms[:, None]
    return {"names": tuple(chosen), "mean": mean, "slopes": inputs.sums(inverse.T, precise=True)}


def apply(inputs: Any, scratchpad: dict[str, Any], context: mvpa.Context) -> Array:
    """Return the residuals, about the features' own means."""
    values = np.asarray(Samples.of(inputs))
    table = _table(context, scratchpad["names"]) - scratchpad["mean"]
    fitted = table.astype(values.dtype) @ scratchpad["slopes"].astype(values.dtype)
    values -= fitted.reshape(values.shape)
    return values


def back(weights: Array, scratchpad: dict[str, Any]) -> Array:
    """Return the weights, which mean the same before and after."""
    return weights


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer ``confounds``."""
    facts: dict[str, Any] = {"reads_targets": False, "inner_products": True, "needs_context": True}
    return [mvpa.Step("confounds", train, apply, back=back, **facts)]
