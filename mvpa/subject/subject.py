"""One person's data, design and history."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mvpa.subject.blocks import combine, infer_blocks, members
from mvpa.subject.created import Created, record
from mvpa.subject.errors import REPAIR, InputError, check_option, listed
from mvpa.subject.events import Events
from mvpa.subject.images import as_mask, within
from mvpa.subject.labels import as_categories, as_selector
from mvpa.subject.objects import Array, Mask, Pattern, Regressors, Selector, as_floats
from mvpa.subject.usable import drop_unusable, own_and_scan

type Object = Pattern | Regressors | Selector | Mask

_KINDS = {Pattern: "patterns", Regressors: "regressors", Selector: "selectors", Mask: "masks"}


class Named[Held](Mapping[str, Held]):
    """A read-only mapping from name to object."""

    def __init__(self, objects: Mapping[str, Held]) -> None:
        self._objects = dict(objects)

    def __getitem__(self, name: str) -> Held:
        return self._objects[name]

    def __iter__(self) -> Any:
        return iter(self._objects)

    def __len__(self) -> int:
        return len(self._objects)

    def __repr__(self) -> str:
        return repr(self._objects)


@dataclass(frozen=True, eq=False, repr=False)
class Subject:
    """One person's patterns, regressors, selectors and masks. It never changes.

    Make one with `load_subject` or `Subject.from_arrays`. Every operation returns a new subject,
    which shares the arrays that did not change.

    Attributes
    ----------
    patterns, regressors, selectors, masks : mapping from name to object
    history : tuple of str
        Every call and every automatic repair, in order.
    tr : float or None
        Seconds between samples, if they are a time series and it is known.
    events : Events or None
        The stimuli's timing, if the subject was loaded with events. Rest is not among them.
    recordings : mapping from run to str
        A checksum of each run's raw data, by which a `Mask` knows the runs that chose it.
    """

    patterns: Mapping[str, Pattern] = field(default_factory=dict)
    regressors: Mapping[str, Regressors] = field(default_factory=dict)
    selectors: Mapping[str, Selector] = field(default_factory=dict)
    masks: Mapping[str, Mask] = field(default_factory=dict)
    history: tuple[str, ...] = ()
    tr: float | None = None
    events: Events | None = None
    recordings: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for kind in _KINDS.values():
            object.__setattr__(self, kind, Named(getattr(self, kind)))
        lengths = self._lengths()
        for what, length in lengths[1:]:
            if length != lengths[0][1]:
                raise InputError(
                    f"{what} has {length} samples, but {lengths[0][0]} has {lengths[0][1]}. "
                    "Give one row for each sample, samples first."
                )
        for name in ("runs", "blocks", "items"):
            if name in self.selectors and self.selectors[name].is_group:
                raise InputError(f"The selector {name!r} must be one value for each sample.")
        if "runs" in self.selectors and (lost := np.flatnonzero(self.runs < 0)).size:
            raise InputError(f"The run is missing or negative at sample {listed(lost, 10)}.")

    def _lengths(self) -> list[tuple[str, int]]:
        return (
            [(f"pattern {name!r}", len(p.data)) for name, p in self.patterns.items()]
            + [(f"regressors {name!r}", len(r.data)) for name, r in self.regressors.items()]
            + [(f"selector {name!r}", s.data.shape[-1]) for name, s in self.selectors.items()]
        )

    @classmethod
    def from_arrays(
        cls,
        pattern: Any,
        *,
        labels: Any = None,
        regressors: Any = None,
        runs: Any = None,
        blocks: Any = None,
        items: Any = None,
        selectors: Mapping[str, Any] | None = None,
        mask: Any = None,
        rest: object = "rest",
        tr: float | None = None,
        case_sensitive: bool = False,
    ) -> Subject:
        """Make a subject from arrays.

        Features that are constant, or hold NaN or infinity, are dropped and reported.

        Parameters
        ----------
        pattern : array, samples × features
            Named ``"pattern"``. It is copied unless it is read-only.
        labels : sequence, optional
            A category for each sample, named ``"conditions"``.
        regressors : array or DataFrame, samples first, optional
            Continuous values, named ``"regressors"``.
        runs, blocks, items : sequence, optional
            Each sample's run, block and stimulus. ``blocks=np.arange(n)`` declares independent
            trials; without `blocks`, they are inferred from the stretches of equal labels.
        selectors : mapping from name to sequence, optional
            Further selectors.
        mask : path, image or Mask, optional
            Gives the features a place, in the order of ``volume[mask]``.
        rest : label or None
            The label of samples that classification leaves out.
        tr : float, optional
            Seconds between samples of a time series.
        case_sensitive : bool
            Confirms that labels which differ only by case are different conditions.
        """
        data = as_floats(pattern, "The pattern")
        data = data[:, None] if data.ndim == 1 else data
        if data.ndim != 2 or 0 in data.shape:
            raise InputError(f"The pattern must be samples × features, not shaped {data.shape}.")
        created = record("from_arrays", pattern=data, mask=mask, rest=rest, tr=tr)
        place = None if mask is None else as_mask(mask)
        data, extremes = own_and_scan(data)
        usable, repairs = drop_unusable(Pattern(data, place, created=created), extremes)
        described = {}
        if labels is not None:
            described["conditions"], mended = as_categories(
                labels, rest, created, case_sensitive=case_sensitive
            )
            repairs += mended
        if isinstance(regressors, Regressors):
            described["regressors"] = regressors
        elif regressors is not None:
            names = tuple(getattr(regressors, "columns", ()))
            described["regressors"] = Regressors(
                regressors, names, kind="continuous", created=created
            )
        given = {"runs": np.zeros(len(data), dtype=int), **(selectors or {})}
        design = {"runs": runs, "blocks": blocks, "items": items}
        given |= {name: values for name, values in design.items() if values is not None}
        subj = cls(
            {"pattern": usable},
            described,
            {name: as_selector(values, name, created) for name, values in given.items()},
            {} if usable.mask is None else {"mask": usable.mask},
            (str(created), *repairs),
            tr,
        )
        # Two recordings of a few cells' spikes may well start alike.
        rows = max(2, 2**12 // data[0].size)
        some = {r: data[own[:: -(-len(own) // rows)]] for r, own in members(subj.runs).items()}
        return replace(
            subj, recordings={r: f"{zlib.crc32(a.tobytes()):x}" for r, a in some.items()}
        )

    @property
    def n_samples(self) -> int:
        """The number of samples."""
        return next((length for _, length in self._lengths()), 0)

    @property
    def runs(self) -> Array:
        """Each sample's run; zeros if the subject has no ``"runs"`` selector."""
        if "runs" in self.selectors:
            return self.selectors["runs"].data
        return np.zeros(self.n_samples, dtype=np.int64)

    @property
    def repairs(self) -> tuple[str, ...]:
        """The automatic repairs in the history."""
        return tuple(line.removeprefix(REPAIR) for line in self.history if line.startswith(REPAIR))

    def pattern_name(self, name: str | None = None) -> str:
        """Check a pattern's name, or return that of the only one."""
        return _the_one("pattern", name, self.patterns, self.patterns)

    def regressors_name(self, name: str | None = None) -> str:
        """Check a name of regressors, or return that of the only ones that are not confounds."""
        wanted = [key for key, held in self.regressors.items() if held.kind != "confounds"]
        return _the_one("regressors", name, self.regressors, wanted)

    def blocks_of(self, regressors: Regressors | None) -> Array | None:
        """Number the blocks, declared or inferred; rest is -1. None if there are none."""
        codes = regressors.codes if regressors is not None and regressors.categorical else None
        if "blocks" in self.selectors:
            declared = self.selectors["blocks"].data
            inside = declared >= 0 if codes is None else codes >= 0
            if codes is not None and (declared[inside] < 0).any():
                spare = infer_blocks(self.runs, codes) + declared.max() + 1
                declared = np.where(declared < 0, spare, declared)
            blocks = np.full(self.n_samples, -1)
            blocks[inside] = combine(self.runs[inside], declared[inside])
            return blocks
        # In a time series, a block stays one block however many stimuli it shows.
        parted = "items" in self.selectors and self.tr is None
        items = self.selectors["items"].data if parted else None
        return None if codes is None else infer_blocks(self.runs, codes, items)

    def updated(
        self, created: Created, notes: Iterable[str] = (), **objects: Mapping[str, Any]
    ) -> Subject:
        """Return a subject with some objects of each kind replaced, and the call recorded."""
        merged: dict[str, Any] = {k: {**getattr(self, k), **new} for k, new in objects.items()}
        return replace(self, history=(*self.history, str(created), *notes), **merged)

    def add(self, name: str, obj: Object) -> Subject:
        """Return a subject that also holds `obj`, under a name that is new to its kind."""
        if type(obj) not in _KINDS:
            raise InputError(
                f"Only a Pattern, Regressors, Selector or Mask can be added, not "
                f"{type(obj).__name__}. Wrap it, as in mvpa.Selector(values)."
            )
        kind, repairs = _KINDS[type(obj)], list[str]()
        if name in getattr(self, kind):
            raise InputError(f"The {kind} already hold {name!r}. Remove or rename that first.")
        created = record("add", name=name)
        if isinstance(obj, Pattern):
            obj, repairs = drop_unusable(obj)
        if obj.created == Created():
            obj = replace(obj, created=created)
        return self.updated(created, repairs, **{kind: {name: obj}})

    def remove(self, name: str, *, kind: str | None = None) -> Subject:
        """Return a subject without the named object; `kind` settles a shared name."""
        return self._renamed(name, None, kind, record("remove", name=name))

    def rename(self, name: str, new: str, *, kind: str | None = None) -> Subject:
        """Return a subject in which an object has a new name; `kind` settles a shared name."""
        return self._renamed(name, new, kind, record("rename", name=name, new=new))

    def _renamed(self, name: str, new: str | None, kind: str | None, call: Created) -> Subject:
        check_option("kind", kind, (None, *_KINDS.values()))
        kinds = [kind] if kind else list(_KINDS.values())
        check_option("name", name, [key for k in kinds for key in getattr(self, k)])
        holders = [k for k in kinds if name in getattr(self, k)]
        if len(holders) > 1:
            raise InputError(f"{name!r} is among the {' and the '.join(holders)}. Give kind=.")
        objects = dict(getattr(self, holders[0]))
        obj = objects.pop(name)
        if new in objects:
            raise InputError(f"The {holders[0]} already hold {new!r}. Remove that first.")
        changed: dict[str, Any] = {holders[0]: objects if new is None else {**objects, new: obj}}
        return replace(self, history=(*self.history, str(call)), **changed)

    def __repr__(self) -> str:
        timing = "" if self.tr is None else f", TR {self.tr:g} s"
        n_runs = len(np.unique(self.runs))
        lines = [f"Subject: {self.n_samples} samples in {n_runs} run{'s' * (n_runs != 1)}{timing}"]
        for kind in _KINDS.values():
            lines += [f"  {kind}[{name!r}]: {obj!r}" for name, obj in getattr(self, kind).items()]
        lines.append("  history:")
        lines += [f"    {line[:200]}{'...' * (len(line) > 200)}" for line in self.history]
        return "\n".join(lines)


def _the_one(keyword: str, name: str | None, held: Iterable[str], wanted: Iterable[str]) -> str:
    if name is not None:
        check_option(keyword, name, held)
        return name
    names = list(wanted)
    if not names:
        raise InputError(f"The subject has no {keyword}. Give them when loading, or use add().")
    if len(names) > 1:
        raise InputError(f"The subject has several: {listed(names)}. Name one with {keyword}=.")
    return names[0]


def check_subject(subject: object) -> None:
    """Raise unless given a subject."""
    if not isinstance(subject, Subject):
        raise InputError(
            f"Expected a Subject, not {type(subject).__name__}. Make one with mvpa.load_subject "
            "or mvpa.Subject.from_arrays."
        )


def named_mask(subj: Subject, mask: Any) -> Any:
    """Return the subject's mask of this name; anything else, such as a path, as it is."""
    return subj.masks.get(mask, mask) if isinstance(mask, str) else mask


def pattern_of(subj: Subject, name: str | None, mask: Any = None) -> Pattern:
    """Return the pattern that an analysis's ``pattern=`` and ``mask=`` stand for."""
    pattern = subj.patterns[subj.pattern_name(name)]
    return pattern if mask is None else within(pattern, named_mask(subj, mask))
