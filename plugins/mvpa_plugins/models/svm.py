"""Support vector machines, one for each pair of classes."""

from typing import Any

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.models.classifier import check_number


def train(
    inputs: Array, targets: Array, *, C: float = 1.0, kernel: str = "linear"
) -> dict[str, Any]:
    """Fit the machines."""
    from sklearn.svm import SVC

    machine = SVC(C=check_number("svm's C", C), kernel=kernel).fit(inputs, targets.argmax(axis=1))
    return {"machine": machine, "n_classes": targets.shape[1]}


def test(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    """Return 1 for the class with most votes."""
    return np.asarray(np.eye(scratchpad["n_classes"])[scratchpad["machine"].predict(inputs)])


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``svm``."""
    return [mvpa.Model("svm", train, test, targets="categories")]
