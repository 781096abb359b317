"""A preset's noise as queries, so that the cluster need not send it.

Each query finds only records that `Source.read` would call noise. It may miss some, which are then read as usual. So a
condition is asked in one of two ways: where it surely holds, or where it possibly does.

A whole preset takes the cluster a third of a second to compile. So the queries cover only what a sample has shown.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from more_itertools import flatten, unique_everseen

from docportrait.detection.access import Action
from docportrait.patterns import matcher
from docportrait.sources.paths import clean_path, extension_of, split_path
from docportrait.sources.preset import PLACEHOLDER
from docportrait.sources.record import BLANK
from docportrait.sources.rules import action_reader
from docportrait.sources.source import Noise, Source

Query = dict[str, Any] | bool  # True finds every record, and False none

_WORTH_A_QUERY = 0.01  # of the sample
_FEW_VALUES = 10
_SLASH, _IN_NAME, _SPACE = r"[/\\]", r"[^/\\]", "[ \t\r\n]*"
_PADDED = "[ \t\r\n].*|.*[ \t\r\n]"  # `read` strips a value first
_FOLDERS = f"(.*{_SLASH})?"
# A path that cleaning would change by more than its slashes, or a URL.
_UNCLEAN = rf".*(\.\.|{_SLASH}\.{_SLASH}).*|.+{_SLASH}{_SLASH}.*|.*[/\\ .]|({_SLASH}*[?.]| |{_SLASH}{{3}}).*"
_MADE_FROM = {"name": ("name", "path"), "extension": ("name", "path"), "path": ("path", "working_directory")}
_SINGLE_VALUED = (
    "for (def f : params.fields) { if (doc.containsKey(f) && doc[f].size() > 1) { return false; } } return true;"
)


class NoiseQuery(NamedTuple):
    """Of several users, programs or paths `read` takes the first, and an index keeps no order."""

    query: dict[str, Any]
    single_valued: list[str]  # it may find an access that has an array in one of these fields

    def exact(self) -> dict[str, Any]:
        """Leaves out the records with such an array. The script for that doubles the query's cost."""
        script = {"script": {"script": {"source": _SINGLE_VALUED, "params": {"fields": self.single_valued}}}}
        return {"bool": {"filter": [self.query, script]}} if self.single_valued else self.query


