"""One self-contained HTML page for any results."""

import os
import platform
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import mvpa
from mvpa.runtime.files import replacing
from mvpa.subject.errors import REPAIR, InputError
from mvpa.subject.subject import Subject
from mvpa.view.page.contents import contents
from mvpa.view.page.methods import methods
from mvpa.view.page.parts import Picture, Table
from mvpa.view.page.preparation import call_in
from mvpa.view.page.verdicts import Verdict, verdict

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "nibabel", "nilearn", "matplotlib")
#: Headings, by the function that made a result.
_HEADINGS = {
    "apply_folds": "Trained models on other data",
    "compare": "Models of the responses",
    "controls": "Analysis and controls",
    "cross_validate": "Cross-validation",
    "encoding.banded": "Banded ridge",
    "encoding.compare_spaces": "Feature spaces",
    "event_locked": "Timing",
    "fit": "Fitted model",
    "group.bootstrap": "Group means",
    "group.prevalence": "Prevalence",
    "group.sign_flip": "Group test",
    "rsa.compare": "Model RDMs",
    "rsa.rdm": "Dissimilarities",
    "rsa.searchlight": "RSA searchlight",
}


@dataclass(frozen=True)
class Section:
    """All that the page says of one result."""

    heading: str
    verdict: Verdict
    pictures: list[Picture]
    tables: list[Table]
    warnings: list[str]
    repairs: list[str]
    methods: str
    history: list[str]
    seeds: list[str]


def report(
    results: Any, path: str | os.PathLike[str], *, title: str | None = None, notes: Any = ()
) -> Path:
    """Write one HTML file: verdicts, figures, tables, repairs, warnings, methods and versions.

    The page holds no script and asks nothing of the network.

    Parameters
    ----------
    results : result, list, or dict from heading to result
        Each result or subject gets a section, and all the verdicts stand together at the top.
    path : path
        Its name ends in ``.html``. A file that is there is replaced, once the new one is whole.
    title : str, optional
    notes : text or list of texts
        Shown above all else, such as that a subject is missing.

    Returns
    -------
    Path
    """
    import jinja2

    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise InputError(f"A report is one HTML file, but {target} is not. Try report.html.")
    notes = [notes] if isinstance(notes, str) else [str(note) for note in notes]
    named = list(_named(results, ()))
    if not named and not notes:
        raise InputError("There are no results to report.")
    sections = [_section(heading, result) for heading, result in named]
    source = resources.files("mvpa.view.page").joinpath("report.html").read_text("utf-8")
    jinja = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    versions = {"mvpa": mvpa.__version__, "Python": platform.python_version()}
    page = jinja.from_string(source).render(
        title=title or (sections[0].heading if len(sections) == 1 else "Pattern analysis"),
        notes=notes,
        sections=sections,
        other_releases=[
            (heading, result.created.version)
            for heading, result in named
            if hasattr(result, "created") and result.created.version != mvpa.__version__
        ],
        versions=versions | {name: metadata.version(name) for name in _LIBRARIES},
    )
    with replacing(target) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")
    return target


def _named(results: Any, above: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Yield each result with its heading."""
    if isinstance(results, Mapping):
        for heading, one in results.items():
            yield from _named(one, (*above, str(heading)))
    elif isinstance(results, list | tuple):
        for number, one in enumerate(results, 1):
            own = f"{number}. {_heading(one)}" if len(results) > 1 else _heading(one)
            yield from _named(one, (*above, own))
    elif isinstance(results, Subject) or (
        hasattr(results, "created") and type(results).__module__.startswith("mvpa.")
    ):
        yield ": ".join(above) or _heading(results), results
    else:
        raise InputError(
            f"A report takes results, or a list or dict of them, not {type(results).__name__}. "
            "Open a stored result with mvpa.load first."
        )


def _heading(result: Any) -> str:
    function = result.created.function if hasattr(result, "created") else "by hand"
    if function == "by hand":
        return type(result).__name__
    return _HEADINGS.get(function) or function.rpartition(".")[2].replace("_", " ").capitalize()


def _section(heading: str, result: Any) -> Section:
    history = list(getattr(result, "history", ()))
    if hasattr(result, "created") and str(result.created) not in history:
        history.append(str(result.created))
    calls = filter(None, map(call_in, history))
    seeds = (f"{c.arguments['seed']} in {c.function}" for c in calls if "seed" in c.arguments)
    warnings = list(dict.fromkeys(getattr(result, "warnings", ())))
    for name, control in getattr(result, "others", {}).items():
        warnings += [f"In {name}: {w}" for w in control.warnings if w not in result.warnings]
    parts = list(contents(result))
    return Section(
        heading=heading,
        verdict=verdict(result),
        pictures=[part for part in parts if isinstance(part, Picture)],
        tables=[part for part in parts if isinstance(part, Table)],
        warnings=warnings,
        repairs=[line.removeprefix(REPAIR) for line in history if line.startswith(REPAIR)],
        methods=methods(result),
        history=history,
        seeds=list(dict.fromkeys(seeds)),
    )
