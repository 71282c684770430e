"""The mean of −log(the probability given to the true class), in nats, over all folds' samples.

Acts must be probabilities or logits. A model declares which; otherwise the setting ``acts_are``
must say, since shares of a vote look like probabilities too. Chance is the entropy of the tested
classes.
"""

from typing import Any

import numpy as np
from scipy import special

import mvpa
from mvpa import Array


def surprise(acts: Array, targets: Array, *, acts_are: str = "probabilities") -> Array:
    """Return the summed cross-entropy and the number of samples: problems × 2."""
    mvpa.check_option("acts_are", acts_are, ["scores", "probabilities", "logits"])
    acts, truth = acts.astype(np.float64), targets.argmax(axis=2)[..., None]
    if acts_are == "logits":
        logs = np.take_along_axis(special.log_softmax(acts, axis=2), truth, axis=2)
    elif acts_are != "scores" and acts.min() >= 0 and np.abs(acts.sum(axis=2) - 1).max() < 1e-5:
        # As in scikit-learn, a probability that has rounded to 0 counts as the least step from 1.
        logs = np.log(np.take_along_axis(acts, truth, axis=2).clip(min=np.finfo(float).eps))
    else:
        raise mvpa.InputError(
            "cross_entropy needs probabilities, but these acts are scores or votes. "
            'Use a model that gives them, such as "logreg" or "lda", or the perfmet "auc". If '
            'your own model gives them, declare acts_are="probabilities" or "logits".'
        )
    return np.column_stack([-logs.sum(axis=(1, 2)), np.full(len(acts), acts.shape[1])])


def _mean(sums: Array) -> dict[str, Array]:
    return {"perf": sums[:, 0] / sums[:, 1]}


def _entropy(targets: Array, **settings: Any) -> float:
    return float(special.entr(targets.mean(axis=0, dtype=np.float64)).sum())


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``cross_entropy``."""
    tally = mvpa.Tally(surprise, _mean)
    facts: dict[str, Any] = {"greater_is_better": False, "chance": _entropy, "pooled": True}
    return [mvpa.Perfmet("cross_entropy", tally.score, targets="categories", tally=tally, **facts)]
