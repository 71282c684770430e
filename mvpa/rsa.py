"""Representational similarity analysis: dissimilarity matrices, and their likeness to models."""

from mvpa.analysis.rsa.compare import Comparison, NoiseCeiling, compare, noise_ceiling
from mvpa.analysis.rsa.estimate import rdm
from mvpa.analysis.rsa.matrix import RDM, average, from_categories, from_features
from mvpa.analysis.rsa.searchlight import searchlight

__all__ = [
    "RDM",
    "Comparison",
    "NoiseCeiling",
    "average",
    "compare",
    "from_categories",
    "from_features",
    "noise_ceiling",
    "rdm",
    "searchlight",
]
