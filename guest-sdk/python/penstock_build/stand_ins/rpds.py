"""Penstock's stand-in for the native package rpds-py, with what jsonschema uses of it.

The collections are immutable, as the real ones are, but each change copies the whole.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, NoReturn, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class HashTrieMap(Mapping[K, V]):
    def __init__(self, value: Mapping[K, V] | Iterable[tuple[K, V]] = (), **more: V) -> None:
        self._items: dict[Any, V] = dict(value, **more)

    @classmethod
    def convert(cls, value: Mapping[K, V] | Iterable[tuple[K, V]]) -> "HashTrieMap[K, V]":
        return value if isinstance(value, cls) else cls(value)

    def __getitem__(self, key: K) -> V:
        return self._items[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __repr__(self) -> str:
        return f"HashTrieMap({self._items!r})"

    def insert(self, key: K, value: V) -> "HashTrieMap[K, V]":
        return self.update({key: value})

    def update(self, *others: Mapping[K, V] | Iterable[tuple[K, V]]) -> "HashTrieMap[K, V]":
        changed = HashTrieMap(self._items)
        for other in others:
            changed._items.update(other._items if isinstance(other, HashTrieMap) else other)
        return changed

    def remove(self, key: K) -> "HashTrieMap[K, V]":
        changed = HashTrieMap(self._items)
        del changed._items[key]
        return changed

    def discard(self, key: K) -> "HashTrieMap[K, V]":
        return self.remove(key) if key in self._items else self


class HashTrieSet(frozenset[V]):
    def insert(self, value: V) -> "HashTrieSet[V]":
        return HashTrieSet(self | {value})

    def update(self, *others: Iterable[V]) -> "HashTrieSet[V]":
        return HashTrieSet(self.union(*others))

    def remove(self, value: V) -> "HashTrieSet[V]":
        if value not in self:
            raise KeyError(value)
        return self.discard(value)

    def discard(self, value: V) -> "HashTrieSet[V]":
        return HashTrieSet(self - {value})


class List(tuple[V, ...], Generic[V]):
    def push_front(self, value: V) -> "List[V]":
        return List((value, *self))


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"rpds is native code, and Penstock's stand-in for it has no {name}")
