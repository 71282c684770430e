"""Permute the regressors' wavelet coefficients within each band (Bullmore et al., 2001).

That gives new time series with about the same spectrum. The slowest bands have too few
coefficients to permute, so the result is also rotated in time. All columns are treated alike,
which keeps their correlations, and so are runs that present one stimulus. The null is approximate:
for short runs of very slow signals, p comes out a little too small.
"""

from collections.abc import Mapping
from numbers import Integral

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.circular import _same_stimulus
from mvpa_plugins.scramblers.exchange import grouped, numbered


def _surrogate(series: Array, wavelet: str, levels: int | None, rng: np.random.Generator) -> Array:
    import pywt

    n, mean = len(series), series.mean(axis=0)
    if n < 4:
        raise mvpa.InputError(f"wavelet needs runs of 4 samples or more, not {n}.")
    coarse = series - mean
    details: list[Array] = []
    for _ in range(min(levels or n, int(np.log2(n)))):
        coarse, detail = pywt.dwt(coarse, wavelet, "periodization", axis=0)
        details.insert(0, detail)
    bands = [band[rng.permutation(len(band))] for band in (coarse, *details)]
    new = pywt.waverec(bands, wavelet, "periodization", axis=0)[:n]
    return np.asarray(np.roll(new - new.mean(axis=0) + mean, rng.integers(n), axis=0))


def scramble(
    targets: Array,
    selectors: Mapping[str, Array],
    rng: np.random.Generator,
    *,
    wavelet: str = "db4",
    levels: int | None = None,
) -> Array:
    """Return surrogate regressors, made run by run; by default with every possible level."""
    import pywt

    mvpa.check_option("wavelet", wavelet, pywt.wavelist(kind="discrete"))
    if levels is not None and not (isinstance(levels, Integral) and levels >= 1):
        raise mvpa.InputError(f"wavelet's levels must be 1 or more, not {levels!r}.")
    runs, new = selectors["runs"], np.array(targets, dtype=np.float64)
    keys = zip(runs.tolist(), selectors.get("tasks", runs).tolist(), strict=True)
    families: list[list[Array]] = []
    for part in grouped(numbered(keys)):
        same = [f for f in families if _same_stimulus(targets[f[0]], targets[part])]
        if same:
            same[0].append(part)
        else:
            families.append([part])
    for family in families:
        length = min(map(len, family))
        samples = np.column_stack([part[:length] for part in family])
        new[samples] = _surrogate(new[samples], wavelet, levels, rng)
    return new


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``wavelet``."""
    return [mvpa.Scrambler("wavelet", scramble, targets="continuous")]
