import numpy as np
import pytest

import mvpa


def scores(controls):
    return controls.to_frame().set_index("analysis")["score"]


def test_a_true_pattern_leaves_the_controls_at_chance(make_subject):
    subj = make_subject(runs=12, features=200)
    subj = subj.add(
        "confounds",
        mvpa.Regressors(np.random.default_rng(1).normal(size=(216, 6)), kind="confounds"),
    )
    table = scores(mvpa.controls(subj, permutations=50))
    assert table["real"] > 0.9
    assert table.drop("real").to_numpy() == pytest.approx([1 / 3] * 4, abs=0.15)


def test_each_control_catches_its_own_confound(make_subject):
    rng, labels = np.random.default_rng(0), np.tile(np.repeat([0, 1, 2, 1, 0, 2], 3), 4)
    subj = mvpa.Subject.from_arrays(
        rng.normal(size=(72, 20)) + labels[:, None], labels=labels, runs=np.arange(72) // 18
    )
    with pytest.warns(mvpa.AnalysisWarning, match="few distinct"):
        assert "motion alone" in mvpa.controls(subj, permutations=5).skipped
    motion = np.c_[labels + 0.1 * rng.normal(size=72), rng.normal(size=72)]
    subj = subj.add("confounds", mvpa.Regressors(motion, ("trans_x", "csf"), kind="confounds"))
    with pytest.warns(mvpa.AnalysisWarning):
        assert (scores(mvpa.controls(subj, permutations=5)).drop("scrambled") > 0.9).all()


@pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")
def test_controls_for_encoding_and_for_a_model_that_needs_several_features(make_subject):
    table = scores(mvpa.controls(make_subject(signal=1), direction="encode", permutations=3))
    assert table["real"] > 0.2 > table["time alone"]
    assert (
        mvpa.controls(make_subject(), "correlation", permutations=3).others["mean alone"].model
        == "lda"
    )
