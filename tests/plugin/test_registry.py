import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.neighbors import NearestCentroid

import mvpa


def train(inputs, targets):
    return {"centroids": targets.T @ inputs / targets.sum(axis=0)[:, None]}


def distances(inputs, scratchpad):
    return -np.linalg.norm(inputs[:, None] - scratchpad["centroids"], axis=2)


def hit_rate(acts, targets):
    return {"perf": float(np.mean(acts.argmax(axis=1) == targets.argmax(axis=1)))}


def test_annotations_may_name_what_only_a_type_checker_imports(make_subject):
    def annotated(inputs: NDArray, targets: NDArray, *, unused: Fraction = 1):  # noqa: F821
        return train(inputs, targets)

    subj, model = make_subject(), mvpa.Model("annotated", annotated, distances)
    assert model.defaults == {"unused": 1}
    plain = mvpa.cross_validate(subj, mvpa.Model("plain", train, distances))
    assert mvpa.cross_validate(subj, model).total_perf == plain.total_perf


def test_a_plugin_works_from_a_script_and_by_name(make_subject):
    subj, model = make_subject(), mvpa.Model("test_centroid", train, distances)
    x, y = subj.patterns["pattern"].data, subj.regressors["conditions"].codes
    expected = cross_val_score(
        NearestCentroid(), x, y, groups=subj.runs, cv=LeaveOneGroupOut()
    ).mean()
    results = mvpa.cross_validate(
        subj, model, perfmet=mvpa.Perfmet("hits", hit_rate), permutations=19
    )
    assert (results.total_perf, results.p) == pytest.approx((expected, 0.05))
    mvpa.register(SimpleNamespace(mvpa_models=mvpa.hookimpl(lambda: [model])))
    assert mvpa.cross_validate(subj, "test_centroid").total_perf == pytest.approx(expected)


def test_a_misspelt_setting_lists_the_right_ones():
    with pytest.raises(mvpa.InputError, match="'alpha', 'intercept'"):
        mvpa.model("ridge", penalty=3)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (lambda inputs, scratchpad: 1 / 0, "raised ZeroDivisionError"),
        (lambda inputs, scratchpad: distances(inputs, scratchpad).T, "shaped"),
        (lambda inputs, scratchpad: distances(inputs, scratchpad) * np.nan, "NaN"),
    ],
)
def test_a_failure_names_the_plugin_and_the_fold(make_subject, test, message):
    with pytest.raises(mvpa.PluginError, match=f"model 'mine' .*{message}.*fold 0"):
        mvpa.cross_validate(make_subject(), mvpa.Model("mine", train, test))


def test_importing_loads_no_plugin_or_heavy_library():
    code = "import sys, mvpa.folds; from mvpa import cross_validate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mvpa_plugins", "sklearn", "pandas", "scipy", "numba"} & set(loaded)
