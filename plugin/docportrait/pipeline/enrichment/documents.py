"""Finds each access's document on the shelf, and fetches and analyses only those that are new."""

from collections.abc import Sequence

from more_itertools import chunked
from xxhash import xxh3_128_hexdigest

from docportrait.detection.access import Access
from docportrait.detection.document import Document, describe
from docportrait.pipeline.deployment import Deployment
from docportrait.sources.source import Reading

WATCHED_LIMIT = 2000  # documents of one collection
_TEXTS_AT_ONCE = 1000


def documents_of(deployment: Deployment, source: str, readings: Sequence[Reading]) -> list[tuple[str, Document]]:
    """A key on the shelf and a document for each reading."""
    content = deployment.contents[source]
    keys = [_key(r.access, version) for r, version in zip(readings, content.versions(readings), strict=True)]
    examples = dict(zip(keys, readings, strict=True))
    known = zip(examples, deployment.shelf.documents(list(examples)), strict=True)
    found = {key: (key, document) for key, document in known if document}
    for new in chunked([key for key in examples if key not in found], _TEXTS_AT_ONCE):
        accesses = [examples[key].access for key in new]
        texts = content.texts([examples[key] for key in new])
        # A text that is missing may yet be crawled, so the name stands in for it under another key.
        final = [key if text else _key(access, "") for key, access, text in zip(new, accesses, texts, strict=True)]
        found.update(zip(new, _shelved(deployment, final, accesses, texts, absent=set(new)), strict=True))
    return [found[key] for key in keys]


def watched_documents(deployment: Deployment) -> dict[str, list[str]]:
    """The keys of each watched collection's documents, as the content index has them now."""
    default = next((source.name for source in deployment.config.sources if source.content), "")
    collections = {}
    for collection in deployment.config.watched:
        matches = deployment.contents[collection.source or default].matching(collection.query, WATCHED_LIMIT)
        accesses = [Access("", 0, 0, 0, "", "", key, name) for key, name, _ in matches]
        texts = [text for _, _, text in matches]
        keys = [_key(access, text) for access, text in zip(accesses, texts, strict=True)]
        collections[collection.name] = [key for key, _ in _shelved(deployment, keys, accesses, texts, absent=set())]
    return collections


def _shelved(
    deployment: Deployment, keys: list[str], accesses: list[Access], texts: Sequence[str | None], absent: set[str]
) -> list[tuple[str, Document]]:
    unsure = [key for key in keys if key not in absent]
    found = {
        key: document for key, document in zip(unsure, deployment.shelf.documents(unsure), strict=True) if document
    }
    new = [n for n, key in enumerate(keys) if key not in found]
    if new:
        described = describe(deployment.config.detection, [accesses[n] for n in new], [texts[n] for n in new])
        added = {keys[n]: (accesses[n], document) for n, document in zip(new, described, strict=True)}
        deployment.shelf.add_documents(added)
        found |= {key: document for key, (_, document) in added.items()}
    return [(key, found[key]) for key in keys]


def _key(a: Access, version: str) -> str:
    """Covers all that `describe` reads."""
    return xxh3_128_hexdigest(f"{version}\0{a.document}\0{a.name}\0{a.path}\0{a.folder}\0{a.owner}".encode())
