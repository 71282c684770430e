"""Which voxels follow the looks of a stimulus, and which its meaning? On simulated data."""

import numpy as np

import mvpa

rng = np.random.default_rng(0)
items = np.concatenate([rng.permutation(60) for _ in range(4)])  # 60 pictures, in each of 4 runs
looks, meaning = rng.normal(size=(60, 8))[items], rng.normal(size=(60, 5))[items]
bold = 2 * rng.normal(size=(240, 216))
bold[:, :72] += looks @ rng.normal(size=(8, 72))
bold[:, 72:144] += meaning @ rng.normal(size=(5, 72))  # The last 72 voxels are noise.

mask = mvpa.Mask(np.ones((6, 6, 6)), np.diag([3, 3, 3, 1]))
subj = mvpa.Subject.from_arrays(bold, runs=np.repeat(range(4), 60), items=items, mask=mask)
subj = subj.add("looks", mvpa.Regressors(looks)).add("meaning", mvpa.Regressors(meaning))
subj = mvpa.zscore_runs(subj)

# Each fold holds out a run and a share of the pictures, and tunes ridge for each voxel.
results = mvpa.cross_validate(subj, direction="encode", regressors="looks", permutations=39)
print(results)
image = results.to_nifti("p_corrected")  # image.to_filename("p.nii.gz") would save it.

# Fit both spaces together, and split the variance between them.
both = mvpa.encoding.banded(subj, ["looks", "meaning"])
table = both.to_frame().assign(ceiling=mvpa.encoding.noise_ceiling(subj).single)
print(table.groupby(np.repeat(["visual", "semantic", "noise"], 72)).mean().round(2))
