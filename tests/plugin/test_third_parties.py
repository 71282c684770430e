"""Distributions that are found through real entry points, and the commands for their authors."""

import runpy
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import mvpa
from mvpa.plugin import registry
from mvpa.study.cli import app

OFFER = """
import dataclasses, mvpa
borrowed = dataclasses.replace(mvpa.model("ridge", alpha=7.0), name={!r})
@mvpa.hookimpl
def mvpa_models():
    return {}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay distributions out as an installer would, before a registry that has not loaded."""
    monkeypatch.setattr(registry, "_loaded", [])
    monkeypatch.chdir(tmp_path)

    def install(distribution, code=None, point="plugin", module=None):
        module = module or distribution.replace("-", "_")
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[mvpa]\n{point} = {module}\n")
        if code is not None:
            (tmp_path / f"{module}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        registry._loaded.clear()

    return install


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_broken_and_duplicate_plugins_are_named_while_the_rest_load(install, make_subject):
    faults = {
        "a-missing": ("import not_installed", "did not load: ModuleNotFoundError"),
        "b-exits": ("raise SystemExit('no licence')", "no licence"),
        "c-misspelt": (OFFER.format("c", "[]").replace("_models", "_model"), "'mvpa_model'"),
        "d-unmarked": (OFFER.format("d", "[]").replace("@mvpa.hookimpl", ""), "no function"),
        "e-no-list": (OFFER.format("e", "borrowed"), "not a list of mvpa.Model"),
        "f-usurper": (OFFER.format("lda", "[borrowed]"), "because mvpa-toolbox has"),
        "h-second": (OFFER.format("good", "[borrowed]"), "because g-good has"),
    }
    for distribution, (code, _) in faults.items():
        install(distribution, code)
    install("g-good", OFFER.format("good", "[borrowed]"))
    with pytest.warns(mvpa.AnalysisWarning) as caught:
        assert mvpa.cross_validate(make_subject(), "good").total_perf > 0.6
    for warning, (distribution, (_, message)) in zip(caught, faults.items(), strict=True):
        assert f"of {distribution} " in str(warning.message)
        assert message in str(warning.message)
    assert "shrinkage" in mvpa.model("lda").defaults
    with pytest.raises(mvpa.InputError, match=r"Unknown model 'a'.* a-missing did not load"):
        mvpa.model("a")
    lines = [line.split() for line in run("plugins").splitlines()]
    assert ["good", "g-good", "alpha=7.0,", "intercept=True"] in lines
    assert len(lines) - 1 - lines.index(["Problems"]) == len(faults)


def test_registering_again_replaces_a_scripts_plugin_but_no_installed_one(install):
    def register(name, alpha):
        ridge = mvpa.model("ridge")
        model = mvpa.Model(name, ridge.train, ridge.test, settings={"alpha": alpha})
        mvpa.register(SimpleNamespace(mvpa_models=mvpa.hookimpl(lambda: [model])))

    register("mine", 1)
    register("mine", 2)
    assert mvpa.model("mine").settings == {"alpha": 2}
    with pytest.warns(mvpa.AnalysisWarning, match="is ignored"):
        register("ridge", 3)
    assert not mvpa.model("ridge").settings


def test_a_new_plugin_passes_its_own_tests(install, tmp_path, monkeypatch):
    assert "pip install -e" in run("new-plugin", "my-centroid")
    folder = tmp_path / "my-centroid"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    ((point, module),) = project["entry-points"]["mvpa"].items()
    monkeypatch.syspath_prepend(folder / "src")
    install(project["name"], point=point, module=module)
    found = runpy.run_path(str(folder / "tests" / "test_my_centroid.py"))
    assert len([test() for name, test in found.items() if name.startswith("test_")]) == 3
    assert "mvpa-my-centroid  power=2.0" in run("plugins")


@pytest.mark.parametrize(
    ("name", "message"),
    [("../up", "cannot name"), ("lda", "taken"), ("plugins", "taken"), ("kept", "exists already")],
)
def test_new_plugin_overwrites_nothing(install, tmp_path, name, message):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "README.md").write_text("mine")
    with pytest.raises(mvpa.InputError, match=message):
        run("new-plugin", name)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]


def train_ridge(trainpats, traintargs, args):
    system = trainpats @ trainpats.T + args["penalty"] ** 2 * np.eye(len(trainpats))
    return {"betas": np.linalg.solve(system, trainpats @ traintargs.T)}


def apply_ridge(testpats, testtargs, scratchpad):
    return scratchpad["betas"].T @ testpats, {**scratchpad, "testtargs": testtargs}


def test_a_princeton_pair_runs_as_ported_and_never_sees_the_test_targets(make_subject):
    subj, ported = make_subject(), mvpa.Model.from_princeton(train_ridge, apply_ridge)
    results = mvpa.cross_validate(subj, mvpa.model(ported, penalty=10))
    expected = mvpa.cross_validate(subj, mvpa.model("ridge", alpha=100, intercept=False))
    fold = results.iterations[0]
    assert fold.acts == pytest.approx(expected.iterations[0].acts)
    assert fold.scratchpad["testtargs"].shape == (3, 18)
    assert np.isnan(fold.scratchpad["testtargs"]).all()
    mvpa.check_plugin(mvpa.model(ported, penalty=10))
    turned = mvpa.Model.from_princeton(train_ridge, lambda x, y, pad: (x.T @ pad["betas"], pad))
    with pytest.raises(mvpa.PluginError, match=r"'ridge' .* conditions × timepoints"):
        mvpa.cross_validate(subj, mvpa.model(turned, penalty=10))
