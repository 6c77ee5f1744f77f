"""Sorting items into groups, in the order in which they come."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def groups(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    return list(grouped(items, key).values())
