"""Features of stimuli and spike trains, to serve as regressors."""

from mvpa.prepare.lags import lagged

__all__ = [
    "lagged",
]
