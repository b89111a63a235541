"""Turns a function's text into machine code in this process."""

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
Function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)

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


@functools.cache
def _load(text: str) -> int:
    # The name covers all that decides the machine code.
    circumstances = llvmlite.__version__, llvm.llvm_version_info, this_processor()
    name = "kernel_" + hashlib.sha256(f"{circumstances}{text}".encode()).hexdigest()[:32]
    code = cache.read(name)
    if code is None:
        code = machine_code(text.replace("@kernel(", f"@{name}(", 1), _machine())
        cache.write(name, code)
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return int(_engine().get_function_address(name))


def function_text(write: Callable[[Code], None], processor: Processor) -> str:
    write(code := Code(processor))
    return code.text("kernel")


def address_of(write: Callable[[Code], None]) -> int:
    text = function_text(write, this_processor())
    with using_llvm():
        return _load(text)


driver_address = functools.cache(address_of)


@functools.lru_cache(maxsize=None, typed=True)
def _kernel_address(kernel: Kernel) -> int:
    return address_of(kernel.write)


def kernel_addresses(kernels: list[Any]) -> list[int]:
    """A long program uses the same few objects many times, and they are slow to compare."""
    found = {key: _kernel_address(x) for key, x in {id(x): x for x in kernels}.items()}
    return [found[id(kernel)] for kernel in kernels]
