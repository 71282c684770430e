import subprocess
import sys
from pathlib import Path

import pytest

import mvpa
from mvpa.study import cli

STUDY = """
[data]
root = "{root}"
shift = 5
mask = "{root}/derivatives/masks/brain.nii.gz"
[prepare]
samples = "blocks"
[regions]
planted = "{root}/derivatives/masks/region.nii.gz"
[analysis]
permutations = 50
"""


@pytest.fixture(scope="session")
def bids(tmp_path_factory):
    """Twelve small simulated subjects; the last one's files are returned."""
    root = tmp_path_factory.mktemp("bids")
    options = {"shape": (10, 12, 8), "runs": 4, "conditions": ("face", "house"), "signal": 0.8}
    return [mvpa.simulate_study(root, subject=f"{n:02d}", seed=n, **options) for n in range(1, 13)][
        -1
    ]


@pytest.fixture
def study_file(bids, tmp_path):
    def write(extra="", subjects=None, name="study.toml", root=bids.root):
        text = STUDY.format(root=root.as_posix()) + extra
        if subjects:
            text = text.replace("[data]", f"[data]\nsubjects = {list(subjects)}")
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run the command line in this process; return its exit status or message, and its output."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["mvpa", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def start():
    """Start a program of this environment; it is killed when the test ends."""
    started = []

    def popen(program, *arguments, **options):
        started.append(
            subprocess.Popen(
                [Path(sys.executable).with_name(program), *map(str, arguments)], **options
            )
        )
        return started[-1]

    yield popen
    for process in started:
        with process:
            process.kill()
