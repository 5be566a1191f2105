"""Saved state, as nested dicts."""

from typing import Any

Tree = dict[str, Any]


def pick(tree: Tree, *names: str, **renamed: str) -> Tree:
    """Some entries of a tree. `new="old"` gives the entry "old" another key."""
    return {name: tree[name] for name in names} | {new: tree[old] for new, old in renamed.items()}
