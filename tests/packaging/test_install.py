"""Installs glassgrad as a user would, in new virtual environments. Needs a package index."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Environment:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env", with_pip=True)

    def python(self, *arguments, check=True):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [self.folder / "env/bin/python", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def pip(self, *arguments):
        self.python("-m", "pip", *arguments)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT], check=True
    )
    return next(folder.glob("glassgrad-*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_runs_outside_the_checkout(source, wheel, tmp_path):
    environment = Environment(tmp_path)
    url = wheel.as_uri() if source == "wheel" else f"git+file://localhost{ROOT}"
    environment.pip("install", f"glassgrad[all] @ {url}")
    printed = environment.python("-m", "nn.demo").stdout
    assert float(re.search(r"accuracy\D*([01]\.\d+)", printed)[1]) >= 0.96
    (picture,) = tmp_path.glob("*.svg")
    assert picture.name in printed


def test_base_install_names_the_extra_and_spares_the_other_autograd(wheel, tmp_path):
    environment = Environment(tmp_path)
    environment.pip("install", "autograd")
    theirs = next(tmp_path.glob("env/lib/*/site-packages/autograd"))

    def their_files():
        return {path: path.read_bytes() for path in theirs.rglob("*.py")}

    before = their_files()
    environment.pip("install", wheel)
    assert their_files() == before
    assert "pip uninstall autograd" in environment.python("-c", "import nn", check=False).stderr
    environment.pip("uninstall", "-y", "glassgrad")
    assert their_files() == before

    environment.pip("uninstall", "-y", "autograd")
    environment.pip("install", wheel)
    for feature in ("import autograd; autograd.compile(abs, 'numba')", "import nn.estimators"):
        assert "glassgrad[all]" in environment.python("-c", feature, check=False).stderr
