import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import mvpa
from mvpa.analysis.neighbourhoods import spheres


@pytest.mark.parametrize("radius", [2.2, 5.1, 7.7, 500])
def test_spheres_follow_an_oblique_sheared_affine(radius):
    rng, affine = np.random.default_rng(0), np.eye(4)
    turn = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()
    affine[:3] = np.c_[turn @ [[-2, 0.7, 0], [0, 3, 0], [0, 0, 4.5]], [10, -20, 30]]
    mask = mvpa.Mask(rng.random((8, 6, 5)) < 0.6, affine)
    places, centres = np.argwhere(mask.data) @ affine[:3, :3].T, np.arange(0, mask.n_voxels, 3)
    found = spheres(mask, radius, centres)
    np.testing.assert_array_equal(found.toarray(), cdist(places[centres], places) <= radius)
    assert found.has_sorted_indices


def test_the_rounding_of_a_header_does_not_shrink_spheres():
    mask = mvpa.Mask(np.ones((7, 7, 7)), np.diag(np.float32([2.2, 2.2, 2.2, 1])))
    assert spheres(mask, 6.6).sum(axis=1).max() == 123


@pytest.mark.parametrize(
    ("radius", "message"),
    [(2, "voxels are 3 × 3 × 3.5 mm"), (0, "positive"), ("9", "positive"), (np.nan, "positive")],
)
def test_bad_radii(radius, message):
    with pytest.raises(mvpa.InputError, match=message):
        spheres(mvpa.Mask(np.ones((3, 3, 3)), np.diag([3, 3, 3.5, 1])), radius)
