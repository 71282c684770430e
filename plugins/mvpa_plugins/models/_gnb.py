"""Each feature's own evidence in Gaussian naive Bayes."""

from mvpa import Array
from mvpa_plugins.models._compiled import compiled


@compiled
def distances(values: Array, means: Array, variances: Array, logs: Array, terms: Array) -> None:
    """Fill features × classes × samples; `values` is features × samples."""
    for f in range(len(values)):
        for c in range(len(means)):
            mean, precision, log = means[c, f], 1 / variances[c, f], logs[c, f]
            for t in range(values.shape[1]):
                gap = values[f, t] - mean
                terms[f, c, t] = gap * gap * precision + log
