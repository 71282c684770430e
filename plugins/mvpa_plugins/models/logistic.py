"""The logistic loss, and the acts of the models that minimise it.

Arrays here are classes × samples, so that sums over a few classes run along whole rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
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
    def of(cls, targets: Array, class_weight: str | None, each: bool = False) -> Loss:
        """Make the loss of one-hot targets, samples × classes."""
        counts = targets.sum(axis=0, dtype=np.float64)
        wanted = np.ascontiguousarray(targets.T[counts > 0], dtype=np.float64)
        costs = targets @ class_weights(counts, class_weight)
        return cls(wanted, costs, counts > 0, each and len(wanted) > 1)

    def astype(self, dtype: Any) -> Loss:
        """Return the loss for logits of another precision."""
        return replace(self, wanted=self.wanted.astype(dtype), costs=self.costs.astype(dtype))

    @cached_property
    def _signs(self) -> Array:
        return np.asarray(1 - 2 * self.wanted)

    @cached_property
    def _true(self) -> Array:
        """The flat position of each sample's own class."""
        return np.asarray(self.wanted.argmax(axis=0) * len(self.costs) + np.arange(len(self.costs)))

    def __call__(self, logits: Array) -> tuple[float, Array, Array]:
        """Return the loss, its gradient and the probabilities."""
        if self.each:
            wrong = logits * self._signs
            losses = np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
            errors = np.exp(wrong - losses) * self._signs
            return float(losses.sum(axis=0) @ self.costs), errors * self.costs, errors + self.wanted
        odds = np.subtract(logits, logits.max(axis=0), order="C")
        own = odds.take(self._true)
        total = np.exp(odds, out=odds).sum(axis=0)
        odds /= total
        # The true class's error is taken from the others', whose digits a near 1 would lose.
        errors = odds * self.costs
        errors.put(self._true, 0)
        missed = errors.sum(axis=0)
        errors.put(self._true, -missed)
        losses = np.where(missed < 1e-5 * self.costs, missed, (np.log(total) - own) * self.costs)
        return float(losses.sum()), errors, odds

    def curve(self, probabilities: Array, change: Array) -> Array:
        """Return the Hessian's product with a change of the logits."""
        if self.each:
            return np.asarray(self.costs * probabilities * (1 - probabilities) * change)
        curved = change - np.einsum("ij,ij->j", probabilities, change)
        curved *= probabilities
        curved *= self.costs
        return np.asarray(curved)

    def bend(self, probabilities: Array, change: Array) -> float:
        """Return the loss's second derivative along a change of the logits."""
        return float(np.vdot(self.curve(probabilities, change), change))

    def mean_bend(self, probabilities: Array) -> float:
        """Return the mean of the Hessian's diagonal."""
        bends = np.einsum("ij,ij->j", probabilities, 1 - probabilities)
        return float(bends @ self.costs) / probabilities.size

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
