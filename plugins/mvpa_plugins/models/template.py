"""The Template model of Kay and Yeatman (2017), and its baselines.

Inputs are stimuli × frames × channels. For each frame, A is its product with the template and B
its mean over channels, each divided by its mean in training. A stimulus's response is the mean
over its frames of

    both           a · max(A − cB, 0) / (b + B)
    subtractive    a · max(A − cB, 0)
    divisive       a · A / (b + B)

Each output gets its own least-squares ``a``, ``b`` and ``c``. The scratchpad holds those that the
model has, and ``error``, the sum of squared training errors.
"""

from typing import Any

import numpy as np

import mvpa
from mvpa import Array


def _match_and_energy(inputs: Array, template: Array) -> tuple[Array, Array]:
    """Return A and B before scaling, each stimuli × frames."""
    if inputs.ndim > 3 or template.shape != inputs.shape[-1:]:
        raise mvpa.InputError(
            f"The template is shaped {template.shape} and the features {inputs.shape}, but they "
            "must be channels, and stimuli (× frames) × channels. Give the features as "
            'regressors, with direction="encode".'
        )
    if inputs.min() < 0:
        raise mvpa.InputError(
            "The Template model needs features of 0 or more, such as energies or luminances, "
            f"but one is {inputs.min():.3g}. Do not centre or z-score them."
        )
    flat = inputs.reshape(-1, len(template))
    match, total = (np.asarray(flat @ v.astype(flat.dtype), float) for v in (template, template**0))
    return match.reshape(len(inputs), -1), total.reshape(len(inputs), -1) / len(template)


def _responses(match: Array, energy: Array, scratchpad: dict[str, Any]) -> Array:
    match, energy = match / scratchpad["scales"][0], energy / scratchpad["scales"][1]
    total = np.zeros((len(match), len(scratchpad["a"])))
    for drive, pool in zip(match.T[..., None], energy.T[..., None], strict=True):
        if "c" in scratchpad:
            drive = np.maximum(drive - scratchpad["c"] * pool, 0)
        total += drive / (scratchpad["b"] + pool) if "b" in scratchpad else drive
    return np.asarray(scratchpad["a"] * total / match.shape[1])


def train(
    inputs: Array, targets: Array, *, template: Any, normalization: str = "both"
) -> dict[str, Any]:
    """Fit each output; `template` is a vector over channels."""
    from mvpa_plugins.models._template import fit

    mvpa.check_option("normalization", normalization, ("both", "subtractive", "divisive"))
    template = np.asarray(template)
    if template.dtype.kind not in "biuf" or not np.isfinite(template).all() or not template.any():
        raise mvpa.InputError(
            "The template must be finite numbers, not all zero. See mvpa.template.from_examples."
        )
    template = template.astype(np.float64)
    match, energy = _match_and_energy(inputs, template)
    if not match.any():
        raise mvpa.InputError("No training stimulus overlaps the template, so nothing can be fit.")
    scales = np.array([np.abs(match).mean(), energy.mean()])
    responses = targets.reshape(len(targets), -1).astype(np.float64)
    subtracts, divides = normalization != "divisive", normalization != "subtractive"
    a, b, c = fit(match / scales[0], energy / scales[1], responses, subtracts, divides)
    scratchpad = {"template": template, "scales": scales, "shape": targets.shape[1:], "a": a}
    scratchpad |= {name: v for name, v, has in (("b", b, divides), ("c", c, subtracts)) if has}
    errors = responses - _responses(match, energy, scratchpad)
    return {**scratchpad, "error": np.sum(errors**2, axis=0)}


def test(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    """Return the predicted responses."""
    acts = _responses(*_match_and_energy(inputs, scratchpad["template"]), scratchpad)
    return acts.reshape(len(inputs), *scratchpad["shape"])


def train_flat(inputs: Any, targets: Array) -> dict[str, Any]:
    """Learn one response for all stimuli."""
    mean = targets.mean(axis=0, dtype=np.float64)
    return {"mean": mean, "error": np.sum((targets - mean) ** 2, axis=0)}


def test_flat(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the training mean for every stimulus."""
    return np.repeat(scratchpad["mean"][None], len(inputs), axis=0)


def _categories(inputs: Array) -> Array:
    """Return each stimulus's column; those that have none come last."""
    if inputs.ndim != 2 or not np.isin(inputs, (0, 1)).all() or inputs.sum(axis=1).max() > 1:
        raise mvpa.InputError(
            "The category model needs labels, or regressors of 0 and 1 that put each stimulus in "
            'one category at most, with direction="encode".'
        )
    return np.asarray(np.where(inputs.any(axis=1), inputs.argmax(axis=1), inputs.shape[1]))


def train_category(inputs: Array, targets: Array) -> dict[str, Any]:
    """Learn a response for each category, and one for the stimuli outside them all.

    A category without training stimuli gets the mean of all.
    """
    codes = _categories(inputs)
    members = (codes == code for code in range(inputs.shape[1] + 1))
    means = np.array([(targets[m] if m.any() else targets).mean(0, np.float64) for m in members])
    return {"means": means, "error": np.sum((targets - means[codes]) ** 2, axis=0)}


def test_category(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    """Return the mean of each stimulus's category."""
    return np.asarray(scratchpad["means"][_categories(inputs)])


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``template``, ``flat`` and ``category``."""
    return [
        mvpa.Model("template", train, test, targets="continuous"),
        mvpa.Model("flat", train_flat, test_flat, targets="continuous"),
        mvpa.Model("category", train_category, test_category, targets="continuous"),
    ]
