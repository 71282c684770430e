"""Make new time series with the regressors' spectrum, and no seam.

``phases`` splits each run into waves and gives each a random sign. The waves are the principal
components of an AR(1) series as slow as the regressors, at the samples that are not censored. They
are uncorrelated, so all signs are equally likely. Sines and cosines are not, in a short run: they
make surrogates too rough, and p too small.

``wavelet`` does that to the slowest waves only, and permutes the wavelet coefficients of the rest
within each band (Bullmore et al., 2001).

Both treat all columns alike, which keeps their correlations, and both keep each run's mean.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from numbers import Integral

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import grouped, numbered, places_of
from mvpa_plugins.scramblers.series import Family, Run, described, families
from mvpa_plugins.scramblers.shared_orders import sketch

#: Makes a number of surrogates of one series, which is time × columns.
type Maker = Callable[[np.random.Generator, int], Array]
#: The transforms from time to waves and back, along the last axis but one. Slow waves come first.
type Waves = tuple[Callable[[Array], Array], Callable[[Array], Array]]

#: The components of longer series take too long to find, and are nearly cosines.
_LONGEST = 1500


def _centred(series: Array, pieces: Array) -> Array:
    """Take the mean of each piece from a series whose last axis but one is time."""
    centred = series.copy()
    for piece in grouped(pieces):
        centred[..., piece, :] -= series[..., piece, :].mean(axis=-2, keepdims=True)
    return centred


def _persistence(targets: Array, runs: Array) -> float:
    """Return how the autocorrelation decays from lag 1 to 2, which white noise does not change."""
    x = _centred(sketch(targets), runs)[np.argsort(runs, kind="stable")]
    power, first, second = np.vdot(x, x), np.vdot(x[1:], x[:-1]), np.vdot(x[2:], x[:-2])
    decay = max(0.05, second / first) if first > 0.1 * power else 0.05
    # Centring a short run makes it look faster than it is.
    return float(min(0.99, decay + (1 + 3 * decay) * (runs.max() + 1) / len(runs)))


def _waves(places: Array, pieces: Array, persistence: float, dtype: np.dtype) -> Waves:
    from scipy import fft

    if len(places) > _LONGEST:
        return lambda x: fft.dct(x, axis=-2), lambda x: fft.idct(x, axis=-2)
    covariance = persistence ** np.abs(places - places[:, None])
    basis = np.linalg.eigh(-_centred(_centred(covariance, pieces).T, pieces))[1].astype(dtype)
    return lambda x: basis.T @ x, lambda x: basis @ x


def _as_one(flat: Array, selectors: Mapping[str, Array]) -> tuple[Family, Array]:
    """Join the runs. Return also the pieces that keep their means: the runs, if centred."""
    samples = np.argsort(selectors["runs"], kind="stable")
    runs = numbered(selectors["runs"][samples])
    places = np.r_[0, np.cumsum(np.diff(places_of(selectors)[samples]).clip(min=1))]
    x = sketch(flat[samples])
    # Chance alone makes the means of the runs differ by at least this much.
    apart = np.sum((x - _centred(x, runs)) ** 2) > 0.5 * runs.max() * np.sum(x**2) / len(x)
    return Family(places, [Run(samples, np.arange(len(x)), samples)]), runs * (not apart)


def _gains(family: Family, n_families: int) -> Array:
    """Return the two factors, 2 × waves, between which each wave's is drawn."""
    n = len(family.places)
    gains = np.outer([-1.0, 1.0], np.ones(n))
    if len(family.runs) > 1:
        # An error in the persistence makes surrogates rougher, by the order of 1 / n, and a shared
        # stimulus then scores lower. This tilt of the spectrum, set by simulation, offsets that.
        gains *= np.arange(1, n + 1) ** (-0.4 / n)
    elif n_families > 1:
        # The second wave is an arch, which goes with the run's mean, and so stays with it.
        gains[:, 1:2] = 1
    return gains


