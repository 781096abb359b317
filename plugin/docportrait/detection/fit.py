"""The model of a day, from the model before it and the days that have fallen due since."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import nsmallest
from itertools import chain

from more_itertools import chunked

from docportrait.detection.days import Lesson
from docportrait.detection.model import Map, Model, Shelf
from docportrait.detection.parts import of_users, part
from docportrait.detection.risk.habits import HabitLearner
from docportrait.detection.risk.quarantine import teachable, withheld
from docportrait.detection.scoring.calibration import Calibration, recount
from docportrait.detection.scoring.context import Context, ContextLearner
from docportrait.detection.scoring.history import History, present
from docportrait.detection.scoring.intake import Intake, Taught
from docportrait.detection.scoring.lexicon import Lexicon, fit_lexicon
from docportrait.detection.scoring.owners import MOST_EXAMPLES, Owners, fit_owners, no_owners
from docportrait.detection.scoring.rehearsal import rehearse
from docportrait.detection.scoring.user_fit import Chunk, Pupil, fit_users
from docportrait.detection.scoring.watched import Watched, fit_watched
from docportrait.detection.settings import DetectionSettings
from docportrait.text.terms import term_id

CHUNK_USERS = 200
LEXICON_DOCUMENTS, LEXICON_USERS, LEXICON_DAYS = 30_000, 1000, 14


def fit(
    shelf: Shelf,
    spread: Map,
    settings: DetectionSettings,
    previous: Model | None,
    day: int,
    lessons: Iterable[Lesson],
    watched: Mapping[str, Sequence[str]],
) -> Model:
    before = previous or Model(day, {}, {})
    context = ContextLearner(part(shelf, Context, "context", before.parts), day, settings) if settings.context else None
    habits = HabitLearner(shelf, settings, previous, day)
    intake = Intake(before.day if before.parts else day - settings.window_days)
    for lesson in lessons:
        if lesson.risk.day >= day - settings.window_days:
            scored = teachable(lesson, day, settings)
            held = withheld(lesson, day, settings)
            intake.add(lesson, scored, held)
            habits.learn(lesson)
            if context:
                context.add(lesson.risk.user, lesson.risk.day, scored if held else lesson.evidence)
    taught = intake.taught
    if not taught and not before.parts:
        return Model(day, {}, {})

    names = {name: key for name, key in before.parts.items() if name != "context"}
    lexicon = part(shelf, Lexicon, "lexicon", names)
    if lexicon is None or _stale(lexicon, settings, day, taught):
        lexicon = fit_lexicon(settings.weighting, day, present(shelf, _lexicon_keys(shelf, before, taught)))
        (names["lexicon"],) = shelf.put([lexicon])

    owners = part(shelf, Owners, "owners", names) or no_owners(day, settings.window_days)
    pupils = [Pupil(user, before.users.get(user, {}), taught[user], intake.typical[user]) for user in sorted(taught)]
    common = day, names["lexicon"], MOST_EXAMPLES // max(len(pupils), 1) or 1
    chunks = [Chunk(*common, some) for some in chunked(pupils, CHUNK_USERS)]
    reports = spread(fit_users, chunks) if chunks else []
    learnt = {user: one.parts for report in reports for user, one in report.users.items()}

    changed = rehearse(shelf, before, intake.unseen())
    changed["owners"] = owners = fit_owners(shelf, owners, day, settings.window_days, lexicon, reports)
    changed["calibration"] = recount(part(shelf, Calibration, "calibration", names), day, intake.tallies)
    if context:
        changed["context"] = context.finish(shelf)
    collections = part(shelf, Watched, "watched", names)
    refitted = fit_watched(shelf, settings, collections, watched, lexicon.terms.weigh, lexicon.documents)
    if refitted is not collections:
        changed["watched"] = refitted
    norms, habit = habits.finish()
    names |= norms | dict(zip(changed, shelf.put(list(changed.values())), strict=True))
    users = {user: before.users.get(user, {}) | learnt.get(user, {}) | habit.get(user, {}) for user in owners.users}
    return Model(day, names, users)


def _stale(lexicon: Lexicon, settings: DetectionSettings, day: int, taught: Taught) -> bool:
    """A young lexicon is made again sooner, because each day adds much to it."""
    wait = 1 + min(lexicon.documents // 100, LEXICON_DAYS)
    new = sum(len(keys) for days in taught.values() for keys in days.values())
    outgrown = lexicon.documents < min(4 * new, LEXICON_DOCUMENTS // 10)
    return lexicon.terms.scheme != settings.weighting or bool(new and (outgrown or day >= lexicon.day + wait))


def _lexicon_keys(shelf: Shelf, before: Model, taught: Taught) -> list[str]:
    """The newest documents of a fixed sample of the users."""
    users = nsmallest(LEXICON_USERS, sorted({*before.users, *taught}), key=term_id)
    keys: list[str] = []
    for user, old in zip(users, of_users(shelf, History, "history", before, users), strict=True):
        own = dict.fromkeys(chain(*taught.get(user, {}).values(), old.keys if old else ()))
        keys += list(own)[: LEXICON_DOCUMENTS // len(users)]
    return list(dict.fromkeys(keys))
