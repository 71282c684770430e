"""The logistic loss, and the acts of the models that minimise it.

Arrays here are classes × samples, so that sums over a few classes run along whole rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpa import Array
from mvpa_plugins.models.classifier import class_weights, softmax
from mvpa_plugins.models.ridge_system import linear_acts


@dataclass(frozen=True, eq=False)
class Loss:
    """The negative log-likelihood of the classes that are present in training.

    Attributes
    ----------
    wanted : array, present classes × samples
    costs : array
        What each sample counts for.
    present : bool array, one for each class
    each : bool
        Each class has a sigmoid of its own against the rest, instead of a share in one softmax.
    """

    wanted: Array
    costs: Array
    present: Array
    each: bool = False

    @classmethod
    def of(cls, targets: Array, class_weight: str | None, each: bool = False) -> "Loss":
        """Make the loss of one-hot targets, samples × classes."""
        counts = targets.sum(axis=0, dtype=np.float64)
        wanted = np.ascontiguousarray(targets.T[counts > 0], dtype=np.float64)
        costs = targets @ class_weights(counts, class_weight)
        return cls(wanted, costs, counts > 0, each and len(wanted) > 1)

    def __call__(self, logits: Array) -> tuple[float, Array, Array]:
        """Return the loss, its gradient and the probabilities."""
        if self.each:
            wrong = logits * (1 - 2 * self.wanted)
            losses = np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
            errors = np.exp(wrong - losses) * (1 - 2 * self.wanted)
            return float(losses.sum(axis=0) @ self.costs), errors * self.costs, errors + self.wanted
        shifted = logits - logits.max(axis=0)
        odds = np.exp(shifted)
        total = odds.sum(axis=0)
        odds /= total
        # The true class's error is taken from the others', whose digits a near 1 would lose.
        errors = odds * (1 - self.wanted)
        missed = errors.sum(axis=0)
        errors -= self.wanted * missed
        losses = np.where(
            missed < 1e-8, missed, np.log(total) - np.einsum("ij,ij->j", shifted, self.wanted)
        )
        return float(losses @ self.costs), errors * self.costs, odds

    def curve(self, probabilities: Array, dtype: Any) -> Callable[[Array], Array]:
        """Return the Hessian's product with a change of the logits, which it overwrites."""
        bends = self.costs * probabilities * (1 - probabilities if self.each else 1)
        bends, shares = bends.astype(dtype), probabilities.astype(dtype)

        def product(change: Array) -> Array:
            if not self.each:
                change -= np.einsum("ij,ij->j", shares, change)
            change *= bends
            return change

        return product

    def widen(self, weights: Array, offsets: Array) -> tuple[Array, Array]:
        """Turn present classes × inputs into inputs × classes; absent ones are never guessed."""
        wide = np.zeros((weights.shape[1], len(self.present)))
        constants = np.full(len(self.present), -np.inf)
        wide[:, self.present], constants[self.present] = weights.T, offsets
        return wide, constants


def posteriors(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the posteriors of a linear model; one-against-rest sigmoids are scaled to sum to 1."""
    logits = linear_acts(inputs, scratchpad)
    if scratchpad.get("multiclass") != "ovr":
        return softmax(logits)
    acts = softmax(-np.logaddexp(0, -logits))
    # Several sigmoids can round to 1, but the greatest logit is still the guess.
    acts[np.arange(len(acts)), logits.argmax(axis=1)] = np.nextafter(acts.max(axis=1), 1)
    return acts