class NoiseQueries:
    def __init__(self, source: Source, keywords: Mapping[str, str], sample: Sequence[dict[str, Any]]) -> None:
        """`keywords` has each field that the records may have, with the keyword field that indexes it, or ""."""
        self._preset, self._keywords = source.preset, keywords
        self._candidates: dict[str, Sequence[str]] = {
            str(role): each for role, each in source.preset.fields.items() if each
        }
        self._reasons = Counter[str]()
        self._seen: dict[str, set[str]] = defaultdict(set)  # by field
        self._first_only: set[str] = set()
        self._some_lack_a_name = False
        for record in sample:
            if isinstance(parsed := source.read(record, "", 0), Noise):
                self._reasons[parsed.reason] += 1
                self._some_lack_a_name |= "name" not in (filled := source.filled(record))
                for field, values in filled.items():
                    self._seen[field].update(values)
        self._least = _WORTH_A_QUERY * len(sample)

    def by_reason(self) -> dict[str, NoiseQuery]:
        """In the order in which `read` tries them."""
        found: dict[str, NoiseQuery] = {}
        if any(self._preset.parse.values()):  # the cluster does not have the parsed fields
            return {}
        for reason, conditions in {"other_action": {}, **self._preset.exclude}.items():
            self._first_only = set()
            if self._reasons[reason] > self._least:
                tests = [self._surely(*condition) for condition in conditions.items()] or [
                    self._first_action({"ignore"})
                ]
                if isinstance(query := _all(tests), dict):
                    found[reason] = NoiseQuery(query, sorted(filter(None, map(self._keywords.get, self._first_only))))
        return found

    def _surely(self, field: str, patterns: Sequence[str]) -> Query:
        if field == "access.action":
            return self._final_action(patterns)
        roles = _MADE_FROM.get(field, (field,))
        if field in ("user", "application", *_MADE_FROM):
            self._first_only.update(part for role in roles for part in self._fields_of(role))
        changing = [each.when for each in self._preset.interpret.values() if each.set.keys() & roles]
        return _all([self._as_it_came(field, patterns, roles), _not(_any(map(self._may_apply, changing)))])

    def _as_it_came(self, field: str, patterns: Sequence[str], roles: Sequence[str]) -> Query:
        """Where the condition surely holds before any interpretation."""
        seen = {value for role in roles for part in self._fields_of(role) for value in self._seen[part]}
        names = {split_path(clean_path(value))[1] for value in seen}
        if field == "extension":
            endings = sorted(filter(matcher(patterns), map(extension_of, names)))
            return self._name(
                "|".join(dict.fromkeys(rf"{_IN_NAME}*[^/\\ ]\.{e}" if e else r"[^/\\.]+" for e in endings)), []
            )
        wanted = [each for each in patterns if each[:1] != "!" and any(map(matcher([each]), seen | names))]
        exceptions = [*(each[1:] for each in patterns if each[:1] == "!"), *filter(matcher(patterns), sorted(BLANK))]
        whole, last_part, never = _regex(wanted), _regex(wanted, _IN_NAME), _loose(exceptions)
        if field == "name":
            return self._name(last_part, exceptions)
        if field == "path":
            return self._first("path", lambda each: _all([self._matches(each, whole, never), self._is_clean(each)]))
        if field == "application":  # every field that names the program counts
            return _any(self._is_one_of(each, _names_program(patterns)) for each in self._candidates.get(field, ()))
        if sum(map(bool, map(matcher(patterns), seen))) <= _FEW_VALUES:  # a list is far quicker to compile
            return field != "folder" and self._first(field, lambda each: self._is_one_of(each, matcher(patterns)))
        return field != "folder" and self._first(field, lambda each: self._matches(each, whole, never))

    def _name(self, wanted: str, exceptions: Sequence[str]) -> Query:
        """The name's own field, or else the last part of the path."""
        never = _loose({*exceptions, *BLANK})

        def in_path(candidate: str) -> Query:
            last = found[1] if (found := re.search(r"/\{([^{}]+)\}$", candidate)) else candidate
            unwanted = _FOLDERS + never if exceptions else _regex(BLANK)
            matches = self._matches(last, wanted and f"{_FOLDERS}({wanted})", f"{unwanted}|.*://.*")
            return _all(
                [matches, *(self._has(part, sure=True) for part in PLACEHOLDER.findall(candidate) if part != last)]
            )

        fields = self._candidates.get("name", ())
        named = bool(fields) and self._first("name", lambda each: self._matches(each, wanted, never))
        unnamed = [*(_not(self._has(each, sure=False)) for each in fields), self._first("path", in_path)]
        return _any([named, self._some_lack_a_name and _all(unnamed)])

    def _final_action(self, patterns: Sequence[str]) -> Query:
        """Where the action starts as one that matches, and no interpretation can make it another."""
        preset, matches = self._preset, matcher(patterns)
        actions = {action for action in get_args(Action) if matches(action)}
        leaving = [
            each.when
            for each in preset.interpret.values()
            if each.set.get("action", "ignore") not in (*actions, "ignore")
            and any(map(matcher(each.when.get("access.action", ["*"])), actions))
        ]
        return _all([self._first_action({*actions, "ignore"}), _not(_any(map(self._may_apply, leaving)))])

    def _first_action(self, actions: set[str]) -> Query:
        """Where the record's own word for it is one that was seen, and means one of these."""
        read = action_reader(self._preset)
        self._first_only.update(self._fields_of("action"))
        return "action" in self._candidates and self._first(
            "action", lambda f: self._is_one_of(f, lambda word: read((word,)) in actions)
        )

    def _may_apply(self, conditions: Mapping[str, Sequence[str]]) -> Query:
        return _all(self._possibly(field, patterns) for field, patterns in conditions.items())

    def _possibly(self, field: str, patterns: Sequence[str]) -> Query:
        """Unless each of the fields is absent, or has a value that was seen and does not match."""
        derived = field in ("access.action", "user", "folder", *_MADE_FROM)
        if derived or matcher(patterns)("") or any(field in each.set for each in self._preset.interpret.values()):
            return True

        def harmless(value: str) -> bool:
            return not _names_program(patterns)(value)

        fields = self._candidates.get(field, [field])
        self._first_only.update(fields)
        found = _any(_all([self._has(each, sure=False), _not(self._is_one_of(each, harmless))]) for each in fields)
        # Without a program, the user agent names the application.
        return _any([found, field == "application" and _not(_any(self._has(each, sure=True) for each in fields))])

    def _first(self, role: str, test: Callable[[str], Query]) -> Query:
        """The first of a role's fields that a record has fills it."""
        fields = self._candidates.get(role, [role])
        return _any(
            _all([test(f), *(_not(self._has(e, sure=False)) for e in fields[:n])]) for n, f in enumerate(fields)
        )

    def _is_one_of(self, field: str, test: Callable[[str], object]) -> Query:
        keyword, values = self._keywords.get(field), sorted(filter(test, self._seen[field]))
        return bool(keyword and values) and {"terms": {keyword: values}}

    def _is_clean(self, field: str) -> Query:
        relative = "|[^/].*" * ("working_directory" in self._candidates)
        return _not(self._regexp(field, _UNCLEAN + relative))

    def _matches(self, field: str, wanted: str, never: str) -> Query:
        unwanted = self._regexp(field, "|".join(filter(None, (never, _PADDED))))
        return bool(self._seen[field]) and _all([self._regexp(field, wanted), _not(unwanted)])

    def _regexp(self, field: str, regex: str) -> Query:
        keyword = self._keywords.get(field)
        return bool(regex and keyword) and {
            "regexp": {keyword: {"value": regex, "case_insensitive": True, "flags": "NONE"}}
        }

    def _has(self, field: str, *, sure: bool) -> Query:
        if parts := PLACEHOLDER.findall(field):
            return _all(self._has(part, sure=sure) for part in parts)
        if not self._keywords.get(field):
            return not sure and field in self._keywords
        return self._is_one_of(field, bool) if sure else {"exists": {"field": field}}

    def _fields_of(self, role: str) -> list[str]:
        return [field for each in self._candidates.get(role, [role]) for field in PLACEHOLDER.findall(each) or [each]]


