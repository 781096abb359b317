"""Users' assessed days, from `<name>-users`."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from more_itertools import chunked

from docportrait.cluster.client import Json
from docportrait.cluster.values import each_value
from docportrait.detection.calendar import date_of, day_of
from docportrait.errors import InputError
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import where

_MOST_DAYS = 10_000  # the cluster returns no more hits at once


class Day(NamedTuple):
    day: int
    risk: float
    alerted: bool
    learning: bool
    documents: int
    mix: Sequence[float]  # each topic's share; empty without a portrait


def days_of(deployment: Deployment, user: str, span: int, until: int | None = None) -> list[Day]:
    """Returns the user's active days, oldest first, within the `span` that ends on their last one up to `until`."""
    before = [] if until is None else [{"range": {"docportrait.day": {"lte": str(date_of(until))}}}]
    body = {
        "query": where(*before, **{"user.name": user}),
        "sort": [{"docportrait.day": "desc"}],
        "size": min(span, _MOST_DAYS),
    }
    days = [_day(hit["_source"]) for hit in deployment.cluster.search(deployment.index("users"), body)["hits"]["hits"]]
    return [day for day in reversed(days) if day.day > days[0].day - span]


def unknown_user(user: str) -> InputError:
    return InputError(
        f"No user is known as {user!r}. Give the name as the field docportrait.user has it. "
        "`docportrait status` shows whether records are being scored."
    )


def topic_shares(days: Sequence[Day]) -> list[float]:
    """Returns each topic's average share of a day."""
    mixes = [day.mix for day in days if day.mix]
    return [sum(shares) / len(mixes) for shares in zip_longest(*mixes, fillvalue=0.0)]


def profiles(deployment: Deployment, users: Sequence[str]) -> dict[str, Json]:
    """Returns each user's department, title and so on, from their newest day."""
    found: dict[str, Json] = {}
    for some in chunked(users, 5000):
        body = {
            "query": {"terms": {"user.name": some}},
            "collapse": {"field": "user.name"},
            "sort": [{"docportrait.day": "desc"}],
            "size": len(some),
            "_source": ["docportrait.user", "docportrait.person", "docportrait.service_account"],
        }
        hits = deployment.cluster.search(deployment.index("users"), body)["hits"]["hits"]
        found |= {hit["_source"]["docportrait"]["user"]: hit["_source"] for hit in hits}
    return found


def all_values(deployment: Deployment, field: str) -> Iterator[str]:
    return each_value(partial(deployment.cluster.search, deployment.index("users")), field)


def _day(stored: Json) -> Day:
    own = stored["docportrait"]
    day, risk = day_of(date.fromisoformat(own["day"])), stored["event"]["risk_score"]
    return Day(day, risk, own["alerted"], own["learning"], own["documents"], own["topics"]["vector"])
