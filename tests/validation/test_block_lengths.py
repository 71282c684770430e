"""Blocks whose length goes with their class are not exchangeable."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import mvpa

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")


def orders(classes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.permutation(list(classes)) for _ in range(4)]


def labelled(classes, lengths, rest=0):
    runs = [[x for c in order for x in [c] * lengths[c] + ["rest"] * rest] for order in classes]
    labels = np.concatenate(runs)
    pattern = np.random.default_rng(1).standard_normal((len(labels), 10))
    numbers = np.repeat(range(len(runs)), [len(run) for run in runs])
    return mvpa.Subject.from_arrays(pattern, labels=labels, runs=numbers)


def timed(classes, seconds, per_block):
    table = {"onset": seconds * np.arange(len(classes[0]) * per_block), "duration": seconds / 2}
    events = [pd.DataFrame({**table, "trial_type": np.repeat(c, per_block)}) for c in classes]
    shape = len(classes), 2, 2, 2, len(table["onset"]) * seconds // 2
    images = [nib.Nifti1Image(run, np.eye(4)) for run in np.random.default_rng(1).random(shape)]
    return mvpa.load_subject(images, events=events, shift=0.0, tr=2.0)


def test_blocks_that_follow_one_another_by_chance_stay_apart():
    classes = orders("aaaaaaaaabbb")
    subjects = labelled(classes, {"a": 8, "b": 8}), timed(classes, 8, 1), timed(classes, 4, 3)
    for subj in subjects:
        (means,) = mvpa.average_blocks(subj).regressors.values()
        assert [means.names[code] for code in means.codes] == np.concatenate(classes).tolist()


@pytest.mark.parametrize("rest", [0, 3])
def test_a_class_whose_blocks_are_twice_as_long_keeps_them_whole(rest):
    subj = labelled(["abababab"] * 4, {"a": 8, "b": 4}, rest)
    assert mvpa.average_blocks(subj).n_samples == 32


def test_scrambles_that_would_even_out_the_classes_are_refused_and_the_remedy_works():
    subj = labelled(orders("aaaabbbb"), {"a": 16, "b": 4}, rest=4)
    with pytest.raises(mvpa.InputError, match="blocks differ in length"):
        mvpa.cross_validate(subj, permutations=19)
    with pytest.warns(mvpa.AnalysisWarning, match="differ in noise"):
        mvpa.average_blocks(subj)
    (conditions,) = subj.regressors.values()
    late = np.convolve(conditions.codes == 0, np.ones(5))[: subj.n_samples] == 5
    censored = subj.add("censored", mvpa.Selector(late))
    assert len(mvpa.cross_validate(censored, permutations=19).null) == 19


def test_a_small_difference_in_length_is_allowed():
    subj = labelled(orders("aaaabbbb"), {"a": 10, "b": 8}, rest=4)
    assert len(mvpa.cross_validate(subj, permutations=19).null) == 19


def test_stimuli_that_are_shown_more_often_in_one_class_are_refused_too():
    items = np.concatenate(orders(np.repeat(range(20), [4] * 10 + [1] * 10)))
    pattern = np.random.default_rng(1).standard_normal((200, 10))
    design = {"items": items, "runs": np.arange(200) // 50, "blocks": np.arange(200)}
    subj = mvpa.Subject.from_arrays(pattern, labels=items // 10, **design)
    with pytest.raises(mvpa.InputError, match="stimuli have more samples"):
        mvpa.cross_validate(subj, permutations=19)
