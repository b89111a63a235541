"""`draw`: choose the level at which to show a graph or a model."""

from typing import Any, Literal

from autograd.interop import trees
from autograd.tensor import Tensor
from autograd.viz import probing
from autograd.viz.flowchart import MOST_CARDS, Flowchart, check_max_nodes
from autograd.viz.layers import Layers
from autograd.viz.neurons import MOST_COLUMNS, Neurons
from autograd.viz.operations import Operations
from autograd.viz.outline import outline
from autograd.viz.picture import Picture
from autograd.viz.selection import locate
from autograd.viz.survey import Survey, is_module, nesting
from autograd.viz.wiring import NotANetwork, read_columns

_MOST_ARRAY_CARDS = 16  # grids take room, so the layers of arrays fold sooner


def draw(
    subject: Any,
    level: Literal["operations", "layers", "neurons"] | None = None,
    *,
    highlight: Tensor | None = None,
    gradients: bool = True,
    example: Any = None,
    max_nodes: int | None = None,
    direction: Literal["right", "down"] | None = None,
    digits: int = 4,
) -> Picture:
    """Draw the graph behind a tensor, or a model. Nothing changes, and no `backward()` is needed.

    `level` is "operations" (every tensor), "layers" (every call of a module) or, for a model,
    "neurons" (every unit and weight). By default it is the closest that can be read. A graph that
    is still too large is cut to the `max_nodes` cards nearest the output, and the picture says so.

    `highlight` marks the paths from one tensor, or one element, to the output. `gradients=False`
    shows the forward pass alone. `example` is an input for a model whose input shape cannot be
    guessed; several inputs go in a tuple, or in a dict by name.

    >>> x = Tensor(3.0, requires_grad=True, name="x")
    >>> draw(x * x)
    <Picture of the graph of v₁, 2 cards>
    """
    _check_choice("level", level, ("operations", "layers", "neurons"))
    _check_choice("direction", direction, ("right", "down"))
    check_max_nodes(max_nodes)
    if not 1 <= digits <= 17:
        raise ValueError(f"digits lies between 1 and 17, not {digits}")

    options: dict[str, Any] = {"digits": digits, "gradients": gradients}
    if any(isinstance(leaf, Tensor) for leaf in trees.leaves(subject)):
        if level == "neurons" or example is not None:
            raise ValueError('level="neurons" and example are for a model: pass it, not a tensor')
        survey = Survey.of_several(subject, "draw")
        if highlight is not None:
            options["highlighted"] = locate(survey, highlight, "highlight")
        chart = _chart(survey, level, max_nodes, options)
        return chart.picture(chart.fitting(max_nodes), direction)

    if not is_module(subject) or isinstance(subject, type):
        raise TypeError(
            f"draw needs a Tensor or a module, not a {type(subject).__name__}: pass a model, or "
            "the result of a computation without .item() or .data"
        )
    if highlight is not None:
        raise ValueError("highlight marks paths to an output: draw(loss, highlight=...)")
    probe = probing.run_on_guess(subject) if example is None else probing.run_copy(subject, example)
    if probe is None:
        if level is not None:
            raise ValueError(
                f"to draw this model's {level}, pass an input that it takes: example=x"
            )
        return outline(subject)
    if level in (None, "neurons") and (picture := _neurons(*probe, digits, insist=bool(level))):
        return picture
    options["gradients"] = False  # there is no loss
    if level == "operations":
        chart = Operations(probe[0], **options)
    else:
        chart = _layers(probe[0], max_nodes, options | {"shapes_only": example is None})
    return chart.picture(chart.fitting(max_nodes), direction)


def _check_choice(name: str, given: object, choices: tuple[str, ...]) -> None:
    if given is not None and not (isinstance(given, str) and given in choices):
        raise ValueError(f"{name} is one of {', '.join(map(repr, choices))}, not {given!r}")


def _chart(survey: Survey, level: str | None, most: int | None, options: Any) -> Flowchart:
    if level == "layers":
        return _layers(survey, most, options)
    operations = Operations(survey, **options)
    if level == "operations" or not any(survey.scopes):
        return operations
    count = len(survey.order)
    arrays = any(parameter.ndim for parameter in survey.parameters)
    crowded = arrays and not most and count > _MOST_ARRAY_CARDS
    if not crowded and len(operations.fitting(most)) == count:
        return operations
    note = f'{count:,} nodes, folded by layer. For each one: level="operations"'
    layers = _layers(survey, most, options | {"notes": [note]})
    # If single numbers have to be cut either way, their operations make the better picture.
    return layers if arrays or len(layers.fitting(most)) == len(layers.arrows) else operations


def _layers(survey: Survey, most: int | None, options: Any) -> Layers:
    """Fold nested modules from the inside out, until the cards are few enough."""
    chart = Layers(survey, **options)
    deepest = max(len(nesting(scope)) for scope in survey.scopes) - 1
    for depth in reversed(range(1, deepest)):
        if len(chart.arrows) <= (most or MOST_CARDS // 2):
            break
        chart = Layers(survey, depth=depth, **options)
    return chart


def _neurons(survey: Survey, inputs: list[Tensor], digits: int, insist: bool) -> Picture | None:
    try:
        columns = read_columns(survey, inputs)
        if len(columns) > MOST_COLUMNS:
            raise NotANetwork(f"it has over {MOST_COLUMNS - 1} layers")
    except NotANetwork as reason:
        if not insist:
            return None
        raise ValueError(
            f'cannot draw this model as neurons: {reason}. Use level="layers"'
        ) from None
    return Neurons(columns, digits).picture()
