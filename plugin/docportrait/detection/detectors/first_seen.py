"""Detects a host, network, application or hour that is new for the user."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from ipaddress import ip_network
from operator import attrgetter

from docportrait.detection.detectors import ESTABLISHED_DAYS, Day, Detector, Finding, techniques
from docportrait.detection.evidence import distinct
from docportrait.detection.peers import common_evidence
from docportrait.detection.results import Scored
from docportrait.detection.sentences import commonest, files

_TEXTS = {
    "host": "worked on an unfamiliar host ({})",
    "network": "came from an unfamiliar network ({})",
    "hour": "was active at an unusual hour ({:0>2}:00)",
    "application": "used an unfamiliar application ({})",
}
_MOST_VALUES, _MOST_FINDINGS = 32, 3  # the limits for one field in one day
_NEAR_HOURS = range(-2, 3)  # an hour this close to a usual one is not new
_COMMON = 0.02  # a value is common if this share of all user-days has it, or five times this share of the peers' days
_PRIOR_CHANCE, _PRIOR_DAYS = 0.001, 300  # the prior rate of first-seen values, until the organisation's own is known
_ORGANISATION_WEIGHT = 20  # the weight of the organisation's rate in a user's own, in days
_HARMLESS = 2.0  # the most evidence that a value common in the organisation can give
# there are only 24 hours, so in a large organisation this share of users has any of them by chance
_FEW_OF_AN_HOUR = 0.003
_INTERNAL = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "fc00::/7")))


def first_seen(day: Day, field: str) -> list[str]:
    """Records the day's values of a field, and returns those not seen on any of the user's normal days."""
    values = sorted(_values(day.accesses, field) - {""})
    if len(values) > _MOST_VALUES:  # the new ones must not be those that are cut off
        values = sorted(values, key=lambda value: day.has_had(f"{field} {value}"))[:_MOST_VALUES]
    for value in values:
        day.remember(f"{field} {value}")
    if len(day.normal) < ESTABLISHED_DAYS:
        return []
    settled = _values(day.settled, field)
    near = {
        v: [(int(v) + step) % 24 for step in _NEAR_HOURS] if field == "hour" else [v] for v in values if v in settled
    }
    return [value for value, each in near.items() if not any(day.has_had(f"{field} {one}") for one in each)]


def _values(accesses: Iterable[Scored], field: str) -> set[str]:
    return set(map(str, set(map(attrgetter(f"access.{field}"), accesses))))


def is_common(day: Day, field: str, value: str) -> bool:
    """Whether the value is an internal address, or one that colleagues use."""
    measure = f"{field} {value}"
    used = [(day.everybody(measure), _COMMON), (day.peers(measure), 5 * _COMMON)]
    return (field == "network" and _is_internal(value)) or any(s.share >= least and s.having > 5 for s, least in used)


def _detect(fields: tuple[str, ...], day: Day) -> Iterator[Finding]:
    for field in fields:
        found = []
        for value in first_seen(day, field):
            accesses = distinct(scored for scored in day.settled if str(getattr(scored.access, field)) == value)
            # Where the country is known, the takeover detector distinguishes travel or a phone from an intruder.
            located = field == "network" and all(scored.access.country for scored in accesses)
            harmless = located or (field != "hour" and is_common(day, field, value))
            evidence = _HARMLESS if harmless else _surprisal(day, f"first-seen {field}")
            text = f"{_TEXTS[field].format(commonest([value], field))} for {files(accesses)}"
            found.append(Finding(evidence, text, tuple(accesses[:3]), f"{field} {value}"))
        yield from sorted(found, key=lambda finding: -finding.evidence)[:_MOST_FINDINGS]


def _surprisal(day: Day, measure: str) -> float:
    """Returns the surprisal of a first-seen value. It is low for a user who often has new ones, such as a traveller."""
    day.remember(measure)
    everybody = day.everybody(measure)
    usual = (everybody.having + _PRIOR_DAYS * _PRIOR_CHANCE) / (everybody.days + _PRIOR_DAYS)
    own = sum(summary.value(measure) for summary in day.normal)
    return -math.log10((own + _ORGANISATION_WEIGHT * usual) / (len(day.normal) + _ORGANISATION_WEIGHT))


@lru_cache(maxsize=4096)
def _is_internal(network: str) -> bool:
    try:
        address = ip_network(network, strict=False).network_address
    except ValueError:
        return False
    return any(address in internal for internal in _INTERNAL)


_detector = partial(Detector, weight=0.1, techniques=techniques.VALID_ACCOUNTS)
PLACE = _detector(partial(_detect, ("host", "network")), common_evidence)
APPLICATION = _detector(partial(_detect, ("application",)), common_evidence)
HOUR = _detector(partial(_detect, ("hour",)), partial(common_evidence, share=_FEW_OF_AN_HOUR))
