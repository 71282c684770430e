"""The noise distributions of the GLM, each with its canonical link.

The drive is Xw + b, and the mean is the response that it predicts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import mvpa
from mvpa import Array


@dataclass(frozen=True)
class Family:
    """A distribution whose log-likelihood is response · drive − cumulant(drive) + a constant."""

    name: str
    mean: Callable[[Array], Array]
    link: Callable[[Array], Array]
    variance: Callable[[Array], Array]
    cumulant: Callable[[Array], Array]
    lowest: float = -np.inf
    highest: float = np.inf

    def check(self, responses: Array) -> None:
        """Raise unless the responses, whose last axis is cells, can come from this family."""
        if self.name == "gaussian":
            return
        wrong = (responses < 0) | (responses > self.highest) | (responses != np.rint(responses))
        if wrong.any():
            place = tuple(np.argwhere(wrong)[0])
            needs = "0 or 1" if self.highest == 1 else "whole counts of 0 or more"
            raise mvpa.InputError(
                f"The {self.name} family needs {needs}, but cell {place[-1]} has "
                f"{responses[place]:.9g}. Give spike counts as the pattern, neither as rates nor "
                'z-scored, with direction="encode"; or choose another family. Counts given as '
                "regressors do not stay counts when a permutation test gives them random phases."
            )

    def constant(self, responses: Array) -> Array:
        """Return the best constant mean for responses that are ... × bins × cells.

        A cell that never fires is credited with half a spike, since a rate of zero would make its
        first spike infinitely unlikely. One that always fires loses half a spike.
        """
        half = 0.5 / responses.shape[-2]
        mean = responses.mean(axis=-2, dtype=np.float64)
        return np.asarray(np.clip(mean, self.lowest + half, self.highest - half))


def _exp(drive: Array) -> Array:
    """Stay above zero, and low enough to be squared and summed."""
    limit = 300 if drive.dtype == np.float64 else 40
    return np.asarray(np.exp(np.clip(drive, -limit, limit)))


def _logistic(drive: Array) -> Array:
    """Stay strictly between 0 and 1."""
    return np.asarray(1 / (1 + _exp(-np.minimum(drive, 36))))


_FAMILIES = (
    Family("poisson", _exp, np.log, np.asarray, _exp, 0),
    Family("gaussian", np.asarray, np.asarray, np.ones_like, lambda drive: drive**2 / 2),
    Family(
        "bernoulli",
        _logistic,
        lambda mean: np.log(mean / (1 - mean)),
        lambda mean: mean * (1 - mean),
        lambda drive: np.logaddexp(0, drive),
        0,
        1,
    ),
)


def family_named(name: str) -> Family:
    """Return a family, or raise with the choices."""
    families = {family.name: family for family in _FAMILIES}
    mvpa.check_option("family", name, families)
    return families[name]
