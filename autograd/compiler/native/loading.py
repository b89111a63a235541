"""Turns functions' text into machine code in this process."""

import ctypes
import functools
import hashlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import llvmlite
import llvmlite.binding as llvm

from autograd.compiler.native import cache
from autograd.compiler.native.kernels import Kernel
from autograd.compiler.native.kernels.ir import Code
from autograd.compiler.native.processor import Processor, this_processor

T = TypeVar("T")
Writer = Callable[[Code], None]
Function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)

_modules: set[str] = set()  # those that are loaded
_homes: dict[str, str] = {}  # the module of each function that is loaded
_addresses: dict[Kernel, int] = {}

_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit LLVM in the middle of its work
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


@contextmanager
def using_llvm() -> Iterator[None]:
    """Hold Ctrl-C back until the end, as llvmlite's callbacks and finalizers would swallow it."""
    pressed: list[Any] = []
    handler = signal.getsignal(signal.SIGINT)
    holds = callable(handler) and threading.current_thread() is threading.main_thread()
    try:
        if holds:
            signal.signal(signal.SIGINT, lambda *details: pressed.append(details))
        with _LOCK:
            yield
    finally:
        if holds:
            signal.signal(signal.SIGINT, handler)
        if pressed and callable(handler):
            handler(*pressed[0])


def immortal(thing: T) -> T:
    """Never free this, even at exit, when a helper thread may still be using it."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


@functools.cache
def _machine() -> Any:
    return this_processor().target_machine()


@functools.cache
def _engine() -> Any:
    machine = this_processor().target_machine()  # the engine takes it over
    return immortal(llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine))


def machine_code(text: str, machine: Any) -> bytes:
    with llvm.parse_assembly(text) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # so that a mistake raises, where the code generator would end the process
        return bytes(machine.emit_object(module))


def function_text(write: Writer, processor: Processor) -> str:
    write(code := Code(processor))
    return code.text("kernel")


def _hashed(kind: str, text: str) -> str:
    """A name that covers all that decides the machine code."""
    circumstances = llvmlite.__version__, llvm.llvm_version_info, this_processor()
    return f"{kind}_{hashlib.sha256(f'{circumstances}{text}'.encode()).hexdigest()[:32]}"


def _load(module: str, code: bytes | None) -> bool:
    if code is not None and module not in _modules:
        _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
        _engine().finalize_object()
        _modules.add(module)
    return module in _modules


def _find(name: str) -> bool:
    """Load a function from the cache, where its own file says which module holds it."""
    if name not in _homes and (stored := cache.read(name)):
        module = stored.decode()
        if module in _modules or _load(module, cache.read(module)):
            _homes[name] = module
    return name in _homes


def _compile(texts: dict[str, str]) -> None:
    """All in one module, since LLVM takes as long to start on one as to finish a small kernel."""
    module = _hashed("module", " ".join(texts))
    lines = [
        line
        for name, text in texts.items()
        for line in text.replace("@kernel(", f"@{module}_{name}(", 1).splitlines()
    ]
    declarations = dict.fromkeys(line for line in lines if line.startswith("declare"))
    text = "\n".join([*declarations, *[line for line in lines if line not in declarations]])
    cache.write(module, code := machine_code(text, _machine()))
    _load(module, code)
    for name in texts:
        cache.write(name, module.encode())
        _homes[name] = module


def addresses_of(writers: list[Writer]) -> list[int]:
    texts = [function_text(write, this_processor()) for write in writers]
    names = [_hashed("function", text) for text in texts]
    with using_llvm():
        if missing := {name: x for name, x in zip(names, texts, strict=True) if not _find(name)}:
            _compile(missing)
        return [_engine().get_function_address(f"{_homes[name]}_{name}") for name in names]


@functools.cache
def driver_address(write: Writer) -> int:
    return addresses_of([write])[0]


def kernel_addresses(kernels: list[Any]) -> list[int]:
    # A long program uses the same few objects many times, and they are slow to compare.
    distinct = {id(kernel): kernel for kernel in kernels}
    if new := [kernel for kernel in dict.fromkeys(distinct.values()) if kernel not in _addresses]:
        _addresses.update(zip(new, addresses_of([kernel.write for kernel in new]), strict=True))
    found = {key: _addresses[kernel] for key, kernel in distinct.items()}
    return [found[id(kernel)] for kernel in kernels]
