"""What a primitive is: a forward function, and one derivative rule for each input.

A rule is called as `rule(g, out, *inputs, **settings)`. It gets `g`, the gradient of the loss with
respect to the output, and returns that input's share of it. Rules use only operators and other
primitives, so the same rule runs on NumPy values (an ordinary backward pass), on tensors (higher
derivatives) and on the compiler's tracers. A rule may ignore broadcasting and dtypes: the walk in
`backprop.py` restores both.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeAlias, TypeVar, cast

from numpy import ndarray

from autograd.errors import ShapeError

Value: TypeAlias = Any  # a NumPy array, a NumPy scalar, or something that stands in for one
Shape: TypeAlias = tuple[int, ...]
Settings: TypeAlias = dict[str, Any]
Rule: TypeAlias = Callable[..., Value]
V = TypeVar("V")

PRIMITIVES: dict[str, Primitive] = {}


class Recorder:
    """Stands in for an array, and takes note of the primitives applied to it."""

    __slots__ = ()

    def _apply(self, primitive: Primitive, operands: tuple[Any, ...], settings: Settings) -> Self:
        raise NotImplementedError


class Primitive:
    """An operation that the engine differentiates by rule. Everything else is composed of these.

    With no `derivatives`, as for a comparison, the result never requires a gradient.
    `elementwise` says that each output element depends only on the matching input elements.
    `expands` says that `forward` is itself written in primitives, so the compiler looks inside.
    `fits` says that each rule's result has its input's shape, so the walk need not look.
    """

    fits = False  # also for users' primitives that 0.2.0 pickled

    def __init__(
        self,
        name: str,
        forward: Callable[..., Value],
        *derivatives: Rule | None,
        elementwise: bool = False,
        expands: bool = False,
        fits: bool = False,
    ) -> None:
        self.name = name
        self.forward = forward
        self.derivatives = derivatives
        self.elementwise = elementwise
        self.expands = expands
        self.fits = fits

    def __call__(self, *operands: Any, **settings: Any) -> Value:
        for operand in operands:
            if type(operand) is not ndarray and isinstance(operand, Recorder):
                return operand._apply(self, operands, settings)
        return self.forward(*operands, **settings) if settings else self.forward(*operands)

    def of(self, first: V, *others: Any, **settings: Any) -> V:
        """The same as calling it, but tells type checkers that a tensor gives a tensor."""
        if isinstance(first, Recorder):
            return first._apply(self, (first, *others), settings)
        return cast(V, self(first, *others, **settings))

    def as_shape_error(
        self, error: ValueError, values: tuple[Value, ...], settings: Settings
    ) -> ShapeError | None:
        """NumPy's complaint about shapes, with the operation and the shapes named."""
        is_ours = PRIMITIVES.get(self.name) is self and self.name != "require"
        if not is_ours or type(error) is not ValueError:
            return None
        if self.elementwise and "broadcast" not in str(error):
            return None
        given = " and ".join(str(getattr(value, "shape", ())) for value in values)
        given += "".join(f", {name}={setting}" for name, setting in settings.items())
        return ShapeError(
            f"{self.name} cannot take shape{'s' * (len(values) > 1)} {given}: {error}"
        )

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"

    def __deepcopy__(self, memo: object) -> Primitive:
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        if PRIMITIVES.get(self.name) is self:
            return _look_up, (self.name,)
        return super().__reduce_ex__(protocol)


def _look_up(name: str) -> Primitive:
    return PRIMITIVES[name]


def define(
    name: str, forward: Callable[..., Value], *derivatives: Rule | None, **traits: bool
) -> Primitive:
    """Add a primitive to the table of those that are built in."""
    PRIMITIVES[name] = Primitive(name, forward, *derivatives, **traits)
    return PRIMITIVES[name]
