import warnings

import nibabel
import numpy as np
import pytest
from sklearn.model_selection import KFold

import mvpa
from mvpa.analysis.corrections import standardised_max_p

LABELS = np.repeat([1, 2, 3, 4, 7, 0], 9).reshape(6, 3, 3).astype(np.int16)
ATLAS = nibabel.Nifti1Image(LABELS, np.eye(4))
NAMES = {1: "a", 2: "b", 3: "c", 4: "d"}


def subject(seed=0):
    """The signal lies in region 2, and region 7 is outside the brain."""
    rng = np.random.default_rng(seed)
    brain = mvpa.Mask(LABELS != 7, np.eye(4))
    labels = np.concatenate([rng.permutation(12) % 2 for _ in range(4)])
    pattern = rng.standard_normal((48, 45))
    pattern[:, 9:18] += labels[:, None] * 1.2
    return mvpa.Subject.from_arrays(
        pattern, labels=labels, runs=np.arange(48) // 12, blocks=np.arange(48), mask=brain
    )


def test_each_region_equals_its_own_cross_validation():
    subj = subject(1)
    with pytest.warns(mvpa.AnalysisWarning, match="no voxel in the pattern: '7'"):
        results = mvpa.regions(subj, ATLAS, permutations=99, n_jobs=2)
    assert results.names == ("1", "2", "3", "4")
    for column, label in enumerate([1, 2, 3, 4]):
        alone = mvpa.cross_validate(subj, mask=np.equal(LABELS, label), permutations=99)
        np.testing.assert_array_equal(results.null[:, column], alone.null)
        assert (results.scores[column], results.p[column]) == (alone.total_perf, alone.p)
    assert (results.p_corrected <= 0.05).tolist() == [False, True, False, False]
    assert results.to_nifti().get_fdata()[1, 0, 0] == results["2"].total_perf
    assert "p_corrected" in repr(results)


def test_a_region_given_twice_costs_nothing_and_folds_are_shared():
    masks = {"one": LABELS == 1, "same": LABELS == 1}
    results = mvpa.regions(subject(), masks, folds=KFold(4, shuffle=True), permutations=50)
    np.testing.assert_array_equal(results.p_corrected, results.p)
    with pytest.raises(mvpa.InputError, match="overlaps"):
        results.to_nifti()


def test_correction_holds_the_error_and_ignores_scale():
    scores = np.random.default_rng(0).standard_normal((1000, 40, 6))
    p = np.array([standardised_max_p(study) for study in scores])
    assert 0.03 < (p.min(axis=1) <= 0.05).mean() < 0.067
    np.testing.assert_array_equal(standardised_max_p(scores[0] * [1, 9, 1, 0.1, 1, 1] - 3), p[0])


def test_regions_go_on_to_a_group(tmp_path):
    options = {"perfmet": ["maxclass", "balanced_maxclass"], "permutations": 19}
    each = [mvpa.regions(subject(seed), ATLAS, labels=NAMES, **options) for seed in range(7)]
    each.append(mvpa.regions(subject(7), ATLAS, labels={3: "c", 2: "b", 1: "a"}, **options))
    assert len(each[0].to_frame()) == 8
    for test in (mvpa.group.sign_flip, mvpa.group.prevalence):
        with pytest.warns(mvpa.AnalysisWarning, match="no score there: 'd'"):
            table = test(each, perfmet="balanced_maxclass").to_frame()
        assert table.query("p_corrected <= 0.05")["name"].tolist() == ["b"]


def test_files_name_their_regions_and_bad_atlases_are_refused(tmp_path):
    paths = [tmp_path / "V1.nii.gz", tmp_path / "V2.nii"]
    for label, path in enumerate(paths, start=1):
        mvpa.Mask(np.equal(LABELS, label), np.eye(4)).to_nifti().to_filename(path)
    assert mvpa.regions(subject(), paths).names == ("V1", "V2")
    assert mvpa.regions(subject(), ATLAS, labels={1: "a", 2: "a"}).n_voxels.tolist() == [18]
    with pytest.raises(mvpa.InputError, match="no label 9"):
        mvpa.regions(subject(), ATLAS, labels=[1, 9])
    with pytest.raises(mvpa.InputError, match="fractions"):
        mvpa.regions(subject(), nibabel.Nifti1Image(LABELS / 7, np.eye(4)))


def test_a_mask_that_the_labels_chose_is_refused_by_every_analysis():
    subj = subject()
    chosen = mvpa.fit_step(subj, mvpa.step("anova", k=5)).patterns["pattern"].mask
    analyses = [
        lambda **options: mvpa.regions(subj, {"a": LABELS == 1, "b": chosen}, **options),
        lambda **options: mvpa.regions(subj, {"all": LABELS != 7}, mask=chosen, **options),
        lambda **options: mvpa.rsa.rdm(subj, mask=chosen, **options),
    ]
    for analysis in analyses:
        with pytest.raises(mvpa.PeekingError):
            analysis()
        with warnings.catch_warnings(action="ignore"):
            assert analysis(allow_peeking=True).peeked


def test_a_localisers_mask_serves_other_runs_but_not_the_localiser():
    subj = subject()
    localised = mvpa.fit_step(subj, mvpa.step("anova", k=5), on=subj.runs == 0)
    chosen = localised.patterns["pattern"].mask
    folds = np.array([[0, 1, 1, 2], [0, 2, 1, 1]])[:, subj.runs]
    assert not mvpa.regions(subj, {"chosen": chosen}, folds=folds).peeked
    for given, mask in (localised, None), (subj, chosen):
        results = mvpa.cross_validate(given, mask=mask, folds=folds)
        with pytest.raises(mvpa.PeekingError):
            mvpa.apply_folds(results, subj, folds=2 * (subj.runs == 0)[None])


@pytest.mark.parametrize("analysis", [mvpa.regions, mvpa.controls, mvpa.words.decode])
def test_a_misspelt_keyword_is_named(analysis):
    with pytest.raises(mvpa.InputError, match="Did you mean 'permutations'"):
        analysis(subject(), ATLAS, permutation=10)
