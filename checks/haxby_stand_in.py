"""A stand-in for nilearn's ``fetch_haxby``, which writes simulated files in the same layout."""

from pathlib import Path

import nibabel
import numpy as np
from sklearn.utils import Bunch

import mvpa

CONDITIONS = ("bottle", "cat", "chair", "face", "house", "scissors", "scrambledpix", "shoe")
TR = 2.5


def fetch_haxby(subjects=(2,)):
    """Write a brain mask and, for each subject, one image of all runs, its labels and a region."""
    root = Path("haxby2001")
    found = Bunch(func=[], session_target=[], mask_vt=[], mask=str(root / "mask.nii.gz"))
    for number in subjects:
        study = mvpa.simulate_study(
            "simulated", conditions=CONDITIONS, runs=12, blocks=1, shape=(12, 14, 10), tr=TR,
            signal=1.0, seed=number,
        )  # fmt: skip
        folder = root / f"subj{number}"
        folder.mkdir(parents=True, exist_ok=True)
        nibabel.concat_images(list(study.images), axis=3).to_filename(folder / "bold.nii.gz")
        nibabel.load(study.region).to_filename(folder / "mask4_vt.nii.gz")
        nibabel.load(study.mask).to_filename(found.mask)

        # The study's own labels already allow for the haemodynamic lag.
        subj = mvpa.load_subject(study.images, mask=study.region, events=study.events, shift=5.0)
        conditions = subj.regressors["conditions"]
        named = np.array(conditions.names)[conditions.data.argmax(axis=1)]
        labels = np.where(conditions.data.any(axis=1), named, "rest")
        chunks = np.unique(subj.runs, return_inverse=True)[1]
        rows = [f"{label} {chunk}\n" for label, chunk in zip(labels, chunks, strict=True)]
        (folder / "labels.txt").write_text("labels chunks\n" + "".join(rows), encoding="utf-8")

        found.func.append(str(folder / "bold.nii.gz"))
        found.session_target.append(str(folder / "labels.txt"))
        found.mask_vt.append(str(folder / "mask4_vt.nii.gz"))
    return found
