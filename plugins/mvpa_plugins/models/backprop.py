"""A network with a layer of tanh units, or none, and a softmax output.

It minimises the negative log-likelihood + ½·alpha·‖all weights‖² by L-BFGS, in the span of the
training samples. Acts are posteriors.

With hidden units the scratchpad holds ``hidden_weights`` (features × units), ``hidden_intercept``,
``output_weights`` (units × classes), ``output_intercept``, and the units' activations for the
training samples (``hidden_acts``) and the samples last tested (``test_hidden_acts``). With none it
holds ``weights`` (features × classes) and ``intercept``.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import check_number, convergence, softmax
from mvpa_plugins.models.grids import half_decades
from mvpa_plugins.models.logistic import Loss, posteriors
from mvpa_plugins.models.quasi_newton import minimise
from mvpa_plugins.models.span import Span, working_bytes


class Network:
    """The objective, as a function of one flat vector of parameters.

    Each layer is outputs × (inputs + 1), with the intercept last. The inputs are turned to their
    principal `axes`, along which the Hessian is nearly diagonal.
    """

    def __init__(self, coordinates: Array, loss: Loss, hidden: int, alpha: float) -> None:
        self.loss, self.axes = loss, np.linalg.eigh(coordinates.T @ coordinates)[1]
        self.design = self.axes.T @ coordinates.T
        self.variances = np.mean(self.design**2, axis=1)
        sizes = [len(self.design), *[hidden] * (hidden > 0), len(loss.wanted)]
        self.shapes = [(outputs, inputs + 1) for inputs, outputs in pairwise(sizes)]
        self.decay = np.full(sum(a * b for a, b in self.shapes), alpha)
        for layer in self.layers(self.decay):
            layer[:, -1] = 0

    def layers(self, parameters: Array) -> list[Array]:
        """Return views of the layers."""
        first = self.shapes[0][0] * self.shapes[0][1]
        parts = parameters[:first], parameters[first:]
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=False)]

    def start(self, seed: int) -> Array:
        """Return small random parameters, which do not depend on the choice of coordinates."""
        parameters, rng = np.zeros(len(self.decay)), np.random.default_rng(seed)
        if len(self.shapes) > 1:
            first, second = self.layers(parameters)
            weights = rng.standard_normal((len(first), self.design.shape[1])) @ self.design.T
            first[:, :-1] = 0.5 * weights / ((weights @ self.design).std() or 1.0)
            first[:, -1] = 0.5 * rng.standard_normal(len(first))
            second[:, :-1] = rng.standard_normal((len(second), len(first))) / np.sqrt(len(first))
        return parameters

    def forward(self, layers: Sequence[Array]) -> tuple[list[Array], Array]:
        """Return what enters each layer, and the logits; samples are last."""
        entering = [self.design]
        for layer in layers[:-1]:
            entering.append(np.tanh(layer[:, :-1] @ entering[-1] + layer[:, -1:]))
        return entering, layers[-1][:, :-1] @ entering[-1] + layers[-1][:, -1:]

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        """Return the objective and its gradient."""
        layers, gradient = self.layers(parameters), self.decay * parameters
        entering, logits = self.forward(layers)
        value, errors, _ = self.loss(logits)
        value += float(gradient @ parameters) / 2
        for depth, slopes in reversed(list(enumerate(self.layers(gradient)))):
            slopes[:, :-1] += errors @ entering[depth].T
            slopes[:, -1] = errors.sum(axis=1)
            if depth:
                errors = layers[depth][:, :-1].T @ errors * (1 - entering[depth] ** 2)
        return value, gradient

    def curvature(self, parameters: Array) -> Array:
        """Return roughly the Hessian's diagonal."""
        layers, diagonal = self.layers(parameters), np.empty(len(parameters))
        (entering, logits), parts = self.forward(layers), self.layers(diagonal)
        _, errors, p = self.loss(logits)
        bends = self.loss.costs * p * (1 - p)
        if len(layers) > 1:
            weights, units = layers[1][:, :-1].T, entering[1]
            parts[1][:, :-1], parts[1][:, -1] = bends @ units.T**2, bends.sum(axis=1)
            parts[1] += 1e-6
            slopes, spread = 1 - units**2, np.maximum(weights**2 @ p - (weights @ p) ** 2, 0)
            bends = slopes * (
                self.loss.costs * slopes * spread + np.abs(2 * units * (weights @ errors))
            )
        scales = np.append(np.maximum(self.variances, 1e-9 * self.variances.sum() + 1e-300), 1)
        parts[0][:] = np.outer(bends.sum(axis=1) + 1e-6, scales)
        return np.asarray(diagonal + self.decay)


def train(
    inputs: Any,
    targets: Array,
    *,
    hidden: int = 10,
    alpha: float = 1.0,
    class_weight: str | None = None,
    max_iter: int = 5000,
    seed: int = 0,
) -> dict[str, Any]:
    """Fit a network of `hidden` units, with weight decay `alpha`, from a seeded random start."""
    hidden = mvpa.check_count("backprop's hidden", hidden, 0)
    alpha = check_number("backprop's alpha", alpha, zero=True)
    span, loss = Span(Samples.of(inputs)), Loss.of(targets, class_weight)
    network = Network(span.coordinates, loss, hidden, alpha)
    max_iter = mvpa.check_count("backprop's max_iter", max_iter, 1)
    # Without weight decay, the loss of separable classes falls for ever.
    floor = 0.0 if alpha else 1e-6 * len(targets)
    found = minimise(network, network.curvature, network.start(seed), max_iter, floor)
    layers = network.layers(found.parameters)
    weights, offsets = loss.widen(layers[-1][:, :-1], layers[-1][:, -1])
    remedy = "Z-score the pattern, or raise alpha or max_iter."
    learnt = {"loss": found.value, "iterations": found.iterations}
    learnt |= convergence("backprop", found.converged, remedy)
    if not hidden:
        weights, offsets = span.layer(network.axes @ weights, offsets)
        return {"weights": weights, "intercept": offsets, **learnt}
    first = span.layer(network.axes @ layers[0][:, :-1].T, layers[0][:, -1])
    return {
        "hidden_weights": first[0],
        "hidden_intercept": first[1],
        "output_weights": weights,
        "output_intercept": offsets,
        "hidden_acts": network.forward(layers)[0][1].T,
        **learnt,
    }


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the posteriors."""
    if "weights" in scratchpad:
        return posteriors(inputs, scratchpad)
    units = Samples.of(inputs) @ scratchpad["hidden_weights"] + scratchpad["hidden_intercept"]
    scratchpad["test_hidden_acts"] = units = np.tanh(units)
    return softmax(units @ scratchpad["output_weights"] + scratchpad["output_intercept"])


def decays(inputs: Any, targets: Array, **settings: Any) -> list[float]:
    """Return values of alpha to tune over, the strongest first."""
    return half_decades(1, 2, 2)[::-1]


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``backprop``."""
    return [
        mvpa.Model(
            "backprop",
            train,
            test,
            targets="categories",
            acts_are="probabilities",
            inner_products=True,
            working_bytes=working_bytes,
            path=mvpa.Path("alpha", decays),
        )
    ]
