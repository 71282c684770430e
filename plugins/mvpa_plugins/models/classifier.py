"""What the classifiers have in common: checks of settings, priors and posteriors."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

import mvpa
from mvpa import Array


def check_number(what: str, value: Any, *, zero: bool = False) -> float:
    """Return a finite number above 0 (or, with `zero`, from 0) as a float, or raise."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < np.inf or (zero and number == 0):
            return number
    wanted = "of 0 or more" if zero else "above 0"
    raise mvpa.InputError(f"{what} must be a number {wanted}, not {value!r}.")


def log_prior(counts: Array, prior: str) -> Array:
    """Return each class's log prior, but for a constant; a class not trained on gets −∞."""
    mvpa.check_option("prior", prior, ["uniform", "empirical"])
    logs = np.log(np.maximum(counts, 1)) if prior == "empirical" else 0.0
    return np.where(counts > 0, logs, -np.inf)


def class_weights(counts: Array, class_weight: str | None) -> Array:
    """Return what one sample of each class counts for in the loss."""
    mvpa.check_option("class_weight", class_weight, [None, "balanced"])
    if class_weight is None:
        return np.ones(counts.shape)
    fair = counts.sum(axis=-1, keepdims=True) / np.count_nonzero(counts, axis=-1, keepdims=True)
    return np.asarray(fair / np.maximum(counts, 1))


def softmax(logits: Array, axis: int = -1) -> Array:
    """Turn log posteriors, but for a constant in each sample, into posteriors."""
    odds = logits - logits.max(axis=axis, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=axis, keepdims=True)
    return np.asarray(odds)


def convergence(model: str, converged: bool, remedy: str) -> dict[str, Any]:
    """Warn of a fit that stopped short, and return the scratchpad's record of it."""
    if converged:
        return {"converged": True}
    message = f"{model} did not converge, so its scores may mislead. {remedy}"
    warnings.warn(message, mvpa.AnalysisWarning, stacklevel=2)
    return {"converged": False, "warning": message}
