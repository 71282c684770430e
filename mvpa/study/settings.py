"""The study file: what it may say, and what that means in Python."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

import mvpa
from mvpa.subject.errors import InputError, check_option, listed

Count = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _as_list(value: Any) -> Any:
    return [str(v) for v in (value if isinstance(value, list) else [value])]


Labels = Annotated[list[str], BeforeValidator(_as_list)]


class Section(BaseModel):
    """A table of the file, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Data(Section):
    """Which files to load; the keys are those of `mvpa.load_bids`."""

    root: str
    shift: float
    subjects: Labels | None = None
    task: str | None = None
    session: Labels | None = None
    run: Labels | None = None
    space: str | None = None
    derivatives: str | bool | None = None
    entities: dict[str, str | int] | None = None
    mask: str | None = None
    resample_mask: bool | None = None
    xform: Literal["sform", "qform"] | None = None
    tr: Positive | None = None
    trial_type: str | None = None
    rest: str | None = None
    items: str | bool | None = None
    duration: float | None = None
    overlap: Literal["unlabelled", "latest", "earliest"] | None = None
    case_sensitive: bool | None = None
    confounds: str | list[str] | bool | None = None
    max_fd: Positive | None = None

    def folders(self, start: Path) -> tuple[Path, Path | str | bool | None]:
        """Return `root` and `derivatives`, as paths from the study file's folder."""
        root, other = start / Path(self.root).expanduser(), self.derivatives
        if isinstance(other, str) and (place := start / Path(other).expanduser()).is_dir():
            return root, place
        return root, other


class Prepare(Section):
    """What to do to a subject before the analysis."""

    conditions: Labels | None = None
    smooth: Positive | None = None
    detrend: Count | Literal[False] = 1
    cutoff: Positive | None = None
    regress_confounds: bool = True
    samples: Literal["volumes", "blocks", "lss", "lsa"] = "volumes"
    zscore: bool = True

    def apply(self, subj: mvpa.Subject) -> mvpa.Subject:
        """Return the prepared subject."""
        if self.conditions is not None:
            subj = mvpa.keep_conditions(subj, self.conditions)
        if self.smooth is not None:
            subj = mvpa.smooth(subj, self.smooth)
        confounds = [name for name, held in subj.regressors.items() if held.kind == "confounds"]
        if self.samples in ("lss", "lsa"):
            for name in confounds * (not self.regress_confounds):
                subj = subj.remove(name, kind="regressors")
            subj = mvpa.trial_betas(subj, self.samples, cutoff=self.cutoff or 128.0)
        elif confounds and self.regress_confounds:
            subj = mvpa.regress_confounds(subj, degree=int(self.detrend), cutoff=self.cutoff)
        elif self.cutoff is not None:
            subj = mvpa.highpass_runs(subj, self.cutoff, degree=int(self.detrend))
        elif self.detrend is not False:
            subj = mvpa.detrend_runs(subj, self.detrend)
        subj = mvpa.zscore_runs(subj) if self.zscore else subj
        return mvpa.average_blocks(subj) if self.samples == "blocks" else subj


class Region(Section):
    """A mask, or a choice from an atlas or a probability map; see `mvpa.load_mask`."""

    path: str
    label: int | list[int] | None = None
    threshold: float | None = None
    volume: Count | None = None
    resample: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Analysis(Section):
    """Arguments of `mvpa.cross_validate`."""

    permutations: Count = 1000
    perfmet: Labels | None = None
    folds: str | None = None
    scrambler: str | None = None
    direction: Literal["decode", "encode"] = "decode"
    seed: Count = 0
    controls: bool = False

    def options(self) -> dict[str, Any]:
        """Return the keyword arguments."""
        return self.model_dump(exclude={"controls"})


class Searchlight(Section):
    """Arguments of `mvpa.searchlight`, and the models to run it with."""

    radius: Positive
    models: Labels | None = None
    permutations: Count = 0
    cluster_alpha: Positive | None = None