def _names_program(patterns: Sequence[str]) -> Callable[[str], object]:
    """A value may match as it is, or by its last part."""
    matches = matcher(patterns)
    return lambda value: matches(value) or matches(split_path(clean_path(value))[1])


def _regex(patterns: Iterable[str], any_character: str = ".") -> str:
    """Lucene's, for a whole value. Empty if there is no pattern."""
    special = {"*": f"{any_character}*", "?": any_character, "/": _SLASH, "\\": _SLASH}
    usable = sorted(each for each in patterns if any_character == "." or not {"/", "\\"} & set(each))
    each = (
        "".join(special.get(c) or (c if c.isalnum() else f"\\{c}") for c in pattern) for pattern in usable if pattern
    )
    joined = "|".join(each)
    return joined and f"({joined}){'?' * ('' in usable)}"  # OpenSearch 3.5 ignores an empty alternative


def _loose(patterns: Iterable[str]) -> str:
    """Also for a value with space around it, or in another case outside ASCII, which the cluster does not fold."""
    regex = _regex(re.sub(r"[^\x00-\x7f]", "?", pattern) for pattern in patterns)
    return regex and f"{_SPACE}{regex}{_SPACE}"


def _all(queries: Iterable[Query]) -> Query:
    kept = _operands(queries, "filter", True)
    return False not in kept and (kept[0] if len(kept) == 1 else not kept or {"bool": {"filter": kept}})


def _any(queries: Iterable[Query]) -> Query:
    kept = _operands(queries, "should", False)
    return True in kept or (kept[0] if len(kept) == 1 else bool(kept) and {"bool": {"should": kept}})


def _operands(queries: Iterable[Query], kind: str, neutral: bool) -> list[Query]:
    """Flattens nested queries of the same kind, and drops repeated ones. The cluster would run each as it stands."""
    nested = (
        query["bool"].get(kind, [query]) if isinstance(query, dict) and "bool" in query else [query]
        for query in queries
        if query is not neutral
    )
    return list(unique_everseen(flatten(nested), repr))


def _not(query: Query) -> Query:
    return not query if isinstance(query, bool) else {"bool": {"must_not": query}}
