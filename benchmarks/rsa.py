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


def bench_noise():
    """The peer estimates one covariance from all runs, which biases its distances upwards."""
    data, chosen = blocks(40, 4, 1, brain().n_voxels), np.arange(brain().n_voxels) % 400 == 0
    model = mvpa.rsa.from_features(np.arange(4), range(4), metric="euclidean")
    subj, options = data.subject(mask=brain()), {"radius": 9, "noise": "full", "centres": chosen}
    seconds, maps = timed(lambda: mvpa.rsa.searchlight(subj, model, **options), 2)

    def sphere(size):
        described = {"c": data.labels, "r": data.runs}
        part = rsatoolbox.data.Dataset(data.pattern[:, :size].astype(float), None, described)
        noise = rsatoolbox.data.prec_from_unbalanced(part, "c", method="shrinkage_diag")
        return rsatoolbox.rdm.calc_rdm_crossnobis(part, "c", noise, "r")

    theirs, _ = timed(lambda: [sphere(size) for size in maps.sizes], 1)
    job = f'RSA, {chosen.sum()} spheres, 4 conditions × 40 runs, noise="full"'
    yield Row(job, "rsatoolbox", theirs, seconds, 2, "the peer's noise is from all runs")


def bench_many_conditions():
    features = np.random.default_rng(0).standard_normal((2, 1000, 30))
    ours = [mvpa.rsa.from_features(one, range(1000)) for one in features]
    both = [rsatoolbox.rdm.RDMs(one.vector[None]) for one in ours]
    theirs, score = timed(lambda: rsatoolbox.rdm.compare(*both, "spearman"), 2)
    seconds, results = timed(lambda: mvpa.rsa.compare(*ours, permutations=100), 2)
    agree(results.scores[0], score.item(), 1e-9)
    job = "Compare RDMs of 1,000 conditions, 100 permutations"
    yield Row(job, "rsatoolbox", 101 * theirs, seconds, 2, "peer: 101 × one comparison")
