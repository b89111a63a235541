"""Whatever state the kernel cache is in, results are right."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import autograd

pytest.importorskip("llvmlite")

SCRIPT = """
import sys, numpy as np, autograd, llvmlite.binding as llvm
emit, emitted = llvm.TargetMachine.emit_object, []
llvm.TargetMachine.emit_object = lambda *arguments: emitted.append(1) or emit(*arguments)
print(autograd.compile(lambda x: (x * x + 1).sum(), "numba")(np.arange(4.0)).item())
assert "numba" not in sys.modules
print(bool(emitted))
"""


def start(cache):
    environment = os.environ | {"GLASSGRAD_CACHE": str(cache)}
    root = Path(autograd.__file__).parent.parent
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.Popen(command, env=environment, cwd=root, stdout=subprocess.PIPE, text=True)


def compiled_afresh(process):
    total, emitted = process.communicate()[0].split()
    assert total == "18.0"
    return emitted == "True"


def test_shared_warm_and_damaged(tmp_path):
    together = [start(tmp_path), start(tmp_path)]
    assert any([compiled_afresh(process) for process in together])  # noqa: C419 (wait for both)
    assert not compiled_afresh(start(tmp_path))
    first, second = sorted(tmp_path.glob("module_*"))
    intact = first.read_bytes()
    first.write_bytes(intact[:-40] + bytes(40))
    second.write_bytes(intact)  # sound in itself, but another module
    assert compiled_afresh(start(tmp_path))
    assert not compiled_afresh(start(tmp_path))


def test_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert compiled_afresh(start(tmp_path / "file" / "cache"))
