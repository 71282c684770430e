import io
from dataclasses import replace
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import mvpa
from mvpa import plot
from mvpa.analysis.glm import Filters
from mvpa.subject.created import Created


def drawn(ax):
    """Draw the figure, as bad mathematics would forbid, and return its pixels."""
    file = io.BytesIO()
    ax.figure.savefig(file, format="raw", dpi=ax.figure.dpi)
    return np.frombuffer(file.getvalue(), np.uint8).reshape(int(ax.figure.bbox.height), -1, 4)


def texts(labels):
    return tuple(label.get_text() for label in labels)


def test_confusion_has_true_conditions_in_rows_and_names_as_text(results, names, ax):
    counts = np.array([[1, 3, 0, 0], [0, 4, 0, 0], [0, 0, 2, 0], [5, 0, 0, 5]])
    assert plot.confusion(replace(results, confusion=counts), ax=ax) is ax
    drawn(ax)
    assert ax.images[0].get_array()[[0, 3]].tolist() == [[25, 75, 0, 0], [50, 0, 0, 50]]
    assert texts(ax.get_yticklabels()) == texts(ax.get_xticklabels()) == names


def test_null_counts_every_scramble_and_marks_the_truth(results, ax):
    plot.null(results, ax=ax)
    assert ax.patches[0].get_data().values.sum() == 39
    assert ax.lines[0].get_xdata()[0] == results.total_perf


def test_a_peeked_plot_says_so_and_gives_no_p(results, ax):
    plot.null(replace(results, peeked=True), ax=ax)
    assert ax.get_title("right") == "PEEKED"
    assert "p =" not in " ".join(texts(ax.get_legend().get_texts()))


def test_many_folds_make_a_histogram(results, ax):
    plot.scores(replace(results, iterations=results.iterations * 440), ax=ax)
    assert ax.patches[0].get_data().values.sum() == 1760


def test_folds_of_results_are_those_of_the_subject(results, subj, ax):
    plot.folds(subj, ax=plot.folds(results, ax=ax))
    for image in ax.images:
        assert np.array_equal(image.get_array(), 1 + np.repeat(np.eye(4), 8, axis=1))


def test_acts_peak_at_their_own_condition(results, subj, ax):
    plot.acts(results, "=1+1", ax=ax)
    height, own = -ax.lines[0].get_ydata(), subj.regressors["conditions"].codes == 2
    truth = np.concatenate([fold.acts[:, 2] for fold in results.iterations])
    assert np.corrcoef(height, truth)[0, 1] == pytest.approx(1)
    assert height[own].mean() > height[~own].mean()


def test_tuning_marks_each_folds_choice(subj, ax):
    tuned = mvpa.cross_validate(subj, mvpa.model("gnb", prior=mvpa.Tune(["uniform"])))
    assert texts(plot.tuning(tuned, ax=ax).get_xticklabels()) == ("uniform",)
    ax.clear()
    with pytest.warns(mvpa.AnalysisWarning, match="edge"):
        tuned = mvpa.cross_validate(subj, mvpa.model("ridge", alpha=mvpa.Tune([1e2, 1e-3, 1])))
    plot.tuning(tuned, ax=ax)
    assert list(ax.lines[-1].get_xdata()) == [fold.tuned["alpha"] for fold in tuned.iterations]


def test_a_group_shows_each_subject(by_region, ax):
    plot.regions(mvpa.group.sign_flip(by_region), ax=ax)
    drawn(ax)
    assert np.allclose(
        ax.collections[-1].get_offsets()[:, 0].reshape(6, 2), [r.scores for r in by_region]
    )


def test_a_legend_keeps_awkward_names(spaces, ax):
    drawn(plot.spaces(spaces, ax=ax))
    assert texts(ax.get_legend().get_texts()) == ("$a", "_b")


def test_mds_recovers_points_in_a_plane(ax):
    points = np.random.default_rng(0).normal(size=(9, 2))
    plot.mds(mvpa.rsa.RDM(pdist(points), [f"${i}^^$" for i in range(9)]), ax=ax)
    drawn(ax)
    assert np.allclose(pdist(ax.collections[0].get_offsets()), pdist(points))


