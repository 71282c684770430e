"""How probable the responses are, given acts that are their expected values.

Both scores pool all folds, and take their ``family`` from the model if it has one.

``log_likelihood`` is in nats per sample, with its constants, averaged over the outputs. A
Gaussian's variance is that of the errors being scored.

``bits_per_spike`` is the gain in log-likelihood over the training samples' constant rate, in bits,
divided by the number of spikes. Where there are no spikes it is 0.
"""

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.models.glm_families import Family, family_named


def _flat(array: Array) -> Array:
    return np.asarray(array.reshape(*array.shape[:2], -1), dtype=np.float64)


def _kernel(means: Array, counts: Array, family: Family) -> Array:
    """Return the log-likelihood without its constants, summed over samples."""
    if means.min() < 0 or means.max() > family.highest:
        raise mvpa.InputError(
            f"Acts from {means.min():.3g} to {means.max():.3g} cannot be the expected values of "
            f'the {family.name} family. Use the model "glm", or another perfmet.'
        )
    with np.errstate(divide="ignore"):
        fired = counts * np.log(np.where(counts > 0, means, 1))
        rest = -means if family.name == "poisson" else np.log1p(-np.where(counts > 0, 0, means))
    return np.asarray(np.sum(fired + rest, axis=1))


def _likelihood_sums(acts: Array, targets: Array, *, family: str = "poisson") -> Array:
    """Return n, the log-likelihood of counts, and squared errors: problems × 3 × outputs."""
    from scipy.special import gammaln

    kind, acts, targets = family_named(family), _flat(acts), _flat(targets)
    kind.check(targets)
    sums = np.zeros((len(acts), 3, acts.shape[2]))
    sums[:, 0] = acts.shape[1]
    if family == "gaussian":
        sums[:, 2] = np.maximum(np.sum((acts - targets) ** 2, axis=1), 1e-300)
    else:
        factorials = np.zeros(targets.shape)
        factorials[targets > 1] = gammaln(targets[targets > 1] + 1)
        sums[:, 1] = _kernel(acts, targets, kind) - factorials.sum(axis=1)
    return sums


def _log_likelihood(sums: Array) -> dict[str, Array]:
    n, of_counts, errors = sums.swapaxes(0, 1)
    gaussian = -0.5 * (np.log(2 * np.pi * np.where(errors > 0, errors, 1) / n) + 1)
    scores = np.where(errors > 0, gaussian, of_counts / n)
    return {"perf": scores.mean(axis=1), "output_perfs": scores}


def _gain_sums(acts: Array, targets: Array, trained_on: Array, *, family: str = "poisson") -> Array:
    """Return the gain in bits and the number of spikes: problems × 2 × outputs."""
    mvpa.check_option("family for bits_per_spike:", family, ("poisson", "bernoulli"))
    kind, acts, targets = family_named(family), _flat(acts), _flat(targets)
    kind.check(targets)
    constant = kind.constant(_flat(trained_on))[:, None]
    gain = _kernel(acts, targets, kind) - _kernel(constant, targets, kind)
    return np.stack(np.broadcast_arrays(gain / np.log(2), targets.sum(axis=1)), axis=1)


def _bits_per_spike(sums: Array) -> dict[str, Array]:
    def ratio(gain: Array, spikes: Array) -> Array:
        return np.where(spikes > 0, gain, 0) / np.maximum(spikes, 1)

    return {"perf": ratio(*sums.sum(axis=2).T), "output_perfs": ratio(*sums.swapaxes(0, 1))}


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``log_likelihood`` and ``bits_per_spike``."""
    likelihood = mvpa.Tally(_likelihood_sums, _log_likelihood)
    bits = mvpa.Tally(_gain_sums, _bits_per_spike)
    return [
        mvpa.Perfmet(
            "log_likelihood", likelihood.score, targets="continuous", pooled=True, tally=likelihood
        ),
        mvpa.Perfmet(
            "bits_per_spike",
            bits.score,
            targets="continuous",
            chance=0.0,
            pooled=True,
            needs_training=True,
            tally=bits,
        ),
    ]
