"""Save and load subjects, results and fitted models, as HDF5."""

import json
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

import mvpa
from mvpa.io.manifest import Decoder, Encoder, tag_of
from mvpa.plugin.contracts import Plugin
from mvpa.runtime.files import replacing
from mvpa.subject.errors import InputError, listed, warn
from mvpa.subject.memory import allocate
from mvpa.subject.objects import Array, sealed

FORMAT_VERSION = 1

#: Arrays with fewer values share a dataset, since thousands of datasets are slow to write.
_SMALL = 2**15


def _checksum(array: Array) -> int:
    # HDF5's own Fletcher-32 takes longer than the reading or writing itself.
    return isal_zlib.crc32(array.reshape(-1).view(np.uint8).data)


def _write(file: h5py.File, name: str, array: Array) -> None:
    array = np.ascontiguousarray(array)
    file.create_dataset(name, data=array).attrs["crc32"] = _checksum(array)


def _read(dataset: h5py.Dataset) -> Array:
    array = allocate(dataset.shape, dataset.dtype)
    if array.size:
        dataset.read_direct(array)
    if _checksum(array) != dataset.attrs["crc32"]:
        raise ValueError(f"{dataset.name} does not match its checksum")
    return sealed(array)


class _Writer:
    def __init__(self, file: h5py.File) -> None:
        self._file, self._count = file, 0
        self._pools: dict[str, list[Array]] = {}
        self._sizes: dict[str, int] = {}

    def keep(self, array: Array) -> dict[str, Any]:
        if array.size >= _SMALL:
            name, self._count = f"arrays/{self._count}", self._count + 1
            _write(self._file, name, array)
            return {"array": name}
        name = f"small/{array.dtype.name}"
        start = self._sizes.get(name, 0)
        self._pools.setdefault(name, []).append(array.ravel())
        self._sizes[name] = start + array.size
        return {"array": name, "start": start, "shape": array.shape}

    def finish(self, tree: Any) -> None:
        for name, parts in self._pools.items():
            _write(self._file, name, np.concatenate(parts))
        text = json.dumps(tree, allow_nan=False, separators=(",", ":"))
        _write(self._file, "manifest", np.frombuffer(text.encode(), dtype=np.uint8))


def save(obj: Any, path: str | os.PathLike[str], *, scratchpads: bool = True) -> None:
    """Save a subject, a result or a fitted model, or a list or dict of them.

    The file is HDF5 and holds no code. It replaces an earlier one only once it is complete. A
    value that is not plain data, such as an estimator in a scratchpad, is named in a warning and
    left out; everything else is kept.

    Parameters
    ----------
    obj : object
    path : path
    scratchpads : bool
        False leaves out what each fold learnt, which is most of a result with many folds or
        voxels. Scores, acts and nulls stay, and a fitted model is always saved whole.
    """
    if not (tag_of(obj) or isinstance(obj, list | tuple | dict)):
        raise InputError(
            f"save takes a subject, result or fitted model, then a path; not {type(obj).__name__}."
        )
    if Path(path).expanduser().is_dir():
        raise InputError(f"{path} is a folder. Name a file in it, such as results.h5.")
    with replacing(path) as partial, h5py.File(partial, "w", libver=("v110", "v110")) as file:
        file.attrs["format"] = np.bytes_("mvpa")
        file.attrs["version"] = FORMAT_VERSION
        file.attrs["written_by"] = np.bytes_(mvpa.__version__)
        writer = _Writer(file)
        encoder = Encoder(writer.keep, scratchpads)
        writer.finish(encoder.encode(obj, tag_of(obj) or "value"))
    if encoder.unstored:
        places = dict.fromkeys(_as_users_know_it(place) for place in encoder.unstored)
        warn(f"These are not plain data, and were not saved: {listed(places, 6)}. The rest was.")


def _as_users_know_it(place: str) -> str:
    place = re.sub(r"iterations\[\d+\]", "iterations[*]", place).replace(".trained.", ".")
    return re.sub(r"learnt\[\d+\]", "scratchpad", place)


def load(path: str | os.PathLike[str], *, plugins: Iterable[Plugin] = ()) -> Any:
    """Load what `save` wrote. Its arrays are read-only.

    Parameters
    ----------
    path : path
    plugins : sequence of Model or Step
        Those that a fitted model used and that are not installed, so that it can predict.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with h5py.File(path, "r") as file:
            _check_version(file, path)
            arrays: dict[str, Array] = {}

            def fetch(node: dict[str, Any]) -> Array:
                if node["array"] not in arrays:
                    arrays[node["array"]] = _read(file[node["array"]])
                array = arrays[node["array"]]
                if "start" not in node:
                    return array
                return array[node["start"] :][: math.prod(node["shape"])].reshape(node["shape"])

            return Decoder(fetch, plugins).decode(json.loads(_read(file["manifest"]).tobytes()))
    except InputError, PermissionError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or was not written by mvpa.save: {error}") from None


def _check_version(file: h5py.File, path: Path) -> None:
    if file.attrs.get("format") != b"mvpa":
        raise InputError(
            f"{path} was not written by mvpa.save. For the Princeton toolbox's files, use "
            "mvpa.load_princeton."
        )
    if file.attrs["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {file.attrs['version']}, which is newer than this release "
            f"can read ({FORMAT_VERSION}). Upgrade mvpa-toolbox."
        )
