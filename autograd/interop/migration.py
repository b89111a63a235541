"""Opens the pickles of earlier releases. A pickle names what it needs by module and name."""

import sys
from types import ModuleType
from typing import Any

from autograd.composites import assignment, functions
from autograd.interop import pickling
from autograd.interop.read_only import ReadOnlyArray
from autograd.primitive import Primitive
from autograd.tensor import Tensor
from autograd.transforms import custom
from autograd.values import Value, private_value


def _leaf_of_0_3(kind: type, value: Value, grad: Value, requires_grad: bool, name: Any) -> Any:
    grad = None if grad is None else private_value(grad)
    is_learned = requires_grad or kind is not Tensor  # a frozen `Parameter`
    fields = (private_value(value), grad, name, requires_grad, False, is_learned)
    return pickling.rebuild_leaf(kind, *fields)


_NAMES_IN_0_3: dict[str, dict[str, Any]] = {
    "autograd.pickling": {
        "_rebuild_leaf": _leaf_of_0_3,
        "_rebuild_graph": pickling.rebuild_graph,
        "_Records": pickling.Records,
    },
    "autograd.primitives.primitive": {"Primitive": Primitive, "_look_up": pickling.look_up},
    "autograd.custom": {"_run_forward": custom.run_forward, "_run_rule": custom.run_rule},
    "autograd.functions": {k: v for k, v in vars(functions).items() if not k.startswith("_")},
    "autograd.composites.elementwise": {"copy": assignment.copy},
    "autograd.values": {"ReadOnlyArray": ReadOnlyArray},
    "autograd.updater": {"Updater": type(None)},  # it held nothing that was saved
}

for _module, _names in _NAMES_IN_0_3.items():
    vars(sys.modules.setdefault(_module, ModuleType(_module))).update(_names)
