"""The ``mvpa`` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import mvpa

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def _about() -> None:
    """Multivariate pattern analysis of brain data."""


Images = Annotated[list[str], typer.Argument(help="A 4-D image for each run, or 3-D images.")]
MaskFile = Annotated[str | None, typer.Option(help="The voxels to analyse.")]
EventFiles = Annotated[
    list[str] | None, typer.Option(help="Each run's events: a quoted glob, or repeat the option.")
]
LabelFile = Annotated[str | None, typer.Option(help="A table with each volume's label and run.")]
ConfoundFiles = Annotated[list[str] | None, typer.Option(help="Each run's confounds, to remove.")]
Shift = Annotated[
    float | None,
    typer.Option(help="Seconds of haemodynamic lag, required with --events: about 5, or 0."),
]
Tr = Annotated[float | None, typer.Option(help="Seconds between volumes, if no file says.")]
TrialType = Annotated[str | None, typer.Option(help="The events' column of conditions.")]
Rest = Annotated[str, typer.Option(help="The label that classification leaves out.")]
Conditions = Annotated[
    list[str] | None, typer.Option("--condition", help="Keep only this condition; repeat it.")
]
Detrend = Annotated[
    bool | None, typer.Option(help="Remove each run's linear trend; by default, of 4-D runs.")
]
Zscore = Annotated[bool, typer.Option(help="Z-score each voxel within each run.")]
SampleKind = Annotated[str, typer.Option(help="volumes, blocks (averages), lss or lsa (betas).")]
ModelName = Annotated[str, typer.Option(help="See: mvpa plugins.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", help="A model's setting: alpha=100, or alpha=tune.")
]
Perfmets = Annotated[list[str] | None, typer.Option(help="A performance metric; may be repeated.")]
Permutations = Annotated[int, typer.Option(help="How many scrambled-regressor controls.")]
Jobs = Annotated[int | None, typer.Option(help="Workers; by default one for each core.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")]
Output = Annotated[Path, typer.Option(help="The folder for the results and the report.")]


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the study.")] = Path("mvpa-demo"),
    seed: int = 0,
) -> None:
    """Simulate a small study, decode it, and write a report."""
    study = mvpa.simulate_study(folder, seed=seed)
    typer.echo(f"These data are simulated. Wrote {len(study.images)} runs to {folder}.\n")
    subj = mvpa.load_subject(study.images, mask=study.mask, events=study.events, shift=5.0)
    subj = mvpa.zscore_runs(mvpa.detrend_runs(subj))
    decoded = mvpa.controls(subj, permutations=1000, seed=seed)
    typer.echo(f"{decoded.results}\n")
    blocks = mvpa.zscore_runs(mvpa.average_blocks(subj))
    maps = mvpa.searchlight(blocks, radius=8.0, permutations=1000, seed=seed)
    typer.echo(f"{maps}\n")
    sections = {"Whole-brain decoding": decoded, "Searchlight": maps}
    notes = ["These data are simulated, with a signal planted in the left hemisphere."]
    report = mvpa.report(sections, folder / "report.html", title="mvpa demo", notes=notes)
    typer.echo(f"Report: {report}")


@app.command()
def decode(
    images: Images,
    mask: MaskFile = None,
    events: EventFiles = None,
    labels: LabelFile = None,
    shift: Shift = None,
    tr: Tr = None,
    trial_type: TrialType = None,
    rest: Rest = "rest",
    confounds: ConfoundFiles = None,
    conditions: Conditions = None,
    detrend: Detrend = None,
    zscore: Zscore = True,
    samples: SampleKind = "volumes",
    model: ModelName = "lda",
    settings: Settings = None,
    anova: Annotated[int | None, typer.Option(help="Keep this many voxels in each fold.")] = None,
    perfmet: Perfmets = None,
    permutations: Permutations = 1000,
    controls: Annotated[bool, typer.Option(help="Also decode mean, motion and time.")] = False,
    seed: int = 0,
    n_jobs: Jobs = None,
    scheduler: Scheduler = None,
    output: Output = Path("mvpa-decode"),
) -> None:
    """Decode one subject's conditions, leaving one run out."""
    arguments = dict(locals())
    from mvpa.study.one_subject import analyse

    typer.echo(
        analyse(mvpa.controls if arguments.pop("controls") else mvpa.cross_validate, **arguments)
    )


@app.command()
def searchlight(
    images: Images,
    radius: Annotated[float, typer.Option(help="In millimetres.")],
    mask: MaskFile = None,
    events: EventFiles = None,
    labels: LabelFile = None,
    shift: Shift = None,
    tr: Tr = None,
    trial_type: TrialType = None,
    rest: Rest = "rest",
    confounds: ConfoundFiles = None,
    conditions: Conditions = None,
    detrend: Detrend = None,
    zscore: Zscore = True,
    samples: SampleKind = "volumes",
    model: ModelName = "lda",
    settings: Settings = None,
    perfmet: Perfmets = None,
    permutations: Permutations = 1000,
    cluster_alpha: Annotated[float | None, typer.Option(help="Also test cluster mass.")] = None,
    seed: int = 0,
    n_jobs: Jobs = None,
    scheduler: Scheduler = None,
    output: Output = Path("mvpa-searchlight"),
) -> None:
    """Map where one subject's conditions can be decoded, with corrected p-values."""
    arguments = dict(locals())
    from mvpa.study.one_subject import analyse

    typer.echo(analyse(mvpa.searchlight, **arguments))


@app.command()
def init(
    bids: Annotated[Path, typer.Argument(help="The BIDS folder.")],
    output: Annotated[Path, typer.Option(help="The file to write.")] = Path("study.toml"),
    shift: Annotated[float | None, typer.Option(help="Seconds of haemodynamic lag.")] = None,
) -> None:
    """Write a commented study file for a BIDS folder."""
    from mvpa.study.draft import draft_study

    typer.echo(draft_study(bids, output, shift))


@app.command()
def run(
    study: Annotated[Path, typer.Argument(help="The study file.")] = Path("study.toml"),
    check: Annotated[bool, typer.Option("--check", help="Check the inputs, and stop.")] = False,
    n_jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a study, from files to a group report. A rerun does only what is missing."""
    from mvpa.study.runner import run_study

    outcome = run_study(study, scheduler=scheduler, n_jobs=n_jobs, check_only=check, say=typer.echo)
    if outcome.report is not None:
        typer.echo(f"Report: {outcome.report}")
    if outcome.failures:
        sys.exit("\n".join(["Error: not everything finished.", *outcome.failures]))


@app.command()
def plugins() -> None:
    """List the installed plugins, with their settings."""
    from mvpa.study.plugin_list import describe_plugins

    typer.echo(describe_plugins())


@app.command()
def new_plugin(
    name: Annotated[str, typer.Argument(help="The model's name, such as my_centroid.")],
    folder: Annotated[Path | None, typer.Option(help="Where to write; by default NAME.")] = None,
) -> None:
    """Write a plugin package: a model, a perfmet and their tests."""
    from mvpa.study.new_plugin import write_plugin

    typer.echo(write_plugin(name, folder))


def main() -> None:
    """Run the command line; a user's mistake gets one message and no traceback."""
    try:
        app()
    except (mvpa.InputError, mvpa.PluginError, OSError) as error:
        sys.exit(f"Error: {error}")
