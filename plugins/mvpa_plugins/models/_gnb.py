"""Each feature's own evidence in Gaussian naive Bayes, and the guesses of spheres of them."""

import numpy as np

from mvpa import Array
from mvpa_plugins.models._compiled import compiled
from mvpa_plugins.models._lanes import full, load, store


@compiled
def distances(values: Array, means: Array, variances: Array, logs: Array, terms: Array) -> None:
    """Fill features × (classes × samples); `values` is features × samples."""
    n = values.shape[1]
    for f in range(len(values)):
        for c in range(len(means)):
            mean, precision, log = means[c, f], 1 / variances[c, f], logs[c, f]
            for t in range(n):
                gap = values[f, t] - mean
                terms[f, np.uint64(c * n + t)] = gap * gap * precision + log


@compiled
def nearest(terms: Array, starts: Array, members: Array, priors: Array, guesses: Array) -> None:
    """Fill spheres × samples with the likeliest class. `terms` is a multiple of 64 wide."""
    width, lanes, n = terms.shape[1], 64 // terms.itemsize, guesses.shape[1]
    sums = np.empty(width, terms.dtype)
    for sphere in range(len(guesses)):
        for j in range(0, width, 4 * lanes):
            a = b = c = d = full(terms, 0.0)
            for i in range(np.uint64(starts[sphere]), np.uint64(starts[sphere + 1])):
                at = members[i] * width + j
                a += load(terms, at)
                b += load(terms, at + lanes)
                c += load(terms, at + 2 * lanes)
                d += load(terms, at + 3 * lanes)
            store(sums, j, a)
            store(sums, j + lanes, b)
            store(sums, j + 2 * lanes, c)
            store(sums, j + 3 * lanes, d)
        for t in range(n):
            best, guess = -np.inf, 0
            for k in range(len(priors)):
                logit = priors[k] - 0.5 * sums[np.uint64(k * n + t)]
                guess, best = k if logit > best else guess, max(logit, best)
            guesses[sphere, t] = guess