def _plan(
    targets: Array,
    selectors: Mapping[str, Array],
    what: str,
    maker: Callable[[Array, Waves, Array], Maker],
    alike: bool | None,
    joined: bool,
) -> mvpa.Shuffle:
    flat, found = targets.reshape(len(targets), -1), families(targets, selectors, alike)
    description, pieces = described(what, found), [np.zeros(len(f.places), int) for f in found]
    if joined and len(found) == len(np.unique(selectors["runs"])):
        family, means = _as_one(flat, selectors)
        found, pieces, description = [family], [means], f"{what}, with the runs as one recording"
    persistence = _persistence(flat, numbered(selectors["runs"]))

    @cache
    def waves(places: tuple[int, ...], own: tuple[int, ...]) -> Waves:
        return _waves(np.array(places), np.array(own), persistence, flat.dtype)

    parts = []
    for family, own in zip(found, pieces, strict=True):
        series = np.hstack([flat[run.whole] for run in family.runs])
        centred = _centred(series, own)
        basis = waves(tuple(family.places.tolist()), tuple(own.tolist()))
        make = maker(centred, basis, _gains(family, len(found)).astype(flat.dtype))
        parts.append((family.runs, own, series - centred, make))

    def draw(rng: np.random.Generator, count: int) -> Array:
        drawn = np.empty((count, *flat.shape), dtype=flat.dtype)
        for runs, own, means, make in parts:
            new = _centred(make(rng, count), own) + means
            for run, columns in zip(runs, np.split(new, len(runs), axis=-1), strict=True):
                drawn[:, run.samples] = columns[:, run.at]
        return drawn.reshape(count, *targets.shape)

    return mvpa.Shuffle(draw, description, reorders=False)


def _flipping(series: Array, waves: Waves, gains: Array) -> Maker:
    sizes = waves[0](series)

    def make(rng: np.random.Generator, count: int) -> Array:
        heads = rng.integers(2, size=(count, len(sizes)), dtype="i1")
        return waves[1](sizes * np.where(heads, gains[1], gains[0])[..., None])

    return make


def plan_phases(
    targets: Array,
    selectors: Mapping[str, Array],
    *,
    alike: bool | None = None,
    joined: bool = False,
) -> mvpa.Shuffle:
    """Give each wave a random sign. `joined` says that the runs were cut from one recording."""
    what = "the regressors take random phases"
    return _plan(targets, selectors, what, _flipping, alike, joined)


def plan_wavelet(
    targets: Array,
    selectors: Mapping[str, Array],
    *,
    wavelet: str = "db4",
    levels: int | None = None,
    alike: bool | None = None,
    joined: bool = False,
) -> mvpa.Shuffle:
    """Permute the wavelet coefficients of so many `levels`, by default all."""
    import pywt

    mvpa.check_option("wavelet", wavelet, pywt.wavelist(kind="discrete"))
    if levels is not None and not (isinstance(levels, Integral) and levels >= 1):
        raise mvpa.InputError(f"wavelet's levels must be 1 or more, not {levels!r}.")

    def maker(series: Array, waves: Waves, gains: Array) -> Maker:
        if (n := len(series)) < 4:
            raise mvpa.InputError(f"wavelet needs runs of 4 samples or more, not {n}.")
        # The slowest bands have too few coefficients to permute, and would jump on wrapping round.
        slow = waves[1](waves[0](series) * (np.arange(n) < min(n // 2, 16))[:, None])
        flipped, bands = _flipping(slow, waves, gains), [series - slow]
        for _ in range(min(levels or n, int(np.log2(n)))):
            bands[:1] = pywt.dwt(bands[0], wavelet, "periodization", axis=0)

        def fast(rng: np.random.Generator) -> Array:
            new = pywt.waverec([rng.permutation(b) for b in bands], wavelet, "periodization", 0)
            return np.asarray(np.roll(new[:n], rng.integers(n), axis=0))

        return lambda rng, count: np.array([slower + fast(rng) for slower in flipped(rng, count)])

    what = "the regressors' wavelet coefficients move"
    return _plan(targets, selectors, what, maker, alike, joined)


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``phases`` and ``wavelet``."""
    plans = {"phases": plan_phases, "wavelet": plan_wavelet}
    return [
        replace(mvpa.Scrambler.from_plan(name, plan), targets="continuous")
        for name, plan in plans.items()
    ]
