"""Decode words from patterns through their semantic features, and tabulate the outcome."""

from mvpa.analysis.words.decoding import accuracy_by_components, decode
from mvpa.analysis.words.tables import accuracy_by_features, confusions, feature_errors, ranks

__all__ = [
    "accuracy_by_components",
    "accuracy_by_features",
    "confusions",
    "decode",
    "feature_errors",
    "ranks",
]
