"""The Gabor bank, and the Template model's comparison of nine models."""

from itertools import product

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import fftconvolve

import mvpa
from benchmarks.harness import Row, agree, timed

#: The starts of Kay and Yeatman (2017) for b and c; a starts at 10.
STARTS = {"b": (0.01, 0.05, 0.1, 0.5, 1, 5, 10), "c": (0, 0.5, 1, 1.5, 2, 3, 5)}
PARAMETERS = {", subtractive": "c", ", divisive": "b", "": "bc"}


def convolved_energy(image, bank):
    """Each quadrature pair is one complex kernel, and all go into one call."""
    kernels = (bank.kernels[:, 0] + 1j * bank.kernels[:, 1]).astype(np.complex64)
    full = fftconvolve(image[None] - 0.5, kernels[:, ::-1, ::-1], axes=(1, 2))
    places = (bank.centres + (kernels.shape[-1] - 1) / 2).astype(int)
    energy = np.abs(full[:, places][:, :, places]).T
    return (energy / (0.5 + energy.mean(axis=-1, keepdims=True))).ravel()


def bench_gabor():
    for count, size, cycles in ((230, 250, 50 / 3), (1000, 64, 7)):
        images = np.random.default_rng(0).random((count, size, size), dtype=np.float32)
        yield gabor_row(images, cycles, 10 if size == 250 else 2)


def gabor_row(images, cycles, target):
    count, size, _ = images.shape
    bank = mvpa.features.gabor_bank(size, cycles)
    peer, theirs = timed(lambda: [convolved_energy(image, bank) for image in images], 1)
    seconds, ours = timed(lambda: mvpa.features.gabor_energy(images, cycles))
    agree(np.abs(ours[:, 0] - theirs).max(), 0, 1e-5)
    job = f"Gabor energy: {count:,} images of {size} × {size}"
    return Row(job, "`fftconvolve`", peer, seconds, target)


def response(match, energy, a, b=None, c=None):
    drive = match if c is None else np.maximum(match - c * energy, 0)
    return a * (drive if b is None else drive / (b + energy)).mean(axis=1)


def scaled(features, template):
    match, energy = features @ template, features.mean(axis=2, dtype=float)
    return match / match.mean(), energy / energy.mean()


def least_error(match, energy, responses, names):
    """Return the least training error that `least_squares` reaches from any start."""

    def residuals(values):
        others = dict(zip(names, values[1:], strict=True))
        return response(match, energy, values[0], **others) - responses

    fits = [
        least_squares(residuals, (10, *start), method="lm", ftol=1e-6, xtol=1e-6)
        for start in product(*(STARTS[name] for name in names))
    ]
    # A negative b puts a pole among the stimuli.
    return min((2 * fit.cost for fit in fits if names == "c" or fit.x[1] > 0), default=np.inf)


def peer_errors(features, templates, responses, folds):
    """Return each Template model's training errors, folds × regions, leaving one stimulus out."""
    errors = {}
    for (name, template), (suffix, names) in product(templates.items(), PARAMETERS.items()):
        arrays = (*scaled(features, template), responses)
        kept = ([np.delete(array, fold, axis=0) for array in arrays] for fold in folds)
        errors[f"template {name}{suffix}"] = np.array(
            [[least_error(match, energy, y, names) for y in ys.T] for match, energy, ys in kept]
        )
    return errors


def study(seed=0, channels=8192):
    """23 stimuli of 10 frames at various contrasts, and two regions that follow the model."""
    rng = np.random.default_rng(seed)
    prototypes, kinds = rng.random((3, channels)) ** 4, np.arange(23) % 3
    features = prototypes[kinds, None] * rng.uniform(0.3, 1, (23, 10, 1))
    features += rng.random(features.shape) ** 4
    features = (features * np.geomspace(0.03, 1, 23)[:, None, None]).astype(np.float32)
    templates = {"word": prototypes[0], "face": prototypes[1]}
    signals = [response(*scaled(features, t), 1.5, 0.1, 0.7) for t in templates.values()]
    responses = np.transpose(signals) + 0.05 * rng.standard_normal((23, 2))
    return features, templates, responses, np.array(["word", "face", "other"])[kinds]


def bench_nine_models():
    features, templates, responses, labels = study()

    def compare():
        subj = mvpa.Subject.from_arrays(
            responses, regressors=features, labels=labels, blocks=np.arange(23)
        )
        return mvpa.template.compare(subj, templates, categories=list(templates))

    folds = [0, 8, 16, 22]
    peer, theirs = timed(lambda: peer_errors(features, templates, responses, folds), 1)
    seconds, ours = timed(compare)
    excess = max((ours.training_errors[name][folds] / theirs[name]).max() for name in theirs)
    agree(max(excess, 1), 1, 1e-5)
    job = "Template: nine models, two regions, leave one of 23 out"
    note = "peer: 4 folds, scaled; our training error is never higher"
    yield Row(job, "`least_squares` from each start", peer * 23 / len(folds), seconds, 10, note)
