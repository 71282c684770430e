"""Look into a GLM: its filters, and its path from a weak prior to a strong one."""

from mvpa.analysis.glm import (
    FilterPath,
    Filters,
    LikelihoodPath,
    filter_path,
    filters,
    likelihood_path,
)

__all__ = ["FilterPath", "Filters", "LikelihoodPath", "filter_path", "filters", "likelihood_path"]
