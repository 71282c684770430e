"""The files that the commands write."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvpa.runtime.files import replacing

MAP_NAMES = ("scores", "t", "p", "p_corrected", "p_fdr", "p_cluster", "prevalence")


def write_maps(results: Any, folder: Path, stem: str = "") -> list[Path]:
    """Write each map that a result has as ``<stem><name>.nii.gz``."""
    paths = []
    for name in MAP_NAMES:
        if getattr(results, name, None) is not None:
            paths.append(folder / f"{stem}{name}.nii.gz")
            with replacing(paths[-1]) as partial:
                results.to_nifti(name).to_filename(partial)
    return paths


def remove_outdated(output: Path, written: Sequence[Path]) -> None:
    """Remove what an earlier run wrote and this one did not, lest it pass for a current result."""
    ledger, now = output / ".written.json", [p.relative_to(output).as_posix() for p in written]
    before = set(json.loads(ledger.read_bytes())) if ledger.exists() else set()
    for path in [*output.glob("*"), *output.glob("*/*")]:
        if path.relative_to(output).as_posix() in before - set(now):
            path.unlink()
    with replacing(ledger) as partial:
        partial.write_text(json.dumps(now), encoding="utf-8")
