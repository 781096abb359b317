"""`<name>-notifications`: each target's messages, delivered or not, and its progress. It holds no URL."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from docportrait.cluster.client import Json
from docportrait.notify_settings import by_name
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.notify.messages import Message
from docportrait.pipeline.store.actions import now, put, scan_hits, where

_TRIES_UNTIL_A_PROBLEM = 2


class Progress(Struct, frozen=True):
    checked: int  # the time up to which alerts have been checked
    unhealthy_since: int | None = None
    digest_day: int = 0
    failures: int = 0  # in a row
    failure: str = ""
    retry_at: int = 0


class AlertNotice(Struct, frozen=True):
    """A stored message about an alert."""

    ticket: str
    case: str
    risk: float


class MessageStore:
    """One target's stored messages."""

    def __init__(self, deployment: Deployment, target: str) -> None:
        self._cluster, self._index, self._target = deployment.cluster, deployment.index("notifications"), target

    def progress(self) -> Progress | None:
        (hit,) = self._cluster.get_many(self._index, [self._target])
        return msgspec.convert(hit["_source"]["progress"], Progress) if hit else None

    def save(self, progress: Progress) -> None:
        fields = {"kind": "progress", "target": self._target, "progress": msgspec.to_builtins(progress)}
        self._cluster.write([put(self._index, self._target, fields)])

    def add(self, messages: Iterable[tuple[Message, AlertNotice | None]]) -> None:
        """Stores messages, skipping those whose id is already stored."""
        actions = []
        for n, (message, told) in enumerate(messages):
            fields: Json = {"kind": "message", "target": self._target, "delivered": False, "created": now() + n}
            fields["message"] = msgspec.to_builtins(message)
            fields |= {"user": {"name": message.fields["user"]}, **msgspec.to_builtins(told)} if told else {}
            actions.append(put(self._index, self._id(message), fields, how="create"))
        self._cluster.write(actions, refresh=True)

    def told(self, cases: Iterable[str]) -> list[AlertNotice]:
        query = where({"terms": {"case": sorted(cases)}}, target=self._target)
        return [
            msgspec.convert(hit["_source"], AlertNotice)
            for hit in scan_hits(self._cluster, self._index, {"query": query})
        ]

    def waiting(self) -> Iterator[Message]:
        """Returns the undelivered messages, oldest first."""
        body = {"query": where(target=self._target, delivered=False), "sort": ["created"]}
        return (
            msgspec.convert(hit["_source"]["message"], Message) for hit in scan_hits(self._cluster, self._index, body)
        )

    def delivered(self, message: Message) -> None:
        """Records a message as delivered, and drops its text."""
        target = {"_index": self._index, "_id": self._id(message)}
        self._cluster.write([({"update": target}, {"doc": {"delivered": True, "message": None}})], refresh=True)

    def _id(self, message: Message) -> str:
        return f"{self._target}/{message.id}"


def failing(target: str) -> str:
    """Returns the start of the health problem that reports this target as failing."""
    return f"Notifications to {target} fail:"


def delivery_problems(deployment: Deployment) -> Iterator[str]:
    for name in by_name(deployment.config.notify):
        if (progress := MessageStore(deployment, name).progress()) and progress.failures >= _TRIES_UNTIL_A_PROBLEM:
            yield f"{failing(name)} {progress.failure}. They are tried again until they arrive."
