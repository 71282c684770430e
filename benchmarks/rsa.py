"""RSA searchlights of 9 mm on about 40,000 voxels. Our times include making the subject."""

import contextlib
import io

import numpy as np
import rsatoolbox
from rsatoolbox.util import searchlight as theirs
from scipy import ndimage

import mvpa
from benchmarks.group import brain
from benchmarks.harness import Row, agree, timed
from benchmarks.workloads import blocks

CENTRES = 200


def peer(data, volumes, model, metric, centres):
    """Find each sphere, measure its RDM and compare it with the model, all by rsatoolbox."""
    inside, flat, spheres = brain().data, np.ravel_multi_index(centres.T, brain().data.shape), []
    for centre in centres:
        voxels = theirs._get_searchlight_neighbors(inside, centre, 3.001, True)
        spheres.append(np.ravel_multi_index(voxels, inside.shape))
    with contextlib.redirect_stderr(io.StringIO()):
        rdms = theirs.get_searchlight_RDMs(volumes, flat, spheres, data.labels, metric)
    return rsatoolbox.rdm.compare(rdms, rsatoolbox.rdm.RDMs(model.vector[None]), "spearman")[:, 0]


def compare(n_runs, n_conditions, metric):
    data, rng = blocks(n_runs, n_conditions, 1, brain().n_voxels), np.random.default_rng(0)
    model = mvpa.rsa.from_features(rng.standard_normal((n_conditions, 5)), range(n_conditions))
    volumes = np.zeros((len(data.labels), brain().data.size))
    volumes[:, brain().data.ravel()] = data.pattern
    # The peer's crossnobis fails on spheres of unequal size, so it gets whole ones.
    whole = ndimage.distance_transform_edt(brain().data)[brain().data] > 3
    chosen = rng.choice(np.flatnonzero(whole), CENTRES, replace=False)
    centres = np.argwhere(brain().data)[chosen]
    peer_seconds, scores = timed(lambda: peer(data, volumes, model, metric, centres), 2)
    # The peer's correlation distance is between the conditions' means over all runs.
    options = {"radius": 9, "metric": metric, "across_runs": metric == "crossnobis"}
    seconds, maps = timed(
        lambda: mvpa.rsa.searchlight(data.subject(mask=brain()), model, **options), 2
    )
    agree(np.abs(maps.scores[chosen] - scores).max(), 0, 1e-5)
    return Row(
        f"RSA searchlight, {n_conditions} conditions × {n_runs} runs, {metric}",
        "rsatoolbox",
        peer_seconds * brain().n_voxels / CENTRES,
        seconds,
        20,
        f"peer: scaled from {CENTRES} whole spheres",
    )


def bench_rsa_searchlight():
    for n_runs, n_conditions in ((12, 8), (6, 40)):
        for metric in ("crossnobis", "correlation"):
            yield compare(n_runs, n_conditions, metric)
