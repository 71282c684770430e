from dataclasses import replace
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest

import mvpa
from mvpa.validation.fold_words import fold_words
from mvpa.view.page.methods import methods
from mvpa.view.page.verdicts import verdict
from mvpa.view.phrases import p_text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_page_is_self_contained_and_keeps_text_as_text(results, maps, tmp_path):
    marked = replace(results, warnings=("<i>w</i>",), history=("Repair: <u>r", *results.history))
    figures, sections = plt.get_fignums(), {"<script>1": marked, "{{ 1 + 1 }}": maps}
    page = Page(mvpa.report(sections, tmp_path / "a" / "r.html", title="<em>", notes="</ul>gone"))
    assert not {"script", "i", "u", "em"} & set(page.tags)
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert page.tags.count("img") == 7
    order = [
        "</ul>gone",
        "<script>1",
        "p = 0.025",
        "{{ 1 + 1 }}",
        "<i>w</i>",
        "<u>r",
        "=1+1",
        "7 in cross",
    ]
    places = [page.text.index(text) for text in order]
    assert places == sorted(places)
    assert plt.get_fignums() == figures


def test_a_stored_result_gives_the_same_page(results, tmp_path):
    mvpa.save(results, tmp_path / "r.mvpa")
    pair = (results, "a.html"), (mvpa.load(tmp_path / "r.mvpa"), "b.html")
    fresh, stored = (mvpa.report(one, tmp_path / name).read_bytes() for one, name in pair)
    assert fresh == stored


def test_each_kind_of_result_has_a_section(subj, results, maps, by_region, spaces, tmp_path):
    rdm = mvpa.rsa.rdm(subj)
    model = mvpa.rsa.from_categories(dict(zip(rdm.conditions, "aabb", strict=True)))
    noise = np.random.default_rng(0).normal(scale=0.05, size=(6, 72))
    group = mvpa.group.sign_flip([replace(maps, scores=maps.scores + each) for each in noise])
    importance = mvpa.importance_map(results)
    kinds = [
        subj,
        by_region[0],
        group,
        mvpa.group.prevalence(by_region),
        mvpa.group.bootstrap(by_region),
        rdm,
        mvpa.rsa.compare(rdm, {"pairs": model}),
        spaces,
        replace(importance, values=importance.values[:1], conditions=("$^^$",)),
        mvpa.fit(subj),
    ]
    page = Page(mvpa.report(kinds, tmp_path / "all.html"))
    assert page.tags.count("section") == len(kinds)
    assert page.tags.count("img") == 12
    assert "_b over $a" in page.text


def test_verdicts_claim_no_more_than_the_test(results):
    def changed(p, **fields):
        return verdict(replace(results, ps={"balanced_maxclass": p}, **fields))

    assert changed(0.05).status == "significant"
    assert changed(0.0501).status == "not significant"
    assert changed(0.5, smallest_p=0.1).status == "inconclusive"
    assert changed(0.01, peeked=True).status == "peeked"
    assert "not the chance level" in changed(0.01, total_perfs={"balanced_maxclass": 0.2}).limits
    untested = verdict(replace(results, ps={}, nulls={}))
    assert untested.status == "not tested"
    assert "p =" not in untested.finding
    assert float(p_text(0.050001)) > 0.05


def test_regions_are_judged_by_corrected_p(by_region):
    found = verdict(by_region[0]).finding
    assert found.startswith("1 of 2 regions")
    assert "_right" not in found


def test_a_control_that_succeeds_is_named(make_subject):
    subj = make_subject(signal=0)
    lifted = subj.patterns["pattern"].data + subj.regressors["conditions"].codes[:, None]
    subj = replace(subj, patterns={"pattern": mvpa.Pattern(lifted)})
    assert "But mean alone" in verdict(mvpa.controls(subj, permutations=39)).finding


