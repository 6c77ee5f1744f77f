"""Sorting items into groups, in the order in which they come."""

from collections.abc import Callable, Hashable, Iterable


def grouped[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def groups[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    return list(grouped(items, key).values())
