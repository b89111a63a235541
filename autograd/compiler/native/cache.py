"""Keeps each kernel's machine code in the user's cache folder, so that numba compiles it once.

A file is named by a hash of all that decides its contents, is written whole or not at all, and
starts with a checksum. One that is missing, damaged or cannot be written is simply compiled again.
"""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from autograd.primitives import noise


def cache_folder() -> Path:
    if chosen := os.environ.get("GLASSGRAD_CACHE"):
        return Path(chosen)
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get(variable) or os.path.expanduser(usual), "glassgrad")


def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    features = llvm.get_host_cpu_features().flatten()
    return target.create_target_machine(llvm.get_host_cpu_name(), features, opt=3, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())


@functools.cache
def _circumstances() -> bytes:
    """Everything beside a kernel's own source that its machine code depends on."""
    helpers = [*sorted(Path(__file__).parent.glob("*.py")), Path(noise.__file__)]
    machine = (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
    )
    described = repr((llvmlite.__version__, machine)).encode()
    return hashlib.sha256(described + b"".join(path.read_bytes() for path in helpers)).digest()


@functools.cache
def kernel_address(source: str) -> int:
    name = "kernel_" + hashlib.sha256(_circumstances() + source.encode()).hexdigest()[:32]
    path = cache_folder() / name
    code = _read(path)
    if code is None:
        code = _machine_code(source, name)
        _write(path, code)
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return int(_engine().get_function_address(name))


def _machine_code(source: str, name: str) -> bytes:
    from autograd.compiler.native.jit import to_llvm

    text, entry = to_llvm(source)
    module = llvm.parse_assembly(text)
    for function in module.functions:
        if function.name == entry:
            function.name = name
        elif not function.is_declaration:
            function.linkage = "internal"  # so that kernels from different processes cannot clash
    return bytes(_target_machine().emit_object(module))


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[32:] if stored[:32] == _checksum(path, stored[32:]) else None


def _write(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(_checksum(path, code) + code)
        os.replace(file.name, path)
