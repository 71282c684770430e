"""Compare nine models of two simulated regions: one prefers stripes and the other rings."""

import numpy as np

import mvpa

rng = np.random.default_rng(0)
x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, 64)] * 2)
shapes = {"stripes": y, "rings": np.hypot(x, y), "bars": x}


def features_of(kind, contrast):
    """Ten noisy frames of one stimulus, as luminances from 0 to 1."""
    waves = np.cos(2 * np.pi * (8 * shapes[kind] + rng.random((10, 1, 1))))
    frames = 0.5 + contrast * (0.2 * waves + rng.uniform(-0.3, 0.3, waves.shape))
    return mvpa.features.gabor_energy(frames[None], cycles=8)[0]


labels, contrasts = np.repeat(list(shapes), 8), np.tile(np.geomspace(0.03, 1, 8), 3)
features = np.array([features_of(*stimulus) for stimulus in zip(labels, contrasts, strict=True)])
# The templates come from images of their own, which are never scored.
templates = {k: mvpa.template.from_examples(features_of(k, 1)) for k in ("stripes", "rings")}

match, energy = features @ np.transpose(list(templates.values())), features.mean(2)[..., None]
match, energy = match / match.mean(axis=(0, 1)), energy / energy.mean()
responses = np.mean(np.maximum(match - 0.5 * energy, 0) / (0.2 + energy), axis=1)
errors = np.full(responses.shape, 0.05)
responses += rng.normal(scale=errors)

subj = mvpa.Subject.from_arrays(responses, regressors=features, labels=labels, blocks=range(24))
print(mvpa.template.compare(subj, templates, categories=list(templates), standard_errors=errors))
