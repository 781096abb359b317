"""Turns the hashes that models hold back into real words, for display.

Pass only hashes from `detection.terms`, which keeps out words that occur in fewer than three documents.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from weakref import WeakKeyDictionary

from docportrait.cluster.client import RefusedError
from docportrait.detection.model import Model
from docportrait.detection.terms import history
from docportrait.pipeline.alerting.ecs import stamp
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.readings import read_texts
from docportrait.text.analysis import load_analyser, split_name

_REMEMBERED = 200_000  # the most words and failed look-ups that a process caches
_ROUNDS = 3  # a document may have changed or gone since it was analysed, so others are tried


@dataclass(frozen=True)
class Wanted:
    hashes: Sequence[int]
    documents: Callable[[], Sequence[str]]  # the keys to look in; asked only if a word is missing


@dataclass(frozen=True)
class Words:
    known: dict[int, str] = field(default_factory=dict)
    # (document, hash) pairs for which re-reading found nothing
    lacking: set[tuple[str, int]] = field(default_factory=set)

    def of(self, hashes: Iterable[int]) -> list[str]:
        """Returns the words for these hashes, in order, except those that no readable document still holds."""
        return [self.known[term] for term in hashes if term in self.known]


_IN_PROCESS: WeakKeyDictionary[Deployment, Words] = WeakKeyDictionary()


def in_history(deployment: Deployment, model: Model, user: str, topics: Iterable[Sequence[int]]) -> Wanted:
    return Wanted(list(chain(*topics)), lambda: history(deployment.model_store, model, user))


def find_words(deployment: Deployment, wanted: Sequence[Wanted]) -> Words:
    """Looks up words in this process's cache, then in the index of words, then in as few documents as possible."""
    words = _IN_PROCESS.get(deployment)
    if words is None or len(words.known) + len(words.lacking) > _REMEMBERED:
        words = _IN_PROCESS[deployment] = Words()
    index = deployment.index("words")
    missing = sorted({term for want in wanted for term in want.hashes} - words.known.keys())
    if not missing:
        return words
    for term, hit in zip(missing, deployment.cluster.get_many(index, list(map(str, missing))), strict=True):
        if hit:
            words.known[term] = hit["_source"]["word"]
    if found := _reread(deployment, _holders(deployment, wanted, words), words):
        words.known.update(found)
        event = {"ingested": stamp()}
        actions = [({"create": {"_index": index, "_id": str(t)}}, {"event": event, "word": found[t]}) for t in found]
        with suppress(RefusedError):  # an analyst may only read the index, and storing merely saves the next re-read
            deployment.cluster.write(actions)
    return words


def cover(holders: dict[str, set[int]]) -> list[str]:
    """Picks a few documents that together hold all the hashes (greedy set cover)."""
    left, chosen = set().union(*holders.values()), []
    by_size: list[list[str]] = [[] for _ in range(max(map(len, holders.values()), default=0) + 1)]
    for key, held in holders.items():
        by_size[len(held)].append(key)
    # A document's gain only falls, so it is counted again only when it comes up as the best.
    for size in range(len(by_size) - 1, 0, -1):
        for key in by_size[size]:
            if (gain := len(holders[key] & left)) == size:
                chosen.append(key)
                left -= holders[key]
            else:
                by_size[gain].append(key)
    return chosen


def _holders(deployment: Deployment, wanted: Sequence[Wanted], words: Words) -> dict[str, set[int]]:
    """Finds which missing hashes each document holds. The search for a hash stops once enough documents hold it."""
    holders: dict[str, set[int]] = {}
    seen: dict[int, int] = {}
    for want in wanted:
        missing = {term for term in want.hashes if term not in words.known and seen.get(term, 0) < _ROUNDS}
        keys = want.documents() if missing else []
        for key, document in zip(keys, deployment.model_store.documents(keys) if keys else [], strict=True):
            if document is not None:
                held = missing.intersection(document.terms.ids.tolist())
                for term in held:
                    if (key, term) not in words.lacking:
                        holders.setdefault(key, set()).add(term)
                        seen[term] = seen.get(term, 0) + 1
    return holders


def _reread(deployment: Deployment, holders: dict[str, set[int]], words: Words) -> dict[int, str]:
    settings = deployment.config.detection
    found: dict[int, str] = {}
    for _ in range(_ROUNDS):
        if not (keys := cover(holders)):
            break
        analyser = load_analyser(settings.languages, settings.analyser)
        for key, read in zip(keys, read_texts(deployment, keys), strict=True):
            surface: dict[int, str] = {}
            if read is not None:
                access, text = read
                surface = analyser.words(split_name(f"{access.path} {access.name}")) | analyser.words(text or "")
            held = holders.pop(key)
            found = {term: surface[term] for term in held & surface.keys()} | found
            words.lacking.update((key, term) for term in held - surface.keys())
        holders = {key: left for key, held in holders.items() if (left := held - found.keys())}
    return found
