"""Permute the regressors' wavelet coefficients within each band (Bullmore et al., 2001).

That gives new time series with about the same spectrum. All columns are permuted alike, which
keeps their correlations, and so are runs that present one stimulus. Unlike a circular shift, it
is only approximately a fair null.
"""

from collections.abc import Mapping
from numbers import Integral

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.circular import _same_stimulus
from mvpa_plugins.scramblers.exchange import grouped, numbered

#: The coarsest band keeps at least this many coefficients to permute.
_FEWEST = 4


def _surrogate(series: Array, wavelet: str, levels: int, rng: np.random.Generator) -> Array:
    import pywt

    levels = min(levels, int(np.log2(len(series) / _FEWEST)))
    if levels < 1:
        raise mvpa.InputError(f"wavelet needs runs of {2 * _FEWEST} samples, not {len(series)}.")
    coarse = series
    details: list[Array] = []
    for _ in range(levels):
        coarse, detail = pywt.dwt(coarse, wavelet, "periodization", axis=0)
        details.insert(0, detail)
    bands = [band[rng.permutation(len(band))] for band in (coarse, *details)]
    return np.asarray(pywt.waverec(bands, wavelet, "periodization", axis=0)[: len(series)])


def scramble(
    targets: Array,
    selectors: Mapping[str, Array],
    rng: np.random.Generator,
    *,
    wavelet: str = "db4",
    levels: int = 5,
) -> Array:
    """Return surrogate regressors, made run by run with at most `levels` levels."""
    import pywt

    mvpa.check_option("wavelet", wavelet, pywt.wavelist(kind="discrete"))
    if not (isinstance(levels, Integral) and levels >= 1):
        raise mvpa.InputError(f"wavelet's levels must be 1 or more, not {levels!r}.")
    runs, new = selectors["runs"], np.array(targets, dtype=np.float64)
    keys = zip(runs.tolist(), selectors.get("tasks", runs).tolist(), strict=True)
    families: list[list[Array]] = []
    for part in grouped(numbered(keys)):
        same = [f for f in families if _same_stimulus(targets[f[0]], targets[part])]
        same[0].append(part) if same else families.append([part])
    for family in families:
        length = min(map(len, family))
        samples = np.column_stack([part[:length] for part in family])
        new[samples] = _surrogate(new[samples], wavelet, levels, rng)
    return new


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``wavelet``."""
    return [mvpa.Scrambler("wavelet", scramble, targets="continuous")]