def test_filters_have_bands_of_two_sd_over_seconds(ax):
    weights, errors = {"own": np.arange(6.0).reshape(3, 2)}, {"own": np.full((3, 2), 0.25)}
    common = {"intercept": np.zeros(2), "intercept_errors": np.zeros(2), "created": Created()}
    filters = Filters(weights=weights, errors=errors, family="poisson", **common)
    plot.filters(filters, cell=1, bin_width=0.5, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [0.5, 3], [1, 5]]
    assert ax.collections[0].get_paths()[0].get_extents().intervaly.tolist() == [0.5, 5.5]


@pytest.mark.parametrize(
    ("shape", "steps", "where"),
    [
        ((8, 6, 5), (3, 3, 3), "z = 0"),
        ((8, 6, 1), (-2, 3, 4), "z = 0"),
        ((8, 1, 6), (-2, 3, -3), "y = 0"),
    ],
)
def test_a_hot_voxel_on_the_left_is_drawn_on_the_left(shape, steps, where, ax):
    affine = np.diag([*steps, 1.0])
    affine[:3, 3] = -np.array(steps) * (np.array(shape) // 2)
    volume = np.ones(shape)
    volume[1 if steps[0] > 0 else 7, shape[1] // 2, shape[2] // 2] = 2
    plot.brain(nibabel.Nifti1Image(volume, affine), cuts=1, ax=ax)
    pixels, cut = drawn(ax).astype(int), ax.child_axes[0]
    assert f"{where} mm" in texts(cut.texts)
    box = cut.bbox
    assert ax.bbox.x0 <= box.x0 < box.x1 <= ax.bbox.x1
    yellow = (pixels[..., 0] - pixels[..., 2] > 150)[:, : int(box.x1)].nonzero()[1]
    x = cut.transData.inverted().transform((yellow.mean(), 0))[0]
    assert x == pytest.approx(-9 if steps[0] > 0 else -6, abs=0.3)
    assert yellow.max() < (box.x0 + box.x1) / 2


def test_a_map_lies_where_its_anatomy_does(ax):
    coarse, fine = np.zeros((5, 5, 5)), np.ones((20, 20, 20))
    coarse[1, 3, 2], fine[13, 10, 7] = 1, 9
    flipped = np.diag([-1.0, 1, 1, 1])
    flipped[0, 3] = 16
    image = nibabel.Nifti1Image(coarse, np.diag([3.0, 3.5, 3.5, 1]))
    plot.brain(image, background=nibabel.Nifti1Image(fine, flipped), ax=ax)
    drawn(ax)
    x, y = ax.child_axes[0].transData.transform((3, 10))
    behind, own = (i.get_cursor_data(SimpleNamespace(x=x, y=y)) for i in ax.child_axes[0].images)
    assert behind == 9 and own > 1


def test_a_tilted_slice_is_drawn_whole(ax):
    affine = np.diag([3.0, 3, 3, 1])
    affine[1:3, 1:3] = 3 * np.array([[0.8, -0.6], [0.6, 0.8]])
    plot.brain(nibabel.Nifti1Image(np.arange(1.0, 301).reshape(15, 20, 1), affine), ax=ax)
    cut, _ = ax.child_axes
    assert cut.images[-1].get_array().count() == 300


def test_only_significant_voxels_are_coloured(maps, ax):
    plot.brain(maps, significant=True, ax=ax)
    coloured = sum((cut.images[-1].get_array() > 1).sum() for cut in ax.child_axes[:-1])
    assert 0 < coloured == np.sum(maps.p_corrected <= 0.05) < 72


def test_mistakes_are_named(results, maps, subj, ax):
    for call, message in [
        (lambda: plot.confusion(maps), "draws Results, not SearchlightResults"),
        (lambda: plot.null(replace(results, nulls={})), "permutations="),
        (lambda: plot.tuning(results), "Nothing was tuned"),
        (lambda: plot.acts(results, "=1+2"), "Did you mean '=1\\+1'"),
        (lambda: plot.scores(results, ax=[ax]), "one Matplotlib Axes"),
        (lambda: plot.brain(subj), "holds no map"),
        (lambda: plot.brain(maps, cuts=[90]), "from 0 to 6 mm"),
    ]:
        with pytest.raises(mvpa.InputError, match=message):
            call()
