from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

import mvpa
from mvpa.plugin.registry import registry

SETTINGS = {
    ("step", "searchlight"): {"radius": 3.0, "k": 4, "model": "gnb"},
    ("model", "banded_ridge"): {"spaces": [3, 5]},
    ("model", "template"): {"template": [1.0, 0.5, 0.1]},
    ("step", "xcorr"): {"k": 5},
    ("step", "stability"): {"k": 5},
    ("step", "pca"): {"components": 5},
}
BUILT_IN = {
    f"{kind}-{name}": entry.plugin.with_settings(**SETTINGS.get((kind, name), {}))
    for kind, entries in registry().entries.items()
    for name, entry in entries.items()
    if entry.distribution == "mvpa-toolbox"
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_passes(name):
    assert "determinism" in mvpa.check_plugin(BUILT_IN[name])


def test_names_estimators_pipelines_and_subjects_are_taken(make_subject):
    assert {"smoother", "path.per_output"} <= set(mvpa.check_plugin("ridge"))
    assert "back" in mvpa.check_plugin(mvpa.pipeline(StandardScaler(), RidgeClassifier()))
    tuned = mvpa.model("ridge", alpha=mvpa.Tune([1, 10]))
    assert "test batch" in mvpa.check_plugin(tuned, make_subject(), direction="encode")
    with pytest.raises(mvpa.InputError, match=r"refused all .* either k or r"):
        mvpa.check_plugin(mvpa.step("xcorr"))


def train(inputs, targets, *, scale=1.0):
    return {"weights": scale * inputs.T @ (targets - targets.mean(axis=0))}


def project(inputs, scratchpad):
    return inputs @ scratchpad["weights"]


def spoil(array):
    array -= 1
    return array


def noise(shape):
    return np.random.default_rng().random(shape)


def remembering():
    """A model that knows a test sample from the fold in which it trained."""
    memory = {}

    def learn(inputs, targets):
        memory.update({x.tobytes(): y for x, y in zip(inputs, targets, strict=True)})
        return np.zeros(targets.shape[1])

    return mvpa.Model("m", learn, lambda inputs, y: [memory.get(x.tobytes(), y) for x in inputs])


def wrong(function):
    return lambda *arrays, **settings: function(*arrays, **settings) * 1.01


def batch_acts(batch, shift=0):
    spheres = np.split(batch.members, batch.starts[1:-1])
    acts = [
        [
            np.vstack([project(x[held], train(x[fit], y[fit])) for fit, held in batch.splits])
            for y in batch.targets
        ]
        for x in (batch.inputs[sphere].T for sphere in spheres)
    ]
    return np.roll(np.argmax(acts, -1), shift) if batch.guesses_suffice else np.array(acts)


def evidence(inputs, targets, tested, gain=1.0):
    return mvpa.Evidence(gain * tested.T[:, :, None] * train(inputs, targets)["weights"][:, None])


def hat(inputs, tested, n_outputs, scale=1.0):
    return mvpa.Hat(scale * (inputs - inputs.mean(axis=0)).T, tested)


def spectra(inputs, tested, n_outputs, values, centred=False):
    gains = np.outer(values, np.ones(inputs.shape[1]))
    yield mvpa.Spectrum(tested, gains, (inputs - inputs.mean(axis=0)).T, centred=centred)


def walk(inputs, targets, tested, values):
    return (project(tested, train(inputs, targets, scale=value)) for value in values)


MODEL = mvpa.Model("m", train, project)
PATH = mvpa.Path("scale", lambda inputs, targets: [1.0, 2.0], walk, spectra=spectra)
STEP = mvpa.Step("s", train, project, back=lambda w, pad: pad["weights"] @ w)
ANOVA, MSE = mvpa.step("anova", k=4), mvpa.perfmet("mse")
MAXCLASS = mvpa.perfmet("balanced_maxclass")
SHUFFLE = mvpa.Scrambler("s", lambda targets, selectors, rng: rng.permutation(targets))


def test_true_declarations_pass():
    model = replace(MODEL, smoother=hat, path=PATH, evidence=evidence, batch=batch_acts)
    assert {"smoother", "path.acts", "path.spectra", "evidence", "batch"} < set(
        mvpa.check_plugin(model)
    )
    assert "back" in mvpa.check_plugin(STEP)
    assert "chance on noise" in mvpa.check_plugin(SHUFFLE)


BROKEN = [
    (MODEL, {"test": lambda x, pad: project(x, pad).T}, "shaped"),
    (MODEL, {"test": lambda x, pad: project(x, pad).squeeze()}, "shaped"),
    (MODEL, {"train": lambda x, y: train(spoil(x), y)}, "changed the arrays that its train"),
    (MODEL, {"train": lambda x, y: train(x, spoil(y))}, "changed the arrays that its train"),
    (MODEL, {"test": lambda x, pad: project(spoil(x), pad)}, "changed the arrays that its test"),
    (MODEL, {"train": lambda x, y: train(x + noise(x.shape), y)}, "two answers"),
    (MODEL, {"test": lambda x, pad: project(x - x.mean(axis=0), pad)}, "rest of the test batch"),
    (remembering(), {}, "not at chance"),
    (MODEL, {"acts_are": "probabilities"}, "do not sum to 1"),
    (
        MODEL,
        {
            "train": lambda x, y: train(x.shifted() if hasattr(x, "origin") else x**3, y),
            "inner_products": True,
        },
        "declares inner_products",
    ),
    (MODEL, {"smoother": lambda x, t, n: mvpa.Hat(t @ x.T)}, "declares a smoother"),
    (MODEL, {"path": replace(PATH, acts=lambda *a: list(walk(*a))[::-1])}, "declares a path"),
    (MODEL, {"path": replace(PATH, spectra=lambda *a: spectra(*a, True))}, "declares spectra"),
    (MODEL, {"path": replace(PATH, values=lambda x, y: y[:9, 0] + 1)}, "depend on the targets"),
    (
        MODEL,
        {
            "train": lambda x, y, scale=1: train(x, y, scale=np.mean(scale)),
            "path": replace(PATH, per_output=True),
        },
        "declares per_output",
    ),
    (MODEL, {"evidence": lambda *arrays: evidence(*arrays, 1.01)}, "declares evidence"),
    (MODEL, {"batch": wrong(batch_acts)}, "batch, whose acts"),
    (MODEL, {"batch": lambda batch: batch_acts(batch, 1)}, "batch, whose guesses"),
    (STEP, {"apply": lambda x, pad: project(x, pad).T}, "shaped"),
    (STEP, {"apply": lambda x, pad: project(spoil(x), pad)}, "changed the arrays"),
    (STEP, {"apply": lambda x, pad: x + noise(x.shape)}, "two answers"),
    (STEP, {"apply": lambda x, pad: x - x.mean(axis=0)}, "rest of the test batch"),
    (STEP, {"reads_targets": False}, "raised AttributeError"),
    (STEP, {"back": wrong(STEP.back)}, "declares back"),
    (STEP, {"selects": True}, "ascending positions"),
    (ANOVA, {"apply": wrong(ANOVA.apply)}, "not the inputs at"),
    (MSE, {"score": lambda acts, y: 0.5}, "must return a dict"),
    (MSE, {"score": lambda acts, y: MSE.score(spoil(acts), y)}, "changed the arrays"),
    (MSE, {"score": lambda acts, y: {"perf": noise(())}}, "two answers"),
    (MSE, {"greater_is_better": True}, "greater_is_better=True, but"),
    (MAXCLASS, {"chance": 0.5}, "declares a chance of 0.5"),
    (MSE, {"tally": mvpa.perfmet("r2").tally}, "misses its plain scores"),
    (mvpa.perfmet("xcorr"), {"pooled": True}, "do not add over folds"),
    (MAXCLASS, {"tally": replace(MAXCLASS.tally, squares=True)}, "declares squares"),
    (MAXCLASS, {"hit_weights": np.ones_like}, "declares hit_weights"),
    (SHUFFLE, {"scramble": lambda y, s, rng: y[1:]}, "shaped"),
    (SHUFFLE, {"scramble": lambda y, s, rng: rng.permuted(y, axis=0)}, "exactly one category"),
    (SHUFFLE, {"scramble": lambda y, s, rng: rng.permuted(y, axis=1, out=y)}, "changed the arr"),
    (SHUFFLE, {"scramble": lambda y, s, rng: y[noise(len(y)).argsort()]}, "two answers"),
    (SHUFFLE, {"scramble": lambda y, s, rng: y[::-1]}, "one answer whatever"),
    (
        SHUFFLE,
        {"scramble": lambda y, s, rng: np.r_[rng.permutation(y[:9]), y[9:]]},
        "not at chance",
    ),
    (SHUFFLE, {"plan": mvpa.scrambler("circular").plan}, "unlike those of scramble"),
]


@pytest.mark.parametrize(("plugin", "changes", "message"), BROKEN, ids=[b[2] for b in BROKEN])
def test_each_way_to_break_a_contract_is_caught(plugin, changes, message):
    with pytest.raises(mvpa.PluginError, match=f"{plugin.kind} '{plugin.name}' .*{message}"):
        mvpa.check_plugin(replace(plugin, **changes))
