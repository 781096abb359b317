"""Turns text into hashed terms: splits it into words, drops stop words and stems the rest."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from urllib.parse import unquote

import numpy as np
import Stemmer
import stopwords

from docportrait.errors import InputError
from docportrait.plugins import load_plugin
from docportrait.text.limits import TEXT_LIMIT
from docportrait.text.markup import is_code, without_markup
from docportrait.text.terms import FIRST_CODE, Terms, tally, term_id
from docportrait.text.tokens import normalise, tokenise

__all__ = ["LANGUAGES", "TEXT_LIMIT", "Analyser", "Terms", "load_analyser", "split_name"]

LANGUAGES = ("english", "russian")

_NAME_LIMIT = 4096  # characters read of each name or path
_MEMO_WORDS = 200_000
_BATCH_CHARACTERS = 1_000_000
_LETTER = re.compile(r"[^\W\d]")
# Within a name: merger|Plan, HTML|Parser, budget|2024, 2024|budget. Codes such as Q3 and v2 stay whole.
_UPPER, _LOWER = "A-ZÀ-ÖØ-ÞА-ЯЁ", "a-zß-öø-ÿа-яё"
# Each pattern starts with a class of rare characters, which lets the search skip the rest.
_ENDS_A_NUMBER = re.compile(rf"\d(?=[{_UPPER}{_LOWER}]{{3}})")
_STARTS_A_WORD = re.compile(
    rf"[{_UPPER}\d](?:(?<=[{_LOWER}][{_UPPER}])|(?<=[{_UPPER}]{{2}})(?=[{_LOWER}]{{2}})|(?<=[{_UPPER}{_LOWER}]{{3}}\d))"
)

log = logging.getLogger(__name__)

Split = Callable[[str], Iterable[str]]


class _Memo(dict[str, int]):
    """A cache that is cleared when full, which makes a hit cheaper than in an LRU cache."""

    def __init__(self, find: Callable[[str], int]) -> None:
        self._find = find

    def __missing__(self, word: str) -> int:
        if len(self) >= _MEMO_WORDS:
            self.clear()
        term = self[word] = self._find(word)
        return term


class Analyser:
    """The built-in analyser. Languages have their Snowball names; Chinese needs none."""

    def __init__(self, languages: Sequence[str] = LANGUAGES) -> None:
        if unknown := [name for name in languages if name not in (*Stemmer.algorithms(), "chinese")]:
            raise InputError(f"Unknown language {unknown[0]!r}. Choose from: {', '.join(Stemmer.algorithms())}.")
        self._stemmers = [Stemmer.Stemmer(name, 0) for name in languages if name != "chinese"]
        listed = {*languages, "chinese"}.intersection(stopwords.languages())
        self._stop_words = {
            _fold(part) for name in listed for word in stopwords.get_stopwords(name) for part in word.split("'")
        }
        self._id = _Memo(self._find_id).__getitem__

    def terms(self, texts: Sequence[str]) -> list[Terms]:
        found = []
        for batch in _batches(texts):
            words, sequence, lengths = tokenise(batch)
            found += tally(np.fromiter(map(self._id, words), np.uint32, len(words))[sequence], lengths)
        return found

    def name_terms(self, names: Sequence[str]) -> list[Terms]:
        """Returns the terms of file names, paths and URLs."""
        return self.terms([split_name(name) for name in names])

    def words(self, text: str) -> dict[int, str]:
        """Returns each term's most frequent spelling in the text, in lower case. Markup and codes are left out."""
        words, sequence, _ = tokenise([without_markup(text[:TEXT_LIMIT])])
        rarest_first = np.argsort(-np.bincount(sequence), kind="stable")[::-1].tolist()
        return {
            term: normalise(words[i]).lower() for i in rarest_first if 0 < (term := self._id(words[i])) < FIRST_CODE
        }

    def _find_id(self, word: str) -> int:
        word = _fold(word)
        if len(word) < 2 or not _LETTER.search(word) or word in self._stop_words:
            return 0
        code = is_code(word)
        # A stemmer leaves other alphabets alone, so mixed text needs no guess at each word's language.
        for stemmer in self._stemmers:
            word = stemmer.stemWord(word)
        return term_id(word, code)


class PluggedAnalyser(Analyser):
    """An analyser that gets its terms from a plug-in. If the plug-in fails on a text, the built-in analyser is used."""

    def __init__(self, languages: Sequence[str], name: str, split: Split) -> None:
        super().__init__(languages)
        self._name, self._split = name, split
        self._logged: set[type] = set()

    def terms(self, texts: Sequence[str]) -> list[Terms]:
        return [self._terms(text) for text in texts]

    def words(self, text: str) -> dict[int, str]:
        words = self._try(without_markup(text[:TEXT_LIMIT]))
        return super().words(text) if words is None else dict(words)

    def _terms(self, text: str) -> Terms:
        if (words := self._try(text)) is None:
            return super().terms([text])[0]
        return tally(np.array([term for term, _ in words], np.uint32), np.array([len(words)]))[0]

    def _try(self, text: str) -> list[tuple[int, str]] | None:
        try:
            return [(term_id(word), word) for word in self._split(text[:TEXT_LIMIT])]
        except Exception as error:
            kind = type(error)  # its message may quote the document
            if kind not in self._logged:
                self._logged.add(kind)
                log.error("The analyser %r raised %s; such texts get the built-in analysis.", self._name, kind.__name__)
            return None


@cache
def load_analyser(languages: tuple[str, ...] = LANGUAGES, name: str | None = None) -> Analyser:
    """Returns the built-in analyser, or the one installed under `name` in the entry points `docportrait.analysers`."""
    return Analyser(languages) if name is None else PluggedAnalyser(languages, name, load_plugin("analyser", name))


def split_name(name: str) -> str:
    """Puts spaces between the words that a file name runs together."""
    return _STARTS_A_WORD.sub(r" \g<0>", _ENDS_A_NUMBER.sub(r"\g<0> ", normalise(unquote(name[:_NAME_LIMIT]))))


def _fold(word: str) -> str:
    return word if word.isascii() else normalise(word).casefold().replace("ё", "е")


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text[:TEXT_LIMIT])
        size += len(batch[-1]) + 1
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
