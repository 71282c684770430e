import numpy as np
import pytest
from scipy import ndimage, stats

import mvpa
from mvpa.analysis import corrections
from mvpa.analysis.bootstrap import bootstrap_interval


@pytest.fixture
def smooth():
    rng = np.random.default_rng(0)
    mask = mvpa.Mask(rng.random((9, 8, 7)) < 0.85, np.eye(4))
    volume = ndimage.gaussian_filter(rng.standard_normal(mask.data.shape), 0.7) * 4
    return mask, np.where(mask.data, volume, 0)


def test_fdr_equals_scipy_and_keeps_nan():
    p = np.random.default_rng(0).random((6, 10)).round(1) ** 3
    p[2, 3] = np.nan
    adjusted, known = corrections.fdr(p), ~np.isnan(p)
    np.testing.assert_allclose(adjusted[known], stats.false_discovery_control(p[known]))
    assert np.isnan(adjusted[2, 3])


def test_max_statistic_counts_ties_and_undefined_maxima():
    observed = np.array([0.1 + 0.2, 5, np.nan, -np.inf, np.inf])
    p = corrections.max_statistic_p(observed, np.array([0.3, 0.1, np.nan, 1]))
    np.testing.assert_allclose(p, [4 / 5, 2 / 5, np.nan, 1, 2 / 5])


@pytest.mark.parametrize(("connectivity", "rank"), [(6, 1), (18, 2), (26, 3)])
def test_clusters_equal_scipy(smooth, connectivity, rank):
    mask, volume = smooth
    theirs, n = ndimage.label(volume > 1, ndimage.generate_binary_structure(3, rank))
    wanted = ndimage.sum_labels(volume - 1, theirs, np.arange(1, n + 1))
    neighbours = corrections.adjacency(mask, connectivity)
    labels, masses = corrections.clusters(volume[mask.data], 1, neighbours)
    np.testing.assert_allclose(masses, np.sort(wanted)[::-1])
    np.testing.assert_allclose(
        np.append(0, masses)[labels], np.append(0, wanted)[theirs][mask.data]
    )
    maps = np.array([volume[mask.data], np.full(mask.n_voxels, np.nan)])
    np.testing.assert_allclose(corrections.max_cluster_masses(maps, 1, neighbours), [masses[0], 0])


def test_tfce_equals_a_fine_sum_over_thresholds(smooth):
    mask, volume = smooth
    wanted, step = np.zeros(volume.shape), 0.002
    for height in np.arange(step / 2, volume.max(), step):
        labels = ndimage.label(volume > height)[0]
        wanted += (labels > 0) * np.sqrt(np.bincount(labels.ravel())[labels]) * height**2 * step
    ours = corrections.tfce(volume[mask.data], corrections.adjacency(mask))
    np.testing.assert_allclose(ours, wanted[mask.data], rtol=0.01, atol=0.01)


def test_bootstrap_equals_scipy():
    values = np.random.default_rng(0).exponential(size=(15, 4))
    theirs = stats.bootstrap(
        [values], np.mean, method="percentile", n_resamples=2000, rng=np.random.default_rng(3)
    )
    ours = bootstrap_interval(values, resamples=2000, seed=3)
    np.testing.assert_allclose(ours, theirs.confidence_interval)
