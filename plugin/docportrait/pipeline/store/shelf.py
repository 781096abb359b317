"""Model parts and analysed documents: in this process if they can be, else in Redis, else in the cluster."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from cachetools import LRUCache
from more_itertools import chunked
from msgspec import Struct
from msgspec.structs import astuple
from xxhash import xxh3_128_hexdigest

from docportrait.cache.client import DAY, Cache
from docportrait.cluster.client import Cluster
from docportrait.codec import pack, unpack, unpacked_size
from docportrait.detection.access import Access
from docportrait.errors import DocportraitError
from docportrait.pipeline.store.actions import data_of, put
from docportrait.process import return_memory

if TYPE_CHECKING:
    from docportrait.detection.document import Document

T = TypeVar("T")

PART_SECONDS = 2 * DAY
DOCUMENTS_IN_REDIS = 500_000
_PIECE = 3 << 20  # bytes of a part in one stored document, so that no request is too large
_PARTS_IN_PROCESS = 400 << 20  # bytes
_DOCUMENTS_IN_PROCESS = 150 << 20
_OBJECT_BYTES = 1200  # what Python adds to each
_BOXING = 8  # times their stored size, for the numbers and strings outside arrays


class ClusterShelf:
    """A part's key is the hash of its bytes and its count of pieces, so an unchanged part is stored once."""

    def __init__(self, cluster: Cluster, cache: Cache, parts_index: str, documents_index: str) -> None:
        self._cluster, self._cache = cluster, cache
        self._parts_index, self._documents_index = parts_index, documents_index
        self._parts: LRUCache[str, tuple[Any, int]] = LRUCache(_PARTS_IN_PROCESS, lambda held: held[1])
        self._documents: LRUCache[str, tuple[Document, int]] = LRUCache(_DOCUMENTS_IN_PROCESS, lambda held: held[1])
        self._unwritten: dict[str, bytes] = {}

    def get(self, kind: type[T], keys: Sequence[str]) -> list[T]:
        found = {key: held[0] for key in keys if (held := self._parts.get(key))}
        for missing in chunked({key: None for key in keys if key not in found}, 500):
            for key, data in self._read_parts(missing).items():
                found[key] = unpack(kind, data)
                self._parts[key] = found[key], footprint(found[key], data)
        return [found[key] for key in keys]

    def put(self, parts: Sequence[object]) -> list[str]:
        """Other processes see the parts after `flush`."""
        packed = [pack(part) for part in parts]
        keys = [f"{xxh3_128_hexdigest(data)}.{-(-len(data) // _PIECE)}" for data in packed]
        self._unwritten.update(zip(keys, packed, strict=True))
        return keys

    def flush(self) -> None:
        self.store(self.unwritten())

    def unwritten(self) -> dict[str, bytes]:
        """Hands over what was put, for `store`."""
        parts, self._unwritten = self._unwritten, {}
        return parts

    def store(self, parts: Mapping[str, bytes]) -> None:
        """May run in another thread, as may `evict`."""
        pieces = [
            put(self._parts_index, piece, {"kind": "part"}, data[n * _PIECE : (n + 1) * _PIECE])
            for key, data in parts.items()
            for n, piece in enumerate(pieces_of(key))
        ]
        self._cluster.write(pieces)
        self._cache_parts(parts)

    def evict(self, keys: Iterable[str]) -> None:
        """Frees Redis of parts that a newer model has replaced."""
        self._cache.delete(f"part:{key}" for key in keys)

    def make_room(self) -> None:
        """Lets go of what this process holds. Redis and the cluster still have it."""
        self._parts.clear()
        self._documents.clear()
        return_memory()

    def documents(self, keys: Sequence[str]) -> "list[Document | None]":
        found = {key: held[0] for key in keys if (held := self._documents.get(key))}
        for missing in chunked({key: None for key in keys if key not in found}, 5000):
            found |= self.recent_documents(missing)
            hits = self._cluster.get_many(self._documents_index, [key for key in missing if key not in found], ["data"])
            stored = {hit["_id"]: data_of(hit) for hit in hits if hit}
            self._cache.put_recent("documents", stored, DOCUMENTS_IN_REDIS)
            found |= self._unpacked(stored)
        return [found.get(key) for key in keys]

    def recent_documents(self, keys: Sequence[str]) -> "dict[str, Document]":
        """Those that Redis has."""
        return self._unpacked(_present(keys, self._cache.get_recent("documents", keys)))

    def add_documents(self, described: "Mapping[str, tuple[Access, Document]]") -> None:
        """Each is stored with one record that opened it, from which its text can be found again."""
        packed = {key: pack(document) for key, (_, document) in described.items()}
        self._cluster.write(
            [
                put(self._documents_index, key, {"source": access.source, "record": access.record}, packed[key])
                for key, (access, _) in described.items()
            ]
        )
        self._cache.put_recent("documents", packed, DOCUMENTS_IN_REDIS)
        for key, (_, document) in described.items():
            self._hold(key, document, packed[key])

    def _hold(self, key: str, document: "Document", data: bytes) -> "Document":
        self._documents[key] = document, unpacked_size(data) + _OBJECT_BYTES
        return document

    def _unpacked(self, packed: Mapping[str, bytes]) -> "dict[str, Document]":
        from docportrait.detection.document import Document

        return {key: self._hold(key, unpack(Document, data), data) for key, data in packed.items()}

    def _read_parts(self, keys: list[str]) -> dict[str, bytes]:
        found = _present(keys, map(self._unwritten.get, keys))
        keys = [key for key in keys if key not in found]
        found |= _present(keys, self._cache.get([f"part:{key}" for key in keys]))
        keys = [key for key in keys if key not in found]
        hits = self._cluster.get_many(self._parts_index, [piece for key in keys for piece in pieces_of(key)])
        if None in hits:
            raise DocportraitError(f"Part of a model is missing from {self._parts_index}. Restore that index.")
        pieces = {hit["_id"]: data_of(hit) for hit in hits if hit}
        stored = {key: b"".join(pieces[piece] for piece in pieces_of(key)) for key in keys}
        self._cache_parts(stored)
        return found | stored

    def _cache_parts(self, parts: Mapping[str, bytes]) -> None:
        self._cache.put({f"part:{key}": data for key, data in parts.items()}, PART_SECONDS)


def pieces_of(key: str) -> list[str]:
    digest, count = key.split(".")
    return [f"{digest}-{n}" for n in range(int(count))]


def footprint(part: object, data: bytes) -> int:
    """About how much memory a part takes, and at most the whole cache."""
    arrays = _array_bytes(part)
    return min(arrays + _BOXING * (unpacked_size(data) - arrays) + _OBJECT_BYTES, _PARTS_IN_PROCESS)


def _array_bytes(value: object) -> int:
    return sum(map(_array_bytes, astuple(value))) if isinstance(value, Struct) else getattr(value, "nbytes", 0)


def _present(keys: Sequence[str], values: Iterable[bytes | None]) -> dict[str, bytes]:
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}
