"""Features of stimuli and spike trains, to serve as regressors."""

from mvpa.prepare.embeddings import image_embeddings, word_vectors
from mvpa.prepare.gabor import GaborBank, gabor_bank, gabor_energy, pixels
from mvpa.prepare.lags import lagged
from mvpa.prepare.spikes import bin_spikes, coupling, history, spike_triggered_average, upsample

__all__ = [
    "GaborBank",
    "bin_spikes",
    "coupling",
    "gabor_bank",
    "gabor_energy",
    "history",
    "image_embeddings",
    "lagged",
    "pixels",
    "spike_triggered_average",
    "upsample",
    "word_vectors",
]
