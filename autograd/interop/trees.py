"""Nested tuples, lists and dicts: the one walk through them.

Anything else is a leaf, and so is whatever `is_leaf` accepts.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

Path: TypeAlias = tuple[Any, ...]  # the keys and indices that lead to a leaf
IsLeaf: TypeAlias = Callable[[Any], bool] | None


def branches(tree: Any) -> Iterable[tuple[Any, Any]] | None:
    """Each key or index of a container with its item, or None for a leaf."""
    if isinstance(tree, dict):
        return tree.items()
    return enumerate(tree) if isinstance(tree, tuple | list) else None


def with_branches(tree: Any, items: list[Any]) -> Any:
    """A container like `tree` that holds these items."""
    if isinstance(tree, dict):
        twin = copy.copy(tree)
        twin.update(zip(tree, items, strict=True))
        return twin
    return getattr(tree, "_make", type(tree))(items)  # named tuples have `_make`


def with_paths(
    tree: Any, is_leaf: IsLeaf = None, path: Path = (), within: tuple[int, ...] = ()
) -> Iterator[tuple[Path, Any]]:
    """Each leaf, with the way to it. A container that holds itself is entered once."""
    if (is_leaf and is_leaf(tree)) or (found := branches(tree)) is None:
        yield path, tree
    elif id(tree) not in within:
        for key, item in found:
            yield from with_paths(item, is_leaf, (*path, key), (*within, id(tree)))


def leaves(tree: Any, is_leaf: IsLeaf = None) -> list[Any]:
    """The leaves, in order."""
    return [leaf for _, leaf in with_paths(tree, is_leaf)]


def holds(tree: Any, kind: type) -> bool:
    """Whether some leaf is of this kind. A long list of plain numbers is passed over quickly."""
    if not (found := branches(tree)):
        return isinstance(tree, kind)
    return any(holds(item, kind) for _, item in found if type(item) not in (float, int))


def map_leaves(function: Callable[[Any], Any], tree: Any, is_leaf: IsLeaf = None) -> Any:
    """The same nesting, with `function(leaf)` for each leaf."""
    if (is_leaf and is_leaf(tree)) or (found := branches(tree)) is None:
        return function(tree)
    return with_branches(tree, [map_leaves(function, item, is_leaf) for _, item in found])


def with_leaves(tree: Any, new: Iterable[Any], is_leaf: IsLeaf = None) -> Any:
    """The same nesting, with these leaves in order."""
    remaining = iter(new)
    return map_leaves(lambda _: next(remaining), tree, is_leaf)