def test_paired_tests_speak_of_differences(by_region):
    left, right = ([each[name] for each in by_region] for name in by_region[0].names)
    for test in (mvpa.group.sign_flip, mvpa.group.bootstrap):
        assert "paired difference" in methods(test(left, minus=right))
        assert "difference" not in methods(test(left))
    assert "paired" in methods(mvpa.group.sign_flip(left, minus=right, alternative="better"))


def test_methods_tell_what_ran_in_order(brain_subject):
    subj = mvpa.zscore_runs(mvpa.smooth(mvpa.detrend_runs(brain_subject(), degree=2), 4))
    model = mvpa.pipeline(mvpa.step("anova", k=9), "lda")
    text = methods(mvpa.cross_validate(subj, model))
    steps = [
        "quadratic",
        "4 mm",
        "z-scored",
        "72 voxels",
        "(k = 9)",
        "24 samples",
        "No permutation",
    ]
    places = [text.index(step) for step in steps]
    assert places == sorted(places)
    assert not any(word in text for word in ("high-pass", "Tuning", "shift", "family-wise"))


def test_methods_of_joined_subjects_tell_differences(brain_subject):
    one, two = mvpa.zscore_runs(brain_subject()), brain_subject(1)
    assert methods(mvpa.concatenate([one, mvpa.zscore_runs(two)])).count("z-scored") == 1
    assert "In data set 1: Each voxel" in methods(mvpa.concatenate([one, two]))


@pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")
def test_a_groups_methods_start_with_what_was_done_to_its_subjects(make_subject):
    subjects = [mvpa.detrend_runs(make_subject(seed=seed)) for seed in range(3)]
    subjects[0] = mvpa.zscore_runs(subjects[0])
    ridge, lda = ([mvpa.cross_validate(s, name) for s in subjects] for name in ("ridge", "lda"))
    text = methods(mvpa.group.sign_flip(ridge, minus=lda))
    steps = ["linear trend", "run (1 of 3 subjects).", "ridge", "subtracted", "discrim", "flips"]
    places = [text.index(step) for step in steps]
    assert places == sorted(places)
    assert "each subject" not in methods(mvpa.group.sign_flip(np.eye(3), chance=0))


def test_a_shift_that_played_no_part_is_left_out(results):
    load, betas = "load_subject(images='a', shift=5.0)", "trial_betas(method='lss', hrf='spm')"
    assert "shift of 5 s" in methods(replace(results, history=(load,)))
    assert "shift" not in methods(replace(results, history=(load, betas)))


@pytest.mark.filterwarnings("ignore:.*do not test every class")
def test_folds_are_described_from_themselves(subj):
    def words(folds):
        return fold_words(mvpa.cross_validate(subj, folds=folds).problem)

    halves = 1 + (np.arange(32) // 16 == [[0], [1]])
    assert words(None) == "Folds: 4 folds, each leaving one run out."
    assert words(halves) == "Folds: 2 folds, none of which trained on a run that it tested."
    assert "same runs" in words(1 + (np.arange(32) % 8 == np.arange(8)[:, None]))


def test_mistakes_leave_files_alone(results, tmp_path):
    stored = tmp_path / "results.mvpa"
    stored.write_text("precious")
    with pytest.raises(mvpa.InputError, match="HTML"):
        mvpa.report(results, stored)
    with pytest.raises(mvpa.InputError, match="not str"):
        mvpa.report([str(stored)], tmp_path / "r.html")
    with pytest.raises(mvpa.InputError, match="no results"):
        mvpa.report({}, tmp_path / "r.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_stored_result_names_the_release_that_made_it(results, tmp_path):
    assert results.created.version == mvpa.__version__
    old = replace(results, created=replace(results.created, version="0.0.7"))
    assert old.created == results.created
    mvpa.save(old, tmp_path / "old.h5")
    both = {"Then": mvpa.load(tmp_path / "old.h5"), "Now": results}
    text = Page(mvpa.report(both, tmp_path / "r.html")).text
    assert "Then was computed with mvpa 0.0.7." in text
    assert "Now was computed" not in text
