"""Encoding models of several feature spaces, and the ceiling that noise sets them."""

from mvpa.analysis.encoding.banded import BandedResults, banded
from mvpa.analysis.encoding.ceiling import NoiseCeiling, noise_ceiling
from mvpa.analysis.encoding.compare import compare_spaces
from mvpa.analysis.encoding.comparison import SpaceComparison

__all__ = [
    "BandedResults",
    "NoiseCeiling",
    "SpaceComparison",
    "banded",
    "compare_spaces",
    "noise_ceiling",
]
