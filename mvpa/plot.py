"""Plots. Each draws on ``ax=``, or on a new figure, and returns the axes."""

from mvpa.view.plots.brain import brain
from mvpa.view.plots.design import acts, design, folds, timing
from mvpa.view.plots.models import filters, fits, likelihood, models
from mvpa.view.plots.rows import controls, regions, spaces
from mvpa.view.plots.scores import confusion, null, scores, tuning
from mvpa.view.plots.similarity import mds, rdm

__all__ = [
    "acts",
    "brain",
    "confusion",
    "controls",
    "design",
    "filters",
    "fits",
    "folds",
    "likelihood",
    "mds",
    "models",
    "null",
    "rdm",
    "regions",
    "scores",
    "spaces",
    "timing",
    "tuning",
]
