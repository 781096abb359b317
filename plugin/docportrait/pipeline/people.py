"""What the directory and the watchlist say of each user on a day."""

import logging
import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from docportrait.detection.calendar import day_of
from docportrait.detection.people import Person
from docportrait.errors import DocportraitError
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.directory import read_directory
from docportrait.pipeline.watchlist import Entry, list_entries
from docportrait.sources.directory.persons import Directory

REREAD_SECONDS = 300

log = logging.getLogger(__name__)


@dataclass
class _Copy:
    """One process's copy of the directory."""

    on: Callable[[int], dict[str, Person]] = lambda day: {}
    read: Directory | None = None  # before it was masked
    stale_at: float = float("-inf")


_COPIES: WeakKeyDictionary[Deployment, _Copy] = WeakKeyDictionary()


def people(deployment: Deployment, day: int, watchlist: Sequence[Entry] | None = None) -> Mapping[str, Person]:
    """Lacks the users whom neither knows. It reads the watchlist, unless that is given."""
    known, entries = _directory(deployment).on(day), list_entries(deployment) if watchlist is None else watchlist
    watched = [entry.user for entry in entries if day <= day_of(entry.until)]
    return ChainMap({user: replace(known.get(user, Person()), watchlisted=True) for user in watched}, known)


def _directory(deployment: Deployment) -> _Copy:
    """A directory that cannot be read must not stop alerts, so the error is logged and the last good copy serves."""
    copy, config = _COPIES.setdefault(deployment, _Copy()), deployment.config
    if config.directory and time.monotonic() >= copy.stale_at:
        try:
            directory = read_directory(config.directory, config.identity, deployment.cluster)
            if directory != copy.read:
                copy.on, copy.read = lru_cache(maxsize=4)(_masked(deployment, directory).on), directory
        except DocportraitError as error:
            log.error("The directory cannot be read, so alerts go on with its last good copy, if any. %s", error)
        else:
            if count := len(directory.problems):
                log.error("Values of the directory were left out: %d. `docportrait check` names them.", count)
        copy.stale_at = time.monotonic() + REREAD_SECONDS
    return copy


def _masked(deployment: Deployment, directory: Directory) -> Directory:
    if not (pseudonyms := deployment.pseudonyms):
        return directory
    with pseudonyms.masking() as masker:
        return masker.directory(directory)
