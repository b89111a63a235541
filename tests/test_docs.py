"""Every example in the manual and in the docstrings runs."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd
import nn
import optim

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [
    path for package in ("autograd", "nn", "optim") for path in (ROOT / package).rglob("*.py")
]


def name_of(path):
    return str(path.relative_to(ROOT))


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    needs = {
        "dask": "distributed",
        "onnx": "onnxruntime",
        "h5py": "h5py",
        "playground": "anywidget",
    }
    named = [library for word, library in needs.items() if word in "".join(examples(page))]
    for library in ("llvmlite", "sklearn", "matplotlib", *named):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for number, code in enumerate(examples(page), start=1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "notebooks/README.md"], ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", [p for p in SOURCES if ">>>" in p.read_text("utf-8")], ids=name_of)
def test_docstring_examples(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    module = pytest.importorskip(name, exc_type=ImportError)
    names = {"autograd": autograd, "nn": nn, "optim": optim, "np": np, "Tensor": autograd.Tensor}
    assert doctest.testmod(module, extraglobs=names).failed == 0


@pytest.mark.parametrize("package", [autograd, nn, optim], ids=lambda package: package.__name__)
def test_reference_lists_every_public_name(package):
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in package.__all__ if not re.search(rf"\b{name}\b", reference)] == []


def test_importing_loads_no_heavy_library():
    heavy = [
        "numba",
        "llvmlite",
        "scipy",
        "sklearn",
        "matplotlib",
        "graphviz",
        "pygraphviz",
        "tqdm",
    ]
    code = f"import sys, autograd, nn, optim; print([x for x in {heavy} if x in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"[]"
