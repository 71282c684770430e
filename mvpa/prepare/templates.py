"""Templates for the Template model, and their controls. Each is a vector over channels."""

from typing import Any

import numpy as np

from mvpa.subject.errors import InputError, check_count
from mvpa.subject.objects import Array, as_floats


def from_examples(features: Any) -> Array:
    """Return the mean of example images' features, which are ... × channels.

    Make the features as for the stimuli, with `mvpa.features.gabor_energy` or `pixels`, but from
    images that are not scored: an image matches a template better for being part of it.
    """
    array = as_floats(features, "The examples' features")
    if not (array.ndim and np.isfinite(array).all() and array.any()):
        raise InputError("A template needs examples whose features are finite and not all zero.")
    return np.asarray(array.reshape(-1, array.shape[-1]).mean(axis=0, dtype=np.float64))


def non_selective(n_channels: int) -> Array:
    """Return the control that weighs all channels alike."""
    return np.ones(check_count("n_channels", n_channels, 1))


def mixed(*templates: Any) -> Array:
    """Return the control that is the mean of some templates, each scaled to unit length."""
    shapes = [np.shape(template) for template in templates]
    if len(shapes) < 2 or len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise InputError(f"Mixing needs two vectors or more of one length, not shapes {shapes}.")
    vectors = np.array([from_examples(template) for template in templates])
    return np.asarray(np.mean(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), axis=0))


def random(n_channels: int, seed: int = 0) -> Array:
    """Return the control whose weights are drawn evenly from 0 to 1."""
    rng = np.random.default_rng(check_count("seed", seed))
    return rng.random(check_count("n_channels", n_channels, 1))
