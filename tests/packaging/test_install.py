"""Installs glassgrad as a user would, in new virtual environments. Needs a package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


class Environment:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env", with_pip=True)

    def python(self, *arguments, check=True):
        command = [self.folder / "env/bin/python", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=VARIABLES, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def pip(self, *arguments):
        return self.python("-m", "pip", *arguments).stdout

    def run_in_kernel(self, *cells):
        """Run the cells in one new Jupyter kernel. Any exception fails the test."""
        nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
        notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
        client = nbclient.NotebookClient(notebook, timeout=600)
        client.km = client.create_kernel_manager()
        launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
        client.km.kernel_spec.argv = [str(self.folder / "env/bin/python"), *launch]
        client.execute(cwd=self.folder, env=VARIABLES)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT], check=True
    )
    return next(folder.glob("glassgrad-*.whl"))


def test_wheel_holds_every_file_of_the_packages_and_claims_no_other_name(wheel):
    listing = ["git", "ls-files", "autograd", "nn", "optim"]
    tracked = subprocess.run(listing, cwd=ROOT, capture_output=True, text=True, check=True)
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {f"_glassgrad/{name}" for name in tracked.stdout.split()} <= names
    tops = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
    assert tops == {"_glassgrad", "glassgrad.pth", "glassgrad.py"}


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
    environment.python("-c", "import autograd, glassgrad, nn; nn.Linear(2, 1)([1.0, 2.0])")
    environment.pip("uninstall", "-y", "glassgrad")
    assert their_files() == before

    environment.pip("uninstall", "-y", "autograd")
    environment.pip("install", wheel)
    same = "import autograd, glassgrad; assert glassgrad.autograd is autograd"
    environment.python("-c", same)
    for feature in ("import autograd; autograd.compile(abs, 'numba')", "import nn.estimators"):
        assert "glassgrad[all]" in environment.python("-c", feature, check=False).stderr


USE_EVERYTHING = """
import autograd, nn, optim
from glassgrad import autograd as ours
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score

assert autograd is ours
assert their_grad(their_numpy.sin)(0.0) == 1
x, y = load_iris(return_X_y=True)
model = nn.MLP([4, 8, 3])
assert nn.fit(model, x, y, loss=nn.cross_entropy, epochs=20, backend="numba").backend == "numba"
assert "<svg" in autograd.draw(model).svg
assert cross_val_score(nn.estimators.MLPClassifier(random_state=0), x, y, n_jobs=2).mean() > 0.9
"""


def test_a_running_kernel_with_colabs_packages_needs_no_restart_and_loses_nothing(wheel, tmp_path):
    colab = Environment(tmp_path)
    colab.pip("install", "--no-compile", "-r", Path(__file__).with_name("colab.txt"))
    before = set(colab.pip("freeze").splitlines())
    shutil.copy(wheel, tmp_path)
    notebook = json.loads(min((ROOT / "notebooks").glob("*.ipynb")).read_text(encoding="utf-8"))
    first_cell = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")

    colab.run_in_kernel(
        "import numba, autograd.numpy as their_numpy; from autograd import grad as their_grad",
        "".join(first_cell["source"]),
        USE_EVERYTHING,
    )
    assert before <= set(colab.pip("freeze").splitlines())

    # The notebooks ask for less than this, but the other extras are harmless there too.
    colab.pip("install", "--no-compile", f"{wheel}[course,onnx]")
    assert before <= set(colab.pip("freeze").splitlines())
