"""Learns each detector's alert threshold from past days, and converts evidence to day risk."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from docportrait.detection.evidence import fingerprint
from docportrait.detection.settings import DetectionSettings

PAST_FINDINGS, THRESHOLDS = "past_findings", "thresholds"  # names of artifacts
_LEAST_EVIDENCE = 3.0  # the minimum threshold, so that where all days are ordinary, even the rarest does not alert
# the long window's length in days, and the alerts that it must have room for
_LONG_DAYS, _LONG_ALERTS, _MOST_DAYS = 28, 30, 365
_SHORT_DAYS, _FULL_DAYS = (7, 14), 14
_AIM = 0.85  # the share of the budget to aim for, since a threshold from a sample has an error
# this many of each detector's strongest findings may be real incidents, and never raise its threshold
_UNCHALLENGED = 2
_GROWTH = 0.65  # how fast the risk's surprisal grows with the logarithm of the excess evidence


class PastFinding(Struct, frozen=True, array_like=True, gc=False):
    day: int
    user: int  # fingerprint
    detector: str
    evidence: float


class PastFindings(Struct, frozen=True):
    active: dict[int, float] = {}  # day → users; in order, and only days that have data
    findings: list[PastFinding] = []  # those with enough evidence to alert, the strongest first


class Thresholds(Struct, frozen=True):
    active: int = 0  # users on a working day
    evidence: dict[str, float] = {}  # by detector; absent where the least evidence is enough

    def of(self, detector: str, share: float) -> float:
        return max(self.evidence.get(detector, 0.0), least_evidence(share))


def alert_share(settings: DetectionSettings, active_users: int) -> float:
    """Returns the share of clean user-days that may alert. It is an expected rate, not a cap."""
    return min(settings.false_alert_share, settings.false_alerts_per_day / max(active_users, 1))


def least_evidence(share: float) -> float:
    return min(1 - math.log10(share), _LEAST_EVIDENCE)


def budgeted(earlier_days: int) -> float:
    """Returns what a user's day adds to the budget.

    New users can seldom alert, and their share must not go to others.
    """
    return min((earlier_days + 1) / _FULL_DAYS, 1) ** 2


def revised(
    past: PastFindings,
    settings: DetectionSettings,
    arrivals: Mapping[int, float],
    evidence: Mapping[tuple[int, str], Mapping[str, float]],
) -> PastFindings:
    """Updates the past findings.

    `arrivals` counts new user-days by day, and `evidence` replaces the findings of its user-days.
    """
    active: dict[int, float] = {}
    user_days, enough = 0.0, _LONG_ALERTS / settings.false_alert_share
    for day in sorted({*past.active, *arrivals}, reverse=True)[:_MOST_DAYS]:
        if len(active) >= _LONG_DAYS and user_days >= enough:
            break
        active[day] = users = past.active.get(day, 0) + arrivals.get(day, 0)
        user_days += users
    given = {(day, fingerprint(user)): found for (day, user), found in evidence.items()}
    least = least_evidence(settings.false_alert_share)
    findings = [old for old in past.findings if (old.day, old.user) not in given]
    findings += [PastFinding(*key, *one) for key, found in given.items() for one in found.items() if one[1] > least]
    findings.sort(key=lambda one: (-one.evidence, one.day, one.user, one.detector))
    return PastFindings(dict(reversed(active.items())), [one for one in findings if one.day in active])


def fit_thresholds(past: PastFindings, settings: DetectionSettings, weights: Mapping[str, float]) -> Thresholds:
    """Fits the thresholds on several windows, and takes the highest.

    The long one sets the rate. The short ones follow drift and end a flood of alerts: each allows three more by chance.
    """
    days, users = list(past.active), list(past.active.values())
    # the upper quartile, which ignores holidays
    active = sorted(users[-_LONG_DAYS:])[len(users[-_LONG_DAYS:]) * 3 // 4] if users else 0
    share = alert_share(settings, round(active))
    windows = [_thresholds(past.findings, _AIM * share * sum(users), weights)]
    for length in _SHORT_DAYS:
        lately = [one for one in past.findings if one.day >= days[-length:][0]]
        windows.append(_thresholds(lately, _AIM * share * sum(users[-length:]) + 3, weights))
    names = sorted({name for window in windows for name in window})
    return Thresholds(round(active), {name: max(window.get(name, 0) for window in windows) for name in names})


def _thresholds(findings: Iterable[PastFinding], allowed: float, weights: Mapping[str, float]) -> dict[str, float]:
    """Divides `allowed` alerts among the detectors by weighted round-robin, each taking its strongest remaining day.

    A detector's threshold is the evidence of the next day that it would have taken.
    """
    by_detector = defaultdict(list)
    for finding in findings:
        if finding.detector in weights:
            by_detector[finding.detector].append(finding)
    ranked = {name: list(_spread(own, weights[name], allowed)) for name, own in by_detector.items()}
    turns = [
        ((rank - _UNCHALLENGED) / weights[name], name, finding)
        for name, own in ranked.items()
        if len(own) > _UNCHALLENGED
        for rank, finding in enumerate(own, 1)
    ]
    named: set[tuple[int, int]] = set()
    thresholds: dict[str, float] = {}
    for turn, name, finding in sorted(turns, key=lambda turn: turn[:2]):
        if turn > 0 and len(named) + 1 >= allowed:
            thresholds.setdefault(name, finding.evidence)
        else:
            named.add((finding.day, finding.user))
    # In a small organisation, a flood of alerts has too few users to exhaust a detector's share.
    noisy = {name: weights[name] for name, own in by_detector.items() if len(own) > weights[name] * allowed}
    for name, weight in noisy.items():
        if beyond := _without_commonest(by_detector[name])[int(allowed * weight / max(sum(noisy.values()), 1)) :]:
            thresholds[name] = max(thresholds.get(name, 0), beyond[0].evidence)
    return thresholds


def _without_commonest(findings: Sequence[PastFinding]) -> list[PastFinding]:
    """Drops the findings of the users and the days that have the most."""
    users = dict(Counter(one.user for one in findings).most_common(_UNCHALLENGED))
    days = dict(Counter(one.day for one in findings).most_common(_UNCHALLENGED))
    return [one for one in findings if one.user not in users and one.day not in days]


def _spread(findings: Iterable[PastFinding], weight: float, allowed: float) -> Iterator[PastFinding]:
    """Caps the findings of each day and each user, so that one bad day or one thief cannot raise a threshold."""
    of_day, of_user = Counter[int](), Counter[int]()
    most_of_a_day, most_of_a_user = (max(int(share * allowed / 3), 1) for share in (weight, weight**2))
    for finding in findings:
        if of_day[finding.day] < most_of_a_day and of_user[finding.user] < most_of_a_user:
            of_day[finding.day] += 1
            of_user[finding.user] += 1
            yield finding


def alert_surprisal(excess: float, share: float) -> float:
    """Returns an alert's surprisal from its total excess evidence.

    It grows slowly, so that alerts' risks stay distinct.
    """
    return -math.log10(share) + _GROWTH * math.log1p(excess)


def quiet_surprisal(evidence: float, share: float) -> float:
    """Returns the surprisal of evidence below its threshold, always less than an alert's.

    A change of threshold keeps the order.
    """
    return -0.999 * math.log10(share) * math.tanh(evidence / _LEAST_EVIDENCE)
