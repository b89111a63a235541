"""The processor that code is made for, and what its vectors hold."""

import functools
import os
from typing import Any, NamedTuple

import llvmlite.binding as llvm

# What `GLASSGRAD_CPU` may name, to make code for an older x86 processor than this one.
_OLDER = {"haswell": ("sse4.2", "avx", "avx2", "fma", "bmi2"), "x86-64": ("sse2",)}


class Processor(NamedTuple):
    triple: str
    name: str
    features: str
    effort: int = 1  # LLVM's level of optimization; more takes longer, and gains nothing here

    def _has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def vector_bytes(self) -> int:
        return 64 if self._has("avx512bw") else 32 if self._has("avx") else 16

    @property
    def registers(self) -> int:
        return 32 if self.is_arm or self._has("avx512bw") else 16

    @property
    def has_masks(self) -> bool:
        """Whether storing some lanes of a vector is as quick as storing all."""
        return self._has("avx512bw")

    def lanes(self, size: int, length: int) -> int:
        """How many elements of this size to take at once, along a row of this length."""
        return min(self.vector_bytes // size, 1 << (length - 1).bit_length())

    def target_machine(self) -> Any:
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.name, self.features, opt=self.effort, jit=True)


@functools.cache
def this_processor() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # on some systems LLVM cannot tell, and the name implies them
        features = ""
    host = Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
    if not (name := os.environ.get("GLASSGRAD_CPU")):
        return host
    usable = [older for older, needs in _OLDER.items() if all(map(host._has, needs))]
    if name not in usable:
        raise ValueError(f"GLASSGRAD_CPU is {name!r}. Unset it, or choose from {usable}")
    return Processor(host.triple, name, ",".join(f"+{feature}" for feature in _OLDER[name]))
