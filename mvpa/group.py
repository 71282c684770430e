"""Inference across subjects, for single scores, regions, and maps on one grid."""

from mvpa.analysis.group.interval import bootstrap
from mvpa.analysis.group.prevalence import prevalence
from mvpa.analysis.group.results import (
    BootstrapResults,
    GroupResults,
    PrevalenceResults,
    SignFlipResults,
)
from mvpa.analysis.group.sign_flip import sign_flip

__all__ = [
    "BootstrapResults",
    "GroupResults",
    "PrevalenceResults",
    "SignFlipResults",
    "bootstrap",
    "prevalence",
    "sign_flip",
]
