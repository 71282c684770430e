"""Score the default model beside its rivals: ``python -m checks.default_model FOLDER``.

FOLDER holds the public data sets; see the validation page.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC

import mvpa

MODELS = {
    "lda": "lda",
    'lda(scale="within")': mvpa.model("lda", scale="within"),
    "scikit-learn's LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "LinearSVC": LinearSVC(),
}


def studies(data):
    """Yield the name of each study, and its subjects."""
    labels = data / "haxby_slice" / "attributes_literal.txt"
    for folder, images, mask in (
        (data / "haxby_slice", "bold.nii.gz", "mask.nii.gz"),
        (data / "haxby_25mm", "run*.nii.gz", "brain.nii.gz"),
    ):
        subj = mvpa.load_subject(folder / images, mask=folder / mask, labels=labels)
        yield folder.name, [mvpa.detrend_runs(subj)]
    saved = loadmat(data / "finger7T" / "data_recipe_finger7T.mat", simplify_cells=True)
    people = zip(saved["Y"], saved["condVec"], saved["partVec"], strict=True)
    yield "finger7T", [mvpa.Subject.from_arrays(y[:, :300], labels=c, runs=r) for y, c, r in people]


if __name__ == "__main__":
    for study, subjects in studies(Path(sys.argv[1])):
        for name, model in MODELS.items():
            scores = [mvpa.cross_validate(mvpa.zscore_runs(s), model).total_perf for s in subjects]
            print(f"{study}, {name}: {np.mean(scores):.3f}", flush=True)
