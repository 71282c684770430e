import dataclasses
import json
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import mvpa
from mvpa.io.store import FORMAT_VERSION
from mvpa.io.stored_types import LEFT_OUT, STORED_TYPES


def assert_same(a, b):
    if isinstance(a, mvpa.Model | mvpa.Step):
        assert (a.name, a.train) == (b.name, b.train)
        assert_same(a.settings, b.settings)
    elif isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b, check_index_type=False)
    elif hasattr(a, "__array__") and not np.isscalar(a):
        np.testing.assert_array_equal(np.asarray(a), b, strict=True)
    elif dataclasses.is_dataclass(a):
        assert type(a) is type(b)
        for field in dataclasses.fields(a):
            if field.name != "problem":
                assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, Mapping):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, list | tuple):
        assert type(a) is type(b)
        for x, y in zip(a, b, strict=True):
            assert_same(x, y)
    else:
        assert a == b or (a != a and b != b)


def again(obj, folder, **options):
    mvpa.save(obj, folder / "stored.h5")
    return mvpa.load(folder / "stored.h5", **options)


@pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")
def test_subjects_results_and_models_come_back_whole(make_subject, tmp_path):
    subj = make_subject(features=100, mask=mvpa.Mask(np.ones((5, 5, 4)), np.diag([2, 3, 4, 1])))
    model = mvpa.pipeline(mvpa.step("anova", k=mvpa.Tune([5, 50])), "lda")
    fitted = mvpa.fit(subj, model)
    for obj in (
        subj,
        mvpa.cross_validate(subj, permutations=9),
        mvpa.cross_validate(subj, model),
        fitted,
    ):
        loaded = again(obj, tmp_path)
        assert_same(obj, loaded)
        assert repr(loaded) == repr(obj)
    np.testing.assert_array_equal(loaded.predict(subj), fitted.predict(subj))


SHAPES = npst.array_shapes(min_dims=0, min_side=0)
ARRAYS = npst.arrays(st.sampled_from(["f4", "f8", "i1", "u8", "?", "c16"]), SHAPES)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | ARRAYS
KEYS = st.text() | st.integers() | st.tuples(st.integers())
TREES = st.recursive(
    LEAVES, lambda t: st.lists(t) | st.tuples(t, t) | st.dictionaries(KEYS, t), max_leaves=8
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(TREES)
def test_any_plain_data_comes_back(tmp_path_factory, tree):
    assert_same([tree], again([tree], tmp_path_factory.getbasetemp()))


def test_tables_and_text_come_back(tmp_path):
    table = pd.DataFrame({"région": ["=1+1", "a"], "p": [0.5, np.nan], "n": [1, 2]})
    value = [table, table.set_index("région"), np.array(["é", ""])]
    assert_same(value, again(value, tmp_path))


def test_what_is_not_plain_data_is_named_and_the_rest_kept(make_subject, tmp_path):
    subj = make_subject()
    mine = mvpa.Model(
        "ridge", lambda x, y: {"w": x.T @ y, "hook": print}, lambda x, pad: x @ pad["w"]
    )
    fitted = mvpa.fit(subj, mine)
    with pytest.warns(mvpa.AnalysisWarning, match=r"scratchpad\['hook'\]"):
        loaded = again(fitted, tmp_path)
    with pytest.raises(mvpa.InputError, match="plugins="):
        loaded.predict(subj)
    loaded = mvpa.load(tmp_path / "stored.h5", plugins=[mine])
    np.testing.assert_array_equal(loaded.predict(subj), fitted.predict(subj))


def test_damage_is_an_error_and_never_other_numbers(make_subject, tmp_path):
    subj, path = make_subject(features=100), tmp_path / "subj.h5"
    mvpa.save(subj, path)
    whole, noticed = path.read_bytes(), 0
    for place in np.random.default_rng(0).integers(len(whole), size=60):
        for spoilt in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :],
        ):
            path.write_bytes(spoilt)
            try:
                assert_same(subj, mvpa.load(path))
            except mvpa.InputError:
                noticed += 1
    assert noticed > 100


def test_a_newer_version_is_refused(make_subject, tmp_path):
    again(make_subject(), tmp_path)
    with h5py.File(tmp_path / "stored.h5", "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(mvpa.InputError, match=r"version 2.*Upgrade"):
        mvpa.load(tmp_path / "stored.h5")


@pytest.mark.parametrize("delay", [0.003, 0.02, 0.06])
def test_a_killed_save_leaves_a_whole_file(tmp_path, delay):
    code = (
        "import sys, numpy, mvpa\n"
        "for n in range(10**4):\n"
        "    mvpa.save([numpy.full(2_000_000, n)], sys.argv[1])\n"
        "    print(flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path / "f.h5"], stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        time.sleep(delay)
        child.send_signal(signal.SIGKILL)
    (array,) = mvpa.load(tmp_path / "f.h5")
    assert array.shape == (2_000_000,) and np.ptp(array) == 0


def test_a_file_of_version_1_opens(tmp_path):
    stored = mvpa.load(Path(__file__).with_name("version_1.h5"))
    subj, results = stored["subject"], stored["results"]
    redone = mvpa.cross_validate(subj, mvpa.pipeline(mvpa.step("anova", k=4), "ridge"))
    assert redone.total_perf == results.total_perf
    np.testing.assert_allclose(redone.iterations[0].acts, results.iterations[0].acts, atol=1e-6)
    for fitted, own, predicted in stored.pop("fits"):
        np.testing.assert_allclose(fitted.predict(own), predicted, atol=1e-5)
    assert all(repr(value) for value in stored.values())
    rarer = ("noise_ceiling", "filters", "filter_path", "likelihood_path", "templates")
    page = mvpa.report({name: stored[name] for name in rarer}, tmp_path / "old.html")
    assert page.read_text("utf-8").count("<img") == 6


def test_every_stored_type_and_field_is_pinned():
    """A failure means that the format has changed; see pinned.py and mvpa/io/stored_types.py."""
    pinned = defaultdict(set)

    def note(node):
        if "object" in node:
            pinned[node["object"]].update(node["fields"])
        return node

    with h5py.File(Path(__file__).with_name(f"version_{FORMAT_VERSION}.h5")) as file:
        json.loads(file["manifest"][()].tobytes(), object_hook=note)
    for tag, name in {*LEFT_OUT, ("Iteration", "learnt")}:
        pinned[tag].add(name)
    fields = {tag: dataclasses.fields(resolve_name(place)) for tag, place in STORED_TYPES.items()}
    assert pinned == {tag: {field.name for field in own} for tag, own in fields.items()}


def test_scratchpads_are_stored_once_or_left_out(make_subject, tmp_path):
    results = mvpa.cross_validate(make_subject(features=5000), "ridge", permutations=9)
    fold, size = again(results, tmp_path).iterations[0], (tmp_path / "stored.h5").stat().st_size
    assert fold.scratchpad is fold.trained.scratchpad
    mvpa.save(results, tmp_path / "light.h5", scratchpads=False)
    light = mvpa.load(tmp_path / "light.h5")
    assert (tmp_path / "light.h5").stat().st_size < size / 4
    assert repr(light) == repr(results)
    assert_same(light.iterations[0].acts, fold.acts)
