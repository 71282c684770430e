import nibabel
import numpy as np
import pytest

AFFINE = np.diag([2.0, 3.0, 4.0, 1.0])


class Folder:
    """Writes small images and tables."""

    def __init__(self, root):
        self.root = root

    def path(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def voxels(self, volumes=20, seed=0):
        return 100 + np.random.default_rng(seed).standard_normal((3, 4, 5, volumes), np.float32)

    def image(self, name, data=None, affine=AFFINE, tr=2.0, unit="sec"):
        image = nibabel.Nifti1Image(self.voxels() if data is None else data, affine)
        if image.ndim == 4:
            image.header["pixdim"][4] = tr
            image.header.set_xyzt_units("mm", unit)
        nibabel.save(image, self.path(name))
        return self.path(name)

    def text(self, name, text, encoding="utf-8"):
        self.path(name).write_bytes(text.encode(encoding))
        return self.path(name)

    def events(self, *rows, name="events.tsv", header="onset duration trial_type"):
        return self.text(name, "".join("\t".join(row.split()) + "\n" for row in (header, *rows)))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def labels_of():
    """Each sample's condition, with "-" for rest."""

    def labels(subj):
        held = subj.regressors["conditions"]
        return [(*held.names, "-")[code] for code in held.codes]

    return labels
