import re
import subprocess
import sys
from pathlib import Path


def test_the_demo_finds_its_simulated_signal(tmp_path):
    command = [Path(sys.executable).with_name("mvpa"), "demo"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    score, chance, p = map(
        float, re.search(r"([\d.]+), chance ([\d.]+), p = (\S+)", printed).groups()
    )
    assert "simulated" in printed
    assert score > chance and p < 0.01
