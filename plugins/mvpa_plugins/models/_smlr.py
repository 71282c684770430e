"""Coordinate descent on a quadratic model of the softmax loss, with an L1 penalty."""

from mvpa import Array
from mvpa_plugins.models._compiled import compiled


@compiled
def descend(
    design: Array,
    probabilities: Array,
    costs: Array,
    classes: Array,
    features: Array,
    terms: Array,
    weights: Array,
    change: Array,
    mean: Array,
) -> float:
    """Sweep once over some `weights`, and return the worst breach of optimality.

    Weight i joins ``design[features[i]]`` to ``classes[i]``. The rows of `terms` are each weight's
    gradient where the model was made, its curvature, its penalty and the scale of its breach.
    `change` (classes × samples) follows the logits, and `mean` its mean under `probabilities`.
    """
    worst = 0.0
    for i in range(len(weights)):
        c, f, old = classes[i], features[i], weights[i]
        slope, curvature, penalty = terms[0, i], terms[1, i], terms[2, i]
        for t in range(len(mean)):
            slope += design[f, t] * costs[t] * probabilities[c, t] * (change[c, t] - mean[t])
        pull = old * curvature - slope
        new = (max(pull - penalty, 0.0) + min(pull + penalty, 0.0)) / curvature
        if new != old:
            weights[i], move = new, new - old
            worst = max(worst, abs(move) * curvature / terms[3, i])
            for t in range(len(mean)):
                change[c, t] += move * design[f, t]
                mean[t] += move * design[f, t] * probabilities[c, t]
    return worst
