"""The units of one subject's work, each kept on disk under a key of all that it depends on."""

import hashlib
import json
import sys
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import mvpa
from mvpa.analysis.neighbourhoods import spheres
from mvpa.io.bids import plan_bids
from mvpa.io.load import Plan
from mvpa.io.manifest import Encoder
from mvpa.study.settings import Analysis, Study, build_model
from mvpa.subject.images import Grid, as_mask
from mvpa.subject.objects import Array
from mvpa.validation.problem import pose
from mvpa.validation.tuning import Tuner

#: The name of the one region of a study that lists none.
EVERYWHERE = "all voxels"
#: Prevalence inference keeps this many null maps of each subject's searchlight.
KEPT_NULL_MAPS = 100


@dataclass(frozen=True)
class Unit:
    """One analysis of one subject; a searchlight has no region."""

    model: str
    region: str | None
    file: Path


@dataclass(frozen=True)
class Work:
    """What a study asks of one subject. It can be sent to another machine with the same files."""

    study: Study
    folder: Path
    subject: str

    def _path(self, text: str) -> Path:
        return self.folder / Path(text.replace("{subject}", self.subject)).expanduser()

    def _plan(self) -> Plan:
        given = self.study.data.model_dump(exclude={"subjects"}, exclude_none=True)
        given["root"], given["derivatives"] = self.study.data.folders(self.folder)
        if "mask" in given:
            given["mask"] = self._path(given["mask"])
        return plan_bids(subject=self.subject, **given)

    def _regions(self, brain: mvpa.Mask) -> dict[str, mvpa.Mask]:
        if not self.study.regions:
            return {} if self.study.searchlight else {EVERYWHERE: brain}
        masks = {}
        for name, region in self.study.regions.items():
            choice = region.model_dump(exclude={"path", "resample"})
            mask = mvpa.load_mask(
                self._path(region.path), like=brain if region.resample else None, **choice
            )
            masks[name] = as_mask(mask, Grid.of(brain), f"Region {name!r}")
            if not (masks[name].data & brain.data).any():
                raise mvpa.InputError(f"Region {name!r} does not overlap the subject's mask.")
        return masks

    def _options(self, region: str | None) -> dict[str, Any]:
        options, light = self.study.analysis.options(), self.study.searchlight
        if region is None and light is not None:
            options |= light.model_dump(exclude={"models"})
            if self.study.group.prevalence:
                options["keep_null"] = min(KEPT_NULL_MAPS, light.permutations)
        return options

    def units(self) -> list[Unit]:
        """Check the subject's files and design, without reading voxels, and list its units."""
        study, plan = self.study, self._plan()
        regions: dict[Any, mvpa.Mask] = self._regions(plan.mask)
        wanted = [(model, region) for model in study.models for region in regions]
        if study.searchlight is not None:
            spheres(plan.mask, study.searchlight.radius, np.array([plan.mask.n_voxels // 2]))
            wanted += [(model, None) for model in study.searchlight.models or study.models]
        self._rehearse(plan)
        design = replace(plan.design, history=(), masks={"mask": plan.mask})
        shared = [_file_digests(plan.images), _digest(design), study.prepare.model_dump()]
        units = []
        for model, region in wanted:
            pipeline = build_model(model, study.models[model])
            settings = [
                model,
                study.models[model],
                _code(pipeline, study.analysis),
                self._options(region),
            ]
            place = [regions.get(region), region is not None and study.analysis.controls]
            file = self.folder / study.output / "units" / f"{_digest([shared, settings, place])}.h5"
            units.append(Unit(model, region, file))
        return units

    def _rehearse(self, plan: Plan) -> None:
        """Put a stand-in pattern through the preparation and every check of the analyses."""
        noise = np.random.default_rng(0).standard_normal((plan.design.n_samples, 2))
        subj = replace(plan.design, patterns={"pattern": mvpa.Pattern(noise)})
        subj = self.study.prepare.model_copy(update={"smooth": None}).apply(subj)
        options = self.study.analysis.options()
        permutations, scrambler = options.pop("permutations"), options.pop("scrambler")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", mvpa.AnalysisWarning)
            for name, table in self.study.models.items():
                problem = pose(subj, build_model(name, table), **options)
                Tuner.of(problem)
            if permutations:
                problem.scrambles(scrambler)

    def compute(self, units: Iterable[Unit], n_jobs: int | None) -> dict[Unit, str]:
        """Run and store units, and return why any failed."""
        todo, failures = [unit for unit in units if not unit.file.exists()], dict[Unit, str]()
        if not todo:
            return failures
        try:
            plan = self._plan()
            subj, regions = self.study.prepare.apply(plan.load()), self._regions(plan.mask)
        except Exception as error:
            return dict.fromkeys(todo, reason(error))
        for unit in todo:
            try:
                # Results hold their warnings, which the report shows beside each subject.
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", mvpa.AnalysisWarning)
                    mvpa.save(self._analyse(subj, regions, unit, n_jobs), unit.file)
            except Exception as error:
                failures[unit] = reason(error)
        return failures

    def _analyse(
        self, subj: mvpa.Subject, regions: Mapping[str, mvpa.Mask], unit: Unit, n_jobs: int | None
    ) -> Any:
        model = build_model(unit.model, self.study.models[unit.model])
        options: dict[str, Any] = {**self._options(unit.region), "n_jobs": n_jobs}
        if unit.region is None:
            return mvpa.searchlight(subj, model, **options)
        analysis: Any = mvpa.controls if self.study.analysis.controls else mvpa.cross_validate
        return analysis(subj, model, mask=regions[unit.region], **options)


def reason(error: Exception) -> str:
    """Return an error as one message."""
    ours = isinstance(error, mvpa.InputError | mvpa.PluginError)
    return str(error) if ours else f"{type(error).__name__}: {error}"


def _file_digests(images: Iterable[Any]) -> list[Any]:
    """Identify images by their contents, which neither copying nor a wrong clock can mislead."""
    digests = []
    for image in images:
        with Path(image.get_filename()).open("rb") as file:
            digests.append([hashlib.file_digest(file, "sha256").hexdigest(), image.affine])
    return digests


def _digest(value: Any) -> str:
    """Identify plain data and objects by their contents, but not by the calls that made them."""

    def keep(array: Array) -> dict[str, Any]:
        return {"shape": array.shape, "digest": hashlib.sha256(array.tobytes()).hexdigest()}

    def contents(node: Any) -> Any:
        return None if node.get("object") == "Created" else node

    tree = json.loads(json.dumps(Encoder(keep).encode(value, "")), object_hook=contents)
    return hashlib.sha256(json.dumps(tree).encode()).hexdigest()[:32]


@cache
def _code_digest(package: str) -> str:
    """Identify a package by its source, which can change while its version does not."""
    module, digest = sys.modules[package], hashlib.sha256()
    files = [
        file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py")
    ]
    for file in sorted(files) or filter(None, [getattr(module, "__file__", None)]):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def _code(pipeline: mvpa.Pipeline, analysis: Analysis) -> list[str]:
    """Identify the code behind an analysis."""
    functions = [stage.train for stage in pipeline.stages]
    functions += [mvpa.perfmet(name).score for name in analysis.perfmet or ()]
    if analysis.scrambler is not None:
        functions.append(mvpa.scrambler(analysis.scrambler).scramble)
    packages = {getattr(function, "__module__", "mvpa").split(".")[0] for function in functions}
    return [_code_digest(package) for package in sorted(packages | {"mvpa"})]
