"""Trains the combiner on a new day's accesses, real and with users swapped, as the model before that day saw them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from docportrait.detection.artifacts import load
from docportrait.detection.document import Document
from docportrait.detection.model import Model, ModelStore
from docportrait.detection.scoring.combiner import Combiner, new_combiner, trained
from docportrait.detection.scoring.features import features_of

_SWAPS = 3  # for each access
_WITHOUT_TEXT = 0.05  # this share is trained on by name alone, ready for the day when texts go missing
_PAGES, _PAGE_ROWS = 36, 1500  # examples are kept in a ring of pages, so that a day rewrites only one
_STEPS, _MOST_STEPS = 150, 40_000  # gradient steps for each new example, and at most in one fit


class Page(Struct, frozen=True):
    features: NDArray[np.float16]
    swapped: NDArray[np.bool_]


class CombinerState(Struct, frozen=True):
    combiner: Combiner
    page: int  # the page being filled


def combiner_training(
    store: ModelStore, before: Model, accesses: Sequence[tuple[str, str]]
) -> Callable[[], dict[str, object]]:
    """Returns a function that trains without using the store, and gives the artifacts that change.

    `accesses` holds (user, document key) pairs that `before` was not trained on.
    """
    old = load(store, CombinerState, "combiner", before.artifacts)
    if old is None:
        return lambda: {"combiner": CombinerState(new_combiner(), 0)}
    rng = np.random.default_rng(before.day)
    found = zip(accesses, store.documents([key for _, key in accesses]), strict=True)
    real = [(user, replace(d, text=None) if rng.random() < _WITHOUT_TEXT else d) for (user, _), d in found if d]
    swapped = _swapped(real, rng)
    if not swapped or not before.users:
        return dict
    users, documents = zip(*real, *swapped, strict=True)
    new = Page(
        features_of(store, before, users, documents).values.astype(np.float16), np.arange(len(users)) >= len(real)
    )

    stored = [n for n in range(_PAGES) if f"examples{n}" in before.artifacts]
    pages = dict(zip(stored, store.get(Page, [before.artifacts[f"examples{n}"] for n in stored]), strict=True))
    at = old.page
    if at in pages and len(pages[at].swapped) < _PAGE_ROWS:
        pages[at] = Page(np.vstack([pages[at].features, new.features]), np.append(pages[at].swapped, new.swapped))
    else:
        at = (at + (at in pages)) % _PAGES
        pages[at] = new
    return partial(_train, old.combiner, pages, at, min(_STEPS * len(new.swapped), _MOST_STEPS), rng)


def _train(old: Combiner, pages: dict[int, Page], at: int, steps: int, rng: np.random.Generator) -> dict[str, object]:
    swapped = np.frombuffer(bytearray().join(page.swapped for page in pages.values()), np.bool_)
    features = [page.features for page in pages.values()]
    features += [features[0][:0]] * (_PAGES - len(pages))  # the kernel is compiled for one number of pages
    combiner = trained(old, features, swapped, rng.integers(0, len(swapped), steps))
    return {"combiner": CombinerState(combiner, at), f"examples{at}": pages[at]}


def _swapped(real: Sequence[tuple[str, Document]], rng: np.random.Generator) -> list[tuple[str, Document]]:
    """Draws negative examples.

    Users and documents keep their real frequencies, so that neither alone reveals a swap.
    """
    opened = {(user, document.identity) for user, document in real}
    return [
        (user, real[n][1])
        for _ in range(_SWAPS)
        for (user, _), n in zip(real, rng.permutation(len(real)).tolist(), strict=True)
        if (user, real[n][1].identity) not in opened
    ]
