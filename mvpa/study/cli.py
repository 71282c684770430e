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


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the study.")] = Path("mvpa-demo"),
    seed: int = 0,
) -> None:
    """Simulate a small study, and decode it."""
    study = mvpa.simulate_study(folder, seed=seed)
    typer.echo(f"These data are simulated. Wrote {len(study.images)} runs to {folder}.\n")
    subj = mvpa.load_subject(study.images, mask=study.mask, events=study.events, shift=5.0)
    subj = mvpa.zscore_runs(mvpa.detrend_runs(subj))
    typer.echo(mvpa.cross_validate(subj, permutations=1000, seed=seed))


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
    except (mvpa.InputError, OSError) as error:
        sys.exit(f"Error: {error}")
