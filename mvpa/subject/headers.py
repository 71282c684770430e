"""Open an image's header, and refuse one that cannot be right."""

import itertools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.subject.errors import InputError, check_option
from mvpa.subject.memory import check_memory, size_text

MOST_VOXELS = 2**30
MOST_VOLUMES = 10**7
#: A qform and an sform agree if they place every voxel within this many millimetres.
XFORM_TOLERANCE = 0.5
#: No gzip file expands to more than this multiple of its size.
_GZIP_RATIO = 1032


def file_name(source: Any, what: str = "the image") -> str:
    """Return the file name of a path or loaded image, for messages."""
    path = path_of(source)
    return path.name if path else what


def path_of(source: Any) -> Path | None:
    """Return the path that is given, or that a loaded image came from."""
    if not isinstance(source, str | os.PathLike):
        source = source.get_filename() if hasattr(source, "get_filename") else None
    return Path(source) if source else None


def existing(path: Path) -> Path:
    """Return the path of a file that is there, or say why it is not."""
    if path.is_file():
        return path
    if path.is_symlink():
        raise InputError(f"{path} is a link to a file that is missing. Fetch it (datalad get).")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the files in it, as with a glob.")
    raise InputError(f"{path}: there is no such file.")


def read_header(source: Any) -> Any:
    """Return a nibabel image from a path or a loaded image, without reading its voxels."""
    import nibabel

    image = source
    if isinstance(source, str | os.PathLike):
        path = existing(afni_head(Path(source).expanduser()))
        try:
            image = nibabel.load(path)
        except Exception as error:
            raise InputError(f"{path}: {_why_unreadable(path, error)}") from None
    if not isinstance(image, nibabel.spatialimages.SpatialImage):
        raise InputError(
            f"{file_name(source, 'This')} is a {type(image).__name__}, not a volume image or its "
            "path. Give arrays and surface data to mvpa.Subject.from_arrays."
        )
    _check_claims(image)
    return image


def afni_head(path: Path) -> Path:
    """Return the .HEAD file of a data set that is named as AFNI names it, like ``epi+orig``."""
    head = Path(str(path).rstrip(".") + ".HEAD")
    return head if not path.exists() and head.exists() else path


def _why_unreadable(path: Path, error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be opened ({error.strerror})."
    if isinstance(error, KeyError) and "IJK_TO_DICOM_REAL" in str(error):
        return (
            "this old AFNI file has no IJK_TO_DICOM_REAL attribute, so nibabel cannot place its "
            f"voxels. Convert it with: 3dAFNItoNIFTI {path.name}"
        )
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        return "the file is empty. Copy it again."
    if start.startswith((b"version https://git-lfs", b"/annex/objects")):
        return "this only points to the image. Fetch it (git lfs pull, or datalad get)."
    if path.suffix.lower() in (".tsv", ".csv", ".txt"):
        return 'this is a table, not an image. In a shell, put a pattern such as "*.tsv" in quotes.'
    zipped, named_so = start.startswith(b"\x1f\x8b"), path.suffix.lower() in (".gz", ".mgz")
    if zipped and not named_so:
        return "the file is gzipped, but its name does not end in .gz. Rename it."
    if named_so and not zipped:
        return "the name ends in .gz, but the file is not gzipped. Rename it."
    return (
        f"this is damaged, or not a NIfTI, Analyze or AFNI image ({error}). Copy it again; an "
        ".img needs its .hdr, and a .BRIK its .HEAD."
    )


def _check_claims(image: Any) -> None:
    name, shape, proxy = file_name(image), [int(size) for size in image.shape], image.dataobj
    claim = f"{name} claims to be {' × '.join(map(str, shape))}"
    if min(shape, default=0) < 1:
        raise InputError(f"{claim}, which is impossible. The header is damaged.")
    if proxy.dtype.kind not in "biuf":
        raise InputError(f"{name} holds complex or colour values. Give an image of real numbers.")
    n_bytes, n_voxels = math.prod(shape) * proxy.dtype.itemsize, math.prod(shape[:3])
    if n_voxels > MOST_VOXELS or math.prod(shape[3:]) > MOST_VOLUMES:
        raise InputError(
            f"{claim} ({size_text(n_bytes)}), but the limits are {MOST_VOXELS:,} voxels and "
            f"{MOST_VOLUMES:,} volumes. The header is probably damaged."
        )
    if isinstance(stored := getattr(proxy, "file_like", None), str):
        size, suffix = existing(Path(stored)).stat().st_size, Path(stored).suffix.lower()
        most = size * _GZIP_RATIO if suffix in (".gz", ".mgz") else size - proxy.offset
        if n_bytes > most and suffix not in (".bz2", ".zst"):
            raise InputError(
                f"{claim} ({size_text(n_bytes)}), but the file has only {size_text(size)}. It is "
                "truncated, or its header is damaged. Copy it again."
            )
    affine = image.affine
    if affine is None or not np.isfinite(affine).all() or not np.linalg.det(affine[:3, :3]):
        raise InputError(f"{name} has no usable affine, so its voxels have no place. Set one.")
    check_memory(24 * n_voxels, f"One volume of {name}", "Crop the images.")


def settle_xform(image: Any, xform: str | None) -> tuple[Any, str | None]:
    """Return the image placed by its sform or qform, and which it was if the two disagree."""
    from nibabel import orientations

    check_option("xform", xform, (None, "sform", "qform"))
    header = image.header
    if not hasattr(header, "get_qform") or not (header["qform_code"] and header["sform_code"]):
        return image, None
    try:
        qform, sform = header.get_qform(), header.get_sform()
    except Exception as error:
        if xform == "qform":
            raise InputError(f"{file_name(image)}: the qform is damaged ({error}).") from None
        return image, "sform"
    corners = np.array(
        list(itertools.product(*((0, n - 1) for n in (*image.shape, 1, 1)[:3]), [1]))
    )
    if np.linalg.norm((qform - sform) @ corners.T, axis=0).max() <= XFORM_TOLERANCE:
        return image, None
    if xform == "qform":
        return type(image)(image.dataobj, qform, header, file_map=image.file_map), xform
    codes = ["".join(map(str, orientations.aff2axcodes(form))) for form in (qform, sform)]
    mirrored = np.linalg.det(qform) * np.linalg.det(sform) < 0
    if xform is None and (mirrored or {"L", "R"} in map(set, zip(*codes, strict=False))):
        raise InputError(
            f"{file_name(image)}: the qform ({codes[0]}) and the sform ({codes[1]}) disagree about "
            "left and right. Say which is right, with xform='sform' or xform='qform' in "
            "load_subject or load_mask."
        )
    return image, "sform"