class Group(Section):
    """Arguments of `mvpa.group.sign_flip`."""

    correction: Literal["max", "cluster", "tfce"] = "max"
    permutations: Annotated[int, Field(gt=0)] = 10_000
    prevalence: bool = False


class Study(Section):
    """A whole study file."""

    data: Data
    title: str | None = None
    output: str = "results"
    prepare: Prepare = Prepare()
    regions: dict[str, Region] = {}
    models: dict[str, dict[str, Any]] = Field(default={"lda": {}}, min_length=1)
    analysis: Analysis = Analysis()
    searchlight: Searchlight | None = None
    group: Group = Group()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in (self.searchlight and self.searchlight.models) or ():
            check_option("model of [searchlight]:", name, self.models)
        if self.group.prevalence and not self.analysis.permutations:
            raise InputError("Prevalence needs each subject's null: set [analysis] permutations.")
        if self.analysis.controls and not self.analysis.permutations:
            raise InputError("The controls need [analysis] permutations.")
        return self


def build_model(name: str, table: dict[str, Any]) -> Any:
    """Return the pipeline that a table of ``[models]`` describes."""
    settings = dict(table)
    steps = settings.pop("steps", [])
    if not isinstance(steps, list) or not all(isinstance(s, dict) and "step" in s for s in steps):
        raise InputError('steps must be a list such as [{ step = "anova", k = 500 }].')
    stages = [
        mvpa.step(s["step"], **_tuned({k: v for k, v in s.items() if k != "step"})) for s in steps
    ]
    return mvpa.pipeline(*stages, mvpa.model(settings.pop("model", name), **_tuned(settings)))


def _tuned(settings: dict[str, Any]) -> dict[str, Any]:
    """Turn ``"tune"`` and ``{ tune = [...] }`` into `Tune`."""

    def meant(value: Any) -> Any:
        if isinstance(value, dict) and "tune" in value:
            for key in value:
                check_option(
                    "key of a tuned setting:", key, ("tune", "per_output", "perfmet", "folds")
                )
            others = {key: item for key, item in value.items() if key != "tune"}
            return mvpa.Tune(None if value["tune"] is True else value["tune"], **others)
        return mvpa.Tune() if value == "tune" else value

    return {key: meant(value) for key, value in settings.items()}


def _keys_at(place: tuple[Any, ...]) -> list[str]:
    """Return the keys that the table at some place in the file may have."""
    section: Any = Study
    for key in place:
        if key in section.model_fields:
            kind = section.model_fields[key].annotation
            section = next(k for k in (*get_args(kind), kind) if hasattr(k, "model_fields"))
    return list(section.model_fields)


def _fault(error: Any) -> str:
    *table, key = error["loc"] or ("",)
    where = f"[{'.'.join(map(str, table))}]" if table else "the top of the file"
    if error["type"] == "extra_forbidden":
        keys = _keys_at(tuple(table))
        close = difflib.get_close_matches(key, keys, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The keys there are {listed(keys)}."
        return f"unknown key {key!r} in {where}. {hint}"
    if error["type"] == "missing":
        if key == "shift":
            return (
                "[data] needs shift, the haemodynamic lag in seconds: about 5 if the onsets are "
                "those of the stimuli, and 0 if they are already shifted."
            )
        return f"{key!r} is missing from {where}."
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"{'.'.join(map(str, error['loc'][:2]))} is {error['input']!r}. {error['msg']}."


def validated(section: Any, values: dict[str, Any], source: str) -> Any:
    """Return a section made of values, or raise with the first fault; misspelt keys come first."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{source}: {_fault(first)}") from None


def read_study(path: Path) -> Study:
    """Read and check a study file, but not the files that it names."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. `mvpa init` writes one.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(
            f"{path.name} is not valid TOML: {error}. Save it as UTF-8, put text in quotes, and "
            "write paths with /."
        ) from None
    study: Study = validated(Study, values, path.name)
    for name, table in study.models.items():
        try:
            build_model(name, table)
        except InputError as error:
            raise InputError(f"{path.name}: [models.{name}]: {error}") from None
    return study
