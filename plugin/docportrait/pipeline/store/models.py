"""The list of stored models. Each entry points at a model's table of contents on the shelf."""

from collections.abc import Iterable

from docportrait.cluster.client import Action, Cluster, Json
from docportrait.detection.model import Model
from docportrait.pipeline.store.actions import put, where
from docportrait.pipeline.store.shelf import ClusterShelf


class Models:
    def __init__(self, cluster: Cluster, shelf: ClusterShelf, index: str) -> None:
        self._cluster, self._shelf, self._index = cluster, shelf, index

    def entries(self, *, refresh: bool = False) -> list[Json]:
        """Oldest first. Without `refresh`, one that was stored in the last second may be missing."""
        if refresh:
            self._cluster.refresh(self._index)
        body = {"query": where(kind="model"), "sort": ["day"]}
        return [hit["_source"] for page in self._cluster.scan(self._index, body, size=5000) for hit in page]

    def keys(self, *, refresh: bool = False) -> dict[int, str]:
        return {entry["day"]: entry["key"] for entry in self.entries(refresh=refresh)}

    def newest(self, day: int | None = None) -> Model | None:
        """The newest model that is not after `day`."""
        keys = self.keys()
        key = newest_key(keys, max(keys, default=0) if day is None else day)
        return self.load(key) if key else None

    def load(self, key: str) -> Model:
        return self._shelf.get(Model, [key])[0]

    def for_scoring(self, key: str, day: int) -> Model:
        """Without a key, the blank model that stands in until there is one."""
        return self.load(key) if key else Model(day, {}, {})

    def keep(self, model: Model, parent: str) -> str:
        """Stores a day's model unless that day has one, and returns the key of the one that stands."""
        (key,) = self._shelf.put([model])
        self._shelf.flush()
        if self._cluster.bulk([self._entry(model.day, key, parent)]):
            (standing,) = self._cluster.get_many(self._index, [entry_id(model.day)])
            if standing:
                return str(standing["_source"]["key"])
            self.enter({model.day: key}, parent)  # raises the cause
        self.release([parent], key)
        return key

    def enter(self, keys: dict[int, str], parent: str) -> None:
        """Lists models that are on the shelf, each the parent of the next. A day that has one keeps it."""
        self._cluster.write(list(map(self._entry, keys, keys.values(), [parent, *keys.values()])))

    def release(self, keys: Iterable[str], newest: str) -> None:
        """Frees Redis of these models, but for the parts that `newest` shares."""
        older = {part for key in keys if key for part in (key, *self.load(key).keys())}
        self._shelf.evict(older - {newest} - self.load(newest).keys())

    def _entry(self, day: int, key: str, parent: str) -> Action:
        entry = {"kind": "model", "day": day, "key": key, "parent": parent, "labelled": False}
        return put(self._index, entry_id(day), entry, how="create")

    def amend(self, changes: dict[int, Json]) -> None:
        updates = [({"update": {"_index": self._index, "_id": entry_id(d)}}, {"doc": c}) for d, c in changes.items()]
        self._cluster.write(updates, ignore=(404,), refresh=True)


def entry_id(day: int) -> str:
    return f"model-{day}"


def newest_key(keys: dict[int, str], day: int) -> str:
    """Empty if every model is after `day`."""
    earlier = [known for known in keys if known <= day]
    return keys[max(earlier)] if earlier else ""
