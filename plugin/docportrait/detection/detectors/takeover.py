"""Detects account takeover. It requires a new network and at least one further sign, or two countries at once."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from operator import attrgetter

from more_itertools import map_reduce
from msgspec.structs import replace

from docportrait.detection.channels import leaves
from docportrait.detection.detectors import ESTABLISHED_DAYS, Day, Detector, Finding, techniques
from docportrait.detection.detectors.first_seen import first_seen, is_common
from docportrait.detection.evidence import distinct, total
from docportrait.detection.peers import Candidates, by_key, strongest
from docportrait.detection.results import Scored, is_unusual, log_odds
from docportrait.detection.sentences import commonest, counted, duration, files, listed, place

# The evidence for each sign of a takeover. A count adds 1.5 for each factor of ten.
_NEW_NETWORK, _NEW_COUNTRY, _TWO_COUNTRIES, _NEW_CLIENT, _SEVERAL_ACCOUNTS, _TENFOLD = 1.0, 0.5, 1.0, 1.6, 1.0, 1.5
_AT_ONCE = 3_600_000  # milliseconds; too short to travel between countries
_LEAST_ACCOUNTS, _MOST_ACCOUNTS = 3, 12  # beyond the maximum, accounts that behave as usual are behind a new proxy
_MOST_NETWORKS, _MOST_COUNTRIES = 4, 30
_CLEARLY = 2.0  # log-odds
_VERBS = {"download": "downloaded", "sync": "synced", "share": "shared", "delete": "deleted", "denied": "was denied"}


def _detect(day: Day) -> Iterator[Finding]:
    day.remember("taken", math.log1p(_taken(day.accesses)))
    countries, clients, networks = (
        [value for value in first_seen(day, field) if not is_common(day, field, value)]
        for field in ("country", "application", "network")
    )
    found: list[Finding] = []
    for network in dict.fromkeys([*networks, *_newly_at_once(day)]):
        there = [scored for scored in day.settled if scored.access.network == network]
        # A cloud service saves a user's edits from addresses of its own.
        if any(scored.access.action != "modify" for scored in there):
            sources = {scored.access.source for scored in there}
            others = (scored for scored in day.settled if scored.access.network not in ("", network, *networks))
            elsewhere = [scored for scored in others if scored.access.source in sources]
            found += _finding(day, distinct(there), elsewhere, countries, clients, is_new=network in networks)
    yield from sorted(found, key=lambda finding: -finding.evidence)[:_MOST_NETWORKS]


def _newly_at_once(day: Day) -> Iterator[str]:
    """Records each pair of countries that are active at once. Of a first-seen pair, yields the rarer's networks."""
    located = (scored for scored in day.accesses if scored.access.country and scored.access.action != "modify")
    by_country = map_reduce(located, attrgetter("access.country"))
    for pair in combinations(sorted(by_country)[:_MOST_COUNTRIES], 2):
        if _at_once([scored.access.time for scored in by_country[pair[0]]], by_country[pair[1]]):
            day.remember(measure := f"countries {' '.join(pair)}")
            if len(day.normal) >= ESTABLISHED_DAYS and not day.has_had(measure):
                rarer = min(pair, key=lambda country: sum(one.value(f"country {country}") for one in day.normal))
                yield from sorted({scored.access.network for scored in by_country[rarer]} - {""})


def _finding(
    day: Day,
    there: Sequence[Scored],
    elsewhere: Sequence[Scored],
    countries: Sequence[str],
    clients: Sequence[str],
    *,
    is_new: bool,
) -> Iterator[Finding]:
    access, notes = there[0].access, []
    usual = math.expm1(sum(summary.value("taken") for summary in day.normal) / len(day.normal))
    behaviour = _TENFOLD * math.log10(1 + _taken(there) / (1 + usual))
    if unlike := sum(is_unusual(scored) and log_odds(scored) >= _CLEARLY for scored in there):
        behaviour += _TENFOLD * math.log10(unlike) * 1.5
        notes.append(f"{unlike:,} of them unlike their usual work")
    if new := commonest((s.access.application for s in there if s.access.application in clients), "client"):
        behaviour += _NEW_CLIENT
        notes.append(f"with a new client ({new})")
    evidence = _NEW_NETWORK + _NEW_COUNTRY * (access.country in countries) + behaviour

    times = [scored.access.time for scored in there]
    other_countries = [
        s for s in elsewhere if s.access.country not in ("", access.country) and s.access.action != "modify"
    ]
    if access.country and not is_common(day, "country", access.country) and _at_once(times, other_countries):
        evidence += _TWO_COUNTRIES + _TENFOLD * math.log10(len(there))
        notes.append(f"while also active in {commonest((s.access.country for s in other_countries), 'place')}")
    elif not is_new:
        return

    actions = {scored.access.action for scored in there}
    verb = _VERBS.get(access.action, "opened") if len(actions) == 1 else "accessed"
    address = f"{access.address or access.network}{f', in {access.country}' * bool(access.country)}"
    where = f"a {'new' if is_new else 'known'} address ({address})"
    text = ", ".join(
        filter(None, [f"{verb} {files(there)}{place(there, 'in')} from {where}{duration(there)}", listed(notes)])
    )
    facts = {"changed": behaviour >= 1, "also as usual": bool(elsewhere), "at once": _at_once(times, elsewhere)}
    key = access.network if is_new else ""  # only a new address is compared with other accounts'
    yield Finding(evidence, text, tuple(there[:10]), key, {name: float(v) for name, v in facts.items()})


def _review(candidates: Candidates, users: int) -> dict[str, float]:
    """Finds new addresses that several accounts share.

    An office move differs in that the old address falls out of use.
    """
    accounts: dict[str, float] = {}
    for network, same in by_key(candidates).items():
        doubled = [finding.facts for finding in same if finding.facts["also as usual"]]
        changed = 2 * sum(facts["changed"] for facts in doubled) >= len(doubled)
        at_once = 3 * sum(facts["at once"] for facts in doubled) >= len(doubled) and len(same) <= _MOST_ACCOUNTS
        if len(doubled) >= max(_LEAST_ACCOUNTS, len(same) / 2) and (changed or at_once):
            accounts[network] = len(same)
    return accounts


def _conclude(findings: Sequence[Finding], accounts: Mapping[str, float]) -> Finding:
    def raised(finding: Finding) -> Finding:
        if not (count := accounts.get(finding.key)):
            return finding
        text = f"{finding.text}; {counted(count, 'account')} came from there today, beside their owners' usual work"
        return replace(finding, evidence=finding.evidence + _SEVERAL_ACCOUNTS + _TENFOLD * math.log10(count), text=text)

    return strongest(list(map(raised, findings)), {})


def _taken(accesses: Sequence[Scored]) -> float:
    return total(distinct(scored for scored in accesses if leaves(scored.access) and not scored.access.managed))


def _at_once(times: Sequence[int], others: Sequence[Scored]) -> bool:
    """Whether the two sets of accesses overlap in time, or nearly."""
    theirs = [scored.access.time for scored in others]
    return bool(theirs) and min(theirs) - _AT_ONCE <= max(times) and min(times) <= max(theirs) + _AT_ONCE


DETECTOR = Detector(_detect, _review, _conclude, techniques=techniques.VALID_ACCOUNTS)
