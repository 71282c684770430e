"""Each of a model's declarations must give the acts of its plain functions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mvpa.analysis.conformance.trial import ROUNDING, Trial, agree
from mvpa.plugin.contracts import Model
from mvpa.plugin.declarations import Batch, Hat, Path
from mvpa.plugin.pipeline import Pipeline, handed, train
from mvpa.plugin.samples import Samples
from mvpa.plugin.spectrum import Spectrum
from mvpa.subject.objects import Array, sealed

_SCRAMBLES = 3


def check_all(model: Model, trial: Trial) -> Iterator[str]:
    """Yield the name of each declaration that applies and holds."""
    if model.inner_products:
        (fit, held), inputs = trial.split, trial.samples()
        acts = train(Pipeline((), model), inputs[fit], trial.targets[fit]).test(inputs[held])
        _same(model, "inner_products", acts, _plain(model, trial))
        yield "inner_products"
    if model.path is not None:
        yield from _path(model, model.path, trial)
    if trial.inputs.ndim == trial.targets.ndim == 2:
        yield from _smoother(model, trial)
        yield from _evidence(model, trial)
        yield from _batch(model, trial)


def _plain(
    model: Model,
    trial: Trial,
    targets: Array | None = None,
    features: Any = slice(None),
    split: tuple[Array, Array] | None = None,
) -> Array:
    """Return the acts that `train` and `test` give on arrays."""
    (fit, held), inputs = split or trial.split, trial.inputs[:, features]
    targets = trial.targets if targets is None else targets
    scratchpad = model.call(model.train, inputs[fit], targets[fit], **model.settings)
    acts = model.call(model.test, inputs[held], scratchpad)
    return np.reshape(acts, (len(held), *targets.shape[1:]))


def _same(model: Model, declaration: str, acts: Any, plain: Array) -> None:
    agree(model, acts, plain, f"declares {declaration}, whose acts are not those of train and test")


def _sides(model: Model, trial: Trial) -> list[Samples | Array]:
    inputs = trial.samples()
    return [handed(model, inputs[side]) for side in trial.split]


def _hat_acts(hat: Hat, targets: Array) -> Array:
    reduced = hat.right @ targets
    acts = reduced if hat.left is None else hat.left @ reduced
    if hat.finish is None:
        return np.asarray(acts)
    return np.asarray(hat.finish(acts[None], (reduced.T @ reduced)[None], targets.sum(0)[None])[0])


def _smoother(model: Model, trial: Trial) -> Iterator[str]:
    if model.smoother is None:
        return
    arguments = *_sides(model, trial), trial.targets.shape[1]
    if (hat := model.call(model.smoother, *arguments, **model.settings)) is not None:
        for targets in trial.scrambled(_SCRAMBLES):
            acts = model.call(_hat_acts, hat, targets[trial.split[0]])
            _same(model, "a smoother", acts, _plain(model, trial, targets))
        yield "smoother"


def _spectrum_acts(spectrum: Spectrum, inputs: Array, targets: Array) -> list[Array]:
    mean = targets.mean(axis=0, dtype=np.float64) * spectrum.centred
    reduced = spectrum.right @ (inputs.T @ (targets - mean) if spectrum.primal else targets - mean)
    answers = []
    for i, gains in enumerate(spectrum.gains):
        acts = (spectrum.left * gains) @ reduced
        if spectrum.finishes is None:
            answers.append(acts + mean)
        else:
            arrays = acts, (reduced.T * gains) @ reduced, targets.sum(axis=0)
            answers.append(spectrum.finishes[i](*(array[None] for array in arrays))[0])
    return answers


def _path(model: Model, path: Path, trial: Trial) -> Iterator[str]:
    fit, targets = trial.split[0], trial.targets
    others = {name: value for name, value in model.settings.items() if name != path.setting}

    def values_for(targets: Array) -> list[Any]:
        return list(model.call(path.values, _sides(model, trial)[0], targets[fit], **others))

    def plain(value: Any, targets: Array) -> Array:
        return _plain(model.with_settings(**{path.setting: value}), trial, targets)

    if not (values := values_for(targets)):
        raise model.fault("declares a path with no values.")
    if (model.smoother or path.spectra) and values != values_for(trial.scrambled(2)[1]):
        raise model.fault("has a smoother, so its path's values must not depend on the targets.")
    values = values[:: max(1, len(values) // 3)][:3]
    expected = np.array([plain(value, targets) for value in values])
    yield "path"
    if path.acts is not None:
        training, tested = _sides(model, trial)
        walk = model.call(path.acts, training, targets[fit], tested, values, **others)
        _same(model, "a path", model.call(list, walk), expected)
        yield "path.acts"
    if path.spectra is not None and targets.ndim == 2:
        arguments = *_sides(model, trial), targets.shape[1], values
        if spectra := model.call(list, model.call(path.spectra, *arguments, **others)):
            inputs = trial.inputs[fit].reshape(len(fit), -1).astype(np.float64)
            for each in trial.scrambled(2):
                acts = [
                    a for s in spectra for a in model.call(_spectrum_acts, s, inputs, each[fit])
                ]
                _same(model, "spectra", acts, np.array([plain(value, each) for value in values]))
            yield "path.spectra"
    if path.per_output and targets.ndim == 2 and not trial.problem.classifies:
        picks = np.arange(targets.shape[1]) % len(values)
        wanted = np.take_along_axis(expected, picks[None, None], axis=0)[0]
        _same(model, "per_output", plain(np.asarray(values)[picks], targets), wanted)
        yield "path.per_output"


def _spheres(trial: Trial) -> list[Array]:
    """Return overlapping sets of features: a few, some more, and all."""
    features = np.arange(trial.inputs.shape[1])
    return [features[:3], features[:: max(2, len(features) // 12)], features]


def _evidence(model: Model, trial: Trial) -> Iterator[str]:
    if model.evidence is None:
        return
    (fit, held), inputs, spheres = trial.split, trial.inputs, _spheres(trial)
    arrays = inputs[fit], trial.targets[fit], inputs[held]
    if (evidence := model.call(model.evidence, *arrays, **model.settings)) is not None:
        sums = np.array([evidence.terms[sphere].sum(axis=0) for sphere in spheres])
        acts = sums if evidence.finish is None else model.call(evidence.finish, sums)
        for got, sphere in zip(acts, spheres, strict=True):
            plain = _plain(model, trial, features=sphere)
            shaped = got.reshape(plain.shape) if got.size == plain.size else got
            _same(model, "evidence", shaped, plain)
        yield "evidence"


def _batch(model: Model, trial: Trial) -> Iterator[str]:
    if model.batch is None:
        return
    spheres, splits = _spheres(trial), trial.problem.splits[:8]
    scrambles = np.array(trial.scrambled(min(2, model.batch_scrambles)))
    classifies, expected = trial.problem.classifies, None
    for guesses_suffice in (False, True)[: 1 + classifies]:
        batch = Batch(
            inputs=sealed(np.array(trial.inputs.T, order="C")),
            starts=np.cumsum([0, *map(len, spheres)], dtype=np.int32),
            members=np.concatenate(spheres).astype(np.int32),
            splits=splits,
            labels=scrambles.argmax(axis=2).astype(np.int16) if classifies else None,
            values=None if classifies else scrambles,
            n_outputs=scrambles.shape[2],
            guesses_suffice=guesses_suffice,
        )
        if (answer := model.call(model.batch, batch, **model.settings)) is None:
            continue
        expected = expected or [
            np.array(
                [np.vstack([_plain(model, trial, y, s, f) for f in splits]) for y in scrambles]
            )
            for s in spheres
        ]
        if len(answer) != len(spheres):
            raise model.fault(f"answered a batch of {len(spheres)} spheres with {len(answer)}.")
        for got, plain in zip(answer, expected, strict=True):
            if guesses_suffice and got.shape == plain.shape[:-1]:
                # A guess may differ only where the plain acts all but tie.
                chosen = np.take_along_axis(plain, got[..., None].astype(np.intp), axis=-1)[..., 0]
                if (plain.max(axis=-1) - chosen > ROUNDING * np.ptp(plain)).any():
                    raise model.fault("declares a batch, whose guesses are not those of test.")
            else:
                _same(model, "a batch", got, plain)
        yield "batch"
