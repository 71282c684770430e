"""The training samples in as few coordinates as keep their inner products.

With a penalty on ‖W‖², the best weights lie in the span of the training samples. Wide data can
therefore be trained in at most n dimensions, which a Cholesky factor of the Gram matrix supplies.
"""

from typing import Any

import numpy as np

from mvpa import Array, Samples
from mvpa_plugins.models.cholesky import least_float32_pivot


def working_bytes(n_samples: int, n_features: int) -> int:
    """Return the room for tall data's coordinates, and for a solver's own copy of them."""
    return 16 * n_samples * n_features * (n_samples > n_features)


class Span:
    """Coordinates of some samples, and the way back from weights on them to weights on features.

    Attributes
    ----------
    coordinates : float64 array, samples × dimensions
        About the samples' mean, if `centre`.
    """

    def __init__(self, inputs: Samples, centre: bool = True) -> None:
        self.inputs, self.centre = inputs, centre
        self.wide, self.precise = inputs.shape[1] >= len(inputs), inputs.is_precise(wide=True)
        if not self.wide:
            self.coordinates = np.asarray(inputs, dtype=np.float64).reshape(inputs.shape)
            if centre:
                self.coordinates -= inputs.mean()
        elif not self._factorise():
            self.precise = True
            self._factorise()

    def _factorise(self) -> bool:
        """Find the coordinates; return whether the Gram matrix was precise enough for them."""
        from scipy.linalg.lapack import dpstrf

        gram = self.inputs.gram(centre=self.centre, precise=self.precise)
        scale, n = gram.diagonal().max(), len(gram)
        smallest = scale * (1e-13 if self.precise else least_float32_pivot(n))
        factor, order, rank, _ = dpstrf(gram.T, tol=smallest, overwrite_a=True)
        self.pivots = order[:rank] - 1
        self.coordinates = np.empty((n, rank))
        self.coordinates[order - 1] = np.tril(factor.T[:, :rank])
        return bool(self.precise or rank >= n - self.centre)

    def weights(self, weights: Array) -> Any:
        """Turn dimensions × outputs into features × outputs."""
        if not self.wide:
            return weights
        from scipy.linalg import solve_triangular

        coefficients = np.zeros((len(self.inputs), weights.shape[1]))
        coefficients[self.pivots] = solve_triangular(
            self.coordinates[self.pivots].T, weights, check_finite=False
        )
        coefficients -= coefficients.mean(axis=0) * self.centre
        return self.inputs.combine(coefficients, precise=self.precise)

    def layer(self, weights: Array, offsets: Array) -> tuple[Any, Array]:
        """Return the weights and intercept that do to the features what these do here."""
        weights = self.weights(weights)
        return weights, offsets - self.inputs.mean_product(weights) if self.centre else offsets
