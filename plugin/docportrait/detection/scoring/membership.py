"""Which watched collections a document belongs to, as opposed to those that it only resembles."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from msgspec.structs import replace

from docportrait.detection.access import Access
from docportrait.detection.results import Score
from docportrait.detection.settings import DetectionSettings, Membership
from docportrait.patterns import matcher


def apply_membership(settings: DetectionSettings, accesses: Sequence[Access], scores: Sequence[Score]) -> list[Score]:
    """Fills `member_of`, and adds the members by path and label to `watched`. It needs no model.

    What `watched` already holds with a likeness of 1 is a hit of the collection's query, or a copy of one.
    """
    tests = [(collection.name, member_test(collection)) for collection in settings.watched]
    final = list(scores)
    for n, (access, score) in enumerate(zip(accesses, scores, strict=True)):
        if not (tests or score.watched):
            continue
        likes = dict(score.watched) | {name: 1.0 for name, is_member in tests if is_member(access)}
        if likes:
            watched = tuple(sorted(likes.items()))
            final[n] = replace(
                score,
                watched=watched,
                member_of=tuple(name for name, likeness in watched if likeness == 1),
                reasons=tuple(dict.fromkeys((*score.reasons, "watched"))),
            )
    return final


@cache
def member_test(collection: Membership) -> Callable[[Access], bool]:
    """Builds a collection's membership test.

    A path includes all below it, and sharing a folder above it also counts.
    """
    # to match a relative path, as Box gives
    at_the_top = (re.sub(r"^(!?)\*/", r"\1", path) for path in collection.paths)
    paths = [*collection.paths, *at_the_top]
    below = lru_cache(maxsize=16384)(matcher([*paths, *(f"{path}/*" for path in paths)]))
    labelled = matcher(collection.labels)

    def is_member(access: Access) -> bool:
        if access.path and below(access.path):
            return True
        if access.is_folder and access.path:
            folder = f"{access.path.lower()}/"
            if any(path.lower().startswith(folder) for path in collection.paths):
                return True
        return any(map(labelled, access.labels))

    return is_member
