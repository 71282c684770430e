"""What ``mvpa decode`` and ``mvpa searchlight`` do."""

import tomllib
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import mvpa
from mvpa.io.export import write_table
from mvpa.study.cluster import on_cluster
from mvpa.study.outputs import remove_outdated, write_maps
from mvpa.study.settings import Prepare, build_model, validated

_FILE_OPTIONS = (
    "images",
    "mask",
    "events",
    "labels",
    "shift",
    "tr",
    "trial_type",
    "rest",
    "confounds",
)


def parse_model(name: str, settings: Sequence[str], anova: int | None) -> Any:
    """Return the pipeline for ``--model``, ``--set KEY=VALUE`` and ``--anova``."""
    table: dict[str, Any] = {"steps": [] if anova is None else [{"step": "anova", "k": anova}]}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise mvpa.InputError(f"--set takes KEY=VALUE, such as alpha=100; not {setting!r}.")
        try:
            spelt = text.lower() if text in ("True", "False") else text
            table[key.strip()] = tomllib.loads(f"value = {spelt}")["value"]
        except tomllib.TOMLDecodeError:
            table[key.strip()] = float(text) if text.lstrip("-.").isdigit() else text
    return build_model(name, table)


def analyse(analysis: Callable[..., Any], /, *, output: Path, **options: Any) -> str:
    """Load and prepare a subject, run an analysis, write its files, and return what to print."""
    model = parse_model(
        options.pop("model"), options.pop("settings") or (), options.pop("anova", None)
    )
    for name in options["perfmet"] or ():
        mvpa.perfmet(name)
    files = {key: options.pop(key) for key in _FILE_OPTIONS}
    if not files["events"] and not files["labels"]:
        raise mvpa.InputError("Give the conditions, with --events (and --shift) or --labels.")
    if files["events"] and files["shift"] is None:
        raise mvpa.InputError(
            "--events needs --shift, the haemodynamic lag in seconds: about 5 if the onsets are "
            "those of the stimuli, and 0 if they are already shifted."
        )
    detrend = options.pop("detrend")
    steps = validated(
        Prepare, {key: options.pop(key) for key in ("conditions", "zscore", "samples")}, "Options"
    )
    if output.exists() and not (output / "results.h5").exists() and any(output.glob("[!.]*")):
        raise mvpa.InputError(f"{output} holds other files. Name a new folder with --output.")
    subj = mvpa.load_subject(**files)
    if not (subj.tr is not None if detrend is None else detrend):
        steps = steps.model_copy(update={"detrend": False})
    # The result prints its own warnings.
    with on_cluster(options.pop("scheduler")), warnings.catch_warnings():
        warnings.simplefilter("ignore", mvpa.AnalysisWarning)
        results = analysis(steps.apply(subj), model, **options)
        mvpa.save(results, output / "results.h5")
    main = results.results if isinstance(results, mvpa.Controls) else results
    written = mvpa.export_tables(main, output)
    if main is not results:
        written.append(write_table(results.to_frame(), output / "controls.csv"))
    if isinstance(main, mvpa.SearchlightResults):
        written += write_maps(main, output)
    remove_outdated(output, written)
    report = mvpa.report(results, output / "report.html")
    return "\n\n".join([*dict.fromkeys([str(main), str(results)]), f"Report: {report}"])
