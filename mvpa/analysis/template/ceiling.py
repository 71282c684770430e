"""The best R² about zero that responses with known standard errors allow."""

from typing import Any

import numpy as np

from mvpa.prepare.lags import as_series
from mvpa.runtime.workers import slices
from mvpa.subject.errors import InputError, check_count
from mvpa.subject.objects import Array


def noise_ceiling(
    responses: Any,
    standard_errors: Any,
    *,
    signals: int = 1000,
    measurements: int = 10,
    seed: int = 0,
) -> Array:
    """Return the median ``r2_zero`` with which simulated signals predict their own measurements.

    The noise is Gaussian, with the mean squared standard error as its variance. The signal is
    Gaussian too, with the responses' mean, and as much of their variance as the noise leaves.

    Parameters
    ----------
    responses, standard_errors : array, stimuli (× regions)
    signals, measurements : int
        How many signals to draw, and how many noisy measurements of each.
    seed : int

    Returns
    -------
    array, regions
        Fractions. All regions share the draws, so none depends on the others.
    """
    y = as_series(responses, "responses").astype(np.float64)
    errors = as_series(standard_errors, "standard_errors").astype(np.float64)
    if errors.shape != y.shape or len(y) < 2 or errors.min() < 0:
        raise InputError(
            f"The responses are shaped {y.shape} and their standard errors {errors.shape}. Both "
            "must be stimuli × regions, with two stimuli or more and no negative error."
        )
    noise = np.mean(errors**2, axis=0)
    spread = np.sqrt(np.maximum(y.var(axis=0, ddof=1) - noise, 0))
    loadings = np.column_stack([y.mean(axis=0), spread, np.sqrt(noise)])
    rng = np.random.default_rng(check_count("seed", seed))
    shape = check_count("measurements", measurements, 1), len(y)
    # A measurement is a region's loadings times (1, signal, noise), so its sum of squares needs
    # only the products of those three.
    products = []
    for _ in range(check_count("signals", signals, 1)):
        draws = np.ones((shape[0], 3, len(y)))
        draws[:, 1], draws[:, 2] = rng.standard_normal(len(y)), rng.standard_normal(shape)
        products.append(draws @ draws.swapaxes(1, 2))
    sums = np.reshape(products, (-1, 9))
    ceilings = np.empty(y.shape[1])
    for part in slices(len(ceilings), 2**20 // len(sums)):
        power = (loadings[part, :, None] * loadings[part, None]).reshape(-1, 9) @ sums.T
        unexplained = noise[part, None] * sums[:, 8] / np.where(power > 0, power, np.nan)
        ceilings[part] = 1 - np.median(unexplained, axis=1)
    return ceilings
