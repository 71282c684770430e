import numpy as np
import pytest

import mvpa
from benchmarks.template import PARAMETERS, least_error, response, scaled, study
from checks import template_study

NORMALIZATIONS = dict(zip(("subtractive", "divisive", "both"), PARAMETERS.values(), strict=True))


def fit(features, responses, **settings):
    subj = mvpa.Subject.from_arrays(responses, regressors=features)
    return mvpa.fit(subj, mvpa.model("template", **settings), direction="encode")


@pytest.mark.parametrize("source", ["features", "images"])
def test_the_published_comparison(data, source):
    folder = data / "kay_yeatman2017"
    theirs = template_study.workspace(folder)
    features = theirs["f"].transpose(2, 0, 1)
    if source == "images":
        features = template_study.features_of_images(folder)
    with pytest.warns(mvpa.AnalysisWarning, match="is also scored"):
        ours = template_study.compare(features, theirs)
    template_study.assert_as_published(ours, features, theirs)
    assert len(ours.warnings) == 2


@pytest.mark.parametrize(("normalization", "names"), NORMALIZATIONS.items())
def test_planted_parameters_come_back_for_many_voxels(normalization, names):
    features, templates, *_ = study(channels=50)
    rng = np.random.default_rng(0)
    ranges = {"a": (-2, 2), "b": (0.02, 3), "c": (0.3, 1)}
    planted = {name: rng.uniform(*ranges[name], 40) for name in "a" + names}
    arrays = scaled(features, templates["word"])
    responses = [response(*arrays, **{k: v[i] for k, v in planted.items()}) for i in range(40)]
    fitted = fit(
        features, np.transpose(responses), template=templates["word"], normalization=normalization
    )
    for name, values in planted.items():
        assert fitted.scratchpad[name] == pytest.approx(values, rel=1e-3)


@pytest.mark.parametrize(("normalization", "names"), NORMALIZATIONS.items())
def test_no_start_of_least_squares_does_better(normalization, names):
    features, templates, responses, _ = study(channels=50)
    responses = np.column_stack([responses, np.random.default_rng(0).normal(size=23)])
    fitted = fit(features, responses, template=templates["face"], normalization=normalization)
    errors = np.sum((fitted.predict(features) - responses) ** 2, axis=0)
    assert fitted.scratchpad["error"] == pytest.approx(errors)
    for error, y in zip(errors, responses.T, strict=True):
        assert error <= least_error(*scaled(features, templates["face"]), y, names) * (1 + 1e-5)


def test_the_true_template_beats_its_controls():
    features, templates, responses, labels = study(channels=200)
    subj = mvpa.Subject.from_arrays(
        responses[:, 0], regressors=features, labels=labels, items=np.arange(23) // 2
    )
    controls = {
        "mixed": mvpa.template.mixed(*templates.values()),
        "non-selective": mvpa.template.non_selective(200),
        "random": mvpa.template.random(200),
    }
    comparison = mvpa.template.compare(subj, templates | controls, categories=["word"])
    assert comparison.to_frame()[0].idxmax() == "template word"
    assert comparison.training_errors["flat"].shape == (12, 1)
    errors = comparison.predictions["template word"] - comparison.responses
    score = 1 - np.sum(errors**2) / np.sum(comparison.responses**2)
    assert comparison.scores["template word"] == pytest.approx([score])
    assert not comparison.warnings


def test_mixing_ignores_the_templates_lengths():
    assert mvpa.template.mixed([3, 4], [0, 100]) == pytest.approx([0.3, 0.9])
    with pytest.raises(mvpa.InputError, match="not all zero"):
        mvpa.template.mixed([3, 4], [0, 0])


def test_a_category_that_was_never_trained_gets_the_mean():
    subj = mvpa.Subject.from_arrays([1.0, 3, 8, 5], labels=list("aabc"), blocks=range(4))
    results = mvpa.cross_validate(subj, "category", direction="encode", folds="blocks")
    assert [fold.acts.item() for fold in results.iterations] == [3, 1, 3, 4]


def test_the_ceiling_is_the_signals_share_of_the_power():
    rng = np.random.default_rng(0)
    noise = np.array([0, 1, 3.0])
    responses = 2 + rng.normal(size=(2000, 1)) + noise * rng.normal(size=(2000, 3))
    ceilings = mvpa.template.noise_ceiling(responses, np.tile(noise, (2000, 1)), signals=20)
    assert ceilings == pytest.approx(5 / (5 + noise**2), abs=0.03)


@pytest.mark.parametrize(
    ("shift", "settings", "message"),
    [
        (0, {}, "needs a value for template"),
        (0, {"template": np.ones(7)}, "must be channels"),
        (0, {"template": np.zeros(8)}, "not all zero"),
        (0, {"template": np.ones(8), "normalization": "divisiv"}, "Did you mean 'divisive'"),
        (-1, {"template": np.ones(8)}, "features of 0 or more"),
    ],
)
def test_bad_input_is_explained(shift, settings, message):
    features, _, responses, _ = study(channels=8)
    with pytest.raises(mvpa.InputError, match=message):
        fit(features + shift, responses, **settings)
