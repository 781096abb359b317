"""Measures false alerts and detection rate by replaying a history once in memory. It writes nothing.

Planted incidents are assessed on copies of the real days, so no model, baseline or threshold learns from them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from docportrait.detection.access import Access
from docportrait.detection.calendar import date_of
from docportrait.detection.days import DayRisk, TrainingExample
from docportrait.detection.settings import DetectionSettings
from docportrait.errors import InputError
from docportrait.evaluation.budgets import Budget
from docportrait.evaluation.memory import Memory, MemoryModelStore
from docportrait.evaluation.swaps import HISTORY, Swaps, plant
from docportrait.evaluation.what_if import what_if

MOST_ACCESSES = 2_000_000
SHARES = (0.001, 0.003, 0.01, 0.03)

Batch = tuple[list[Access], list[str | None]]
Assessed = tuple[int, list[DayRisk], list[DayRisk]]  # a day, its real risks, and those of its incidents


@dataclass(frozen=True)
class Outcome:
    share: float | None  # the budget, as a share of user-days; None for the configured one
    caught: int  # incidents alerted
    false: int  # judged user-days alerted with nothing planted
    per_day: float  # alerts with nothing planted, newcomers' included


@dataclass(frozen=True)
class Evaluation:
    accesses: int
    with_text: int
    users: int
    first: date  # of the days judged
    last: date
    incidents: int
    clean_days: int  # user-days judged
    outcomes: tuple[Outcome, ...]


def evaluate(
    settings: DetectionSettings,
    history: Iterable[Batch],
    size: int,
    seed: int,
    progress: Callable[[Iterator[Assessed], int], Iterable[Assessed]] = lambda days, _: days,
) -> Evaluation:
    """Runs the evaluation.

    `size` is the number of documents in an incident. `progress` wraps the days of the replay, given their count.
    """
    if not (settings.signals or settings.detectors):  # only a plug-in can alert on the context score
        settings = settings.model_copy(update={"context": False})
    accesses, texts = _gather(history)
    swaps = plant(accesses, size, seed)
    if not swaps.incidents:
        raise InputError(
            f"No incident could be planted. That takes two users with {HISTORY} earlier accesses who, on one day, each "
            f"open {size} documents that the other never does. Give a longer history, or a lower --incident-size."
        )
    first, last = min(swaps.judged)[0], max(swaps.judged)[0]
    budgets = {share: Budget(settings, share) for share in SHARES}
    rules: dict[float | None, Callable[[DayRisk], bool]] = {None: lambda risk: risk.alerted}
    rules |= {share: budget.alerts for share, budget in budgets.items()}
    caught, false, alerts = (Counter[float | None]() for _ in range(3))
    days = {access.day for access in accesses}
    for day, real, planted in progress(_replay(settings, accesses, texts, swaps), len(days)):
        for share, alerted in rules.items():
            users = [risk.user for risk in real if first <= day <= last and alerted(risk)]
            caught[share] += sum(map(alerted, planted))
            false[share] += sum((day, user) in swaps.judged for user in users)
            alerts[share] += len(users)
        for budget in budgets.values():
            budget.learn(day, real)
    judged_days = sum(first <= day <= last for day in days)
    return Evaluation(
        accesses=len(accesses),
        with_text=sum(map(bool, texts)),
        users=len({access.user for access in accesses}),
        first=date_of(first),
        last=date_of(last),
        incidents=sum(map(len, swaps.incidents.values())),
        clean_days=len(swaps.judged),
        outcomes=tuple(Outcome(share, caught[share], false[share], alerts[share] / judged_days) for share in rules),
    )


def _replay(
    settings: DetectionSettings, accesses: Sequence[Access], texts: Sequence[str | None], swaps: Swaps
) -> Iterator[Assessed]:
    store = MemoryModelStore()
    keys = store.add(settings, accesses, texts)
    memory = Memory(settings, store, accesses, keys)
    examples: list[TrainingExample] = []
    for day in memory.replay():
        for example in examples:  # only a day in quarantine is read again, and the rest would fill the memory
            if not example.risk.alerted:
                del memory.days[example.risk.day, example.risk.user]
        examples = [memory.days[day, user] for user in sorted({one.access.user for one in memory.scored.pop(day)})]
        planted = []
        if (incidents := swaps.incidents.get(day)) and (model := memory.model(day)):
            changed = {user: [(access, keys[n]) for access, n in own] for user, own in incidents.items()}
            planted = what_if(store, settings, model, [example.summary for example in examples], changed)
        yield day, [example.risk for example in examples], planted


def _gather(history: Iterable[Batch]) -> Batch:
    accesses: list[Access] = []
    texts: list[str | None] = []
    once: dict[str | None, str | None] = {}  # many batches bring their own copy of a text
    for more, their_texts in history:
        accesses += more
        texts += [once.setdefault(text, text) for text in their_texts]
        if len(accesses) > MOST_ACCESSES:
            raise InputError(
                f"`evaluate` works in memory, on at most {MOST_ACCESSES:,} accesses. "
                "Shorten the range with --from and --to, or give it only some departments' records."
            )
    if not accesses:
        raise InputError("There is no access in that range. Widen it with --from and --to.")
    return accesses, texts
