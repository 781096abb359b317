"""The daily fit: builds a day's model from the previous model and the user-days that are due for training."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from heapq import nsmallest
from itertools import chain
from operator import itemgetter

from more_itertools import chunked, map_reduce
from msgspec import Struct

from docportrait.detection.artifacts import load, load_by_user
from docportrait.detection.baseline_learner import BaselineChanges, BaselineLearner, fit_baselines
from docportrait.detection.baselines import USER_BASELINE
from docportrait.detection.days import TrainingExample
from docportrait.detection.model import Map, Model, ModelStore
from docportrait.detection.quarantine import trainable, withheld
from docportrait.detection.scoring.calibration import Calibration, recount
from docportrait.detection.scoring.context import Context, ContextChanges, ContextLearner, fit_context
from docportrait.detection.scoring.history import History, present
from docportrait.detection.scoring.lexicon import Lexicon, fit_lexicon
from docportrait.detection.scoring.negative_sampling import combiner_training
from docportrait.detection.scoring.owners import MOST_EXAMPLES, Owners, fit_owners, no_owners
from docportrait.detection.scoring.training_set import Keys, TrainingSet
from docportrait.detection.scoring.user_fit import Batch, UserToFit, fit_users
from docportrait.detection.scoring.watched import Watched, fit_watched
from docportrait.detection.settings import DetectionSettings
from docportrait.text.terms import term_id

BATCH_USERS = 200
LEXICON_DOCUMENTS, LEXICON_USERS, LEXICON_DAYS = 30_000, 1000, 14


class Prepared(Struct, frozen=True):
    """The training data that `prepare` extracts for a batch of users."""

    training: TrainingSet
    baselines: BaselineChanges
    context: ContextChanges | None


def prepare(
    store: ModelStore,
    settings: DetectionSettings,
    previous: Model | None,
    day: int,
    examples: Iterable[TrainingExample],
) -> Prepared:
    """Reads the examples of a batch of users once, on any worker."""
    before = previous or Model(day, {}, {})
    context = ContextLearner(_context(store, before), day, settings) if settings.context else None
    baselines = BaselineLearner(store, settings, before, day)
    training = TrainingSet(before.day if before.artifacts else day - settings.window_days)
    for example in examples:
        if example.risk.day >= day - settings.window_days:
            scored = trainable(example, day, settings)
            training.add(example, scored)
            baselines.add(example)
            if context:
                accesses = scored if withheld(example, day, settings) else example.evidence
                context.add(example.risk.user, example.risk.day, accesses)
    return Prepared(training, baselines.changes(), context.changes(store) if context else None)


def by_batch(user_days: Iterable[tuple[int, str]]) -> list[list[tuple[int, str]]]:
    """Splits (day, user) pairs into batches for `prepare`. There is always at least one batch."""
    days = map_reduce(user_days, itemgetter(1))
    return [sorted(chain(*map(days.__getitem__, users))) for users in chunked(sorted(days), BATCH_USERS)] or [[]]


def fit(
    store: ModelStore,
    spread: Map,
    settings: DetectionSettings,
    previous: Model | None,
    day: int,
    prepared: Sequence[Prepared],
    watched: Mapping[str, Sequence[str]],
) -> Model:
    before, training = previous or Model(day, {}, {}), TrainingSet(prepared[0].training.first_new_day)
    for each in prepared:
        training.extend(each.training)
    keys = training.keys
    if not keys and not before.artifacts:
        return Model(day, {}, {})

    names = {name: key for name, key in before.artifacts.items() if name != "context"}
    lexicon = load(store, Lexicon, "lexicon", names)
    if lexicon is None or _stale(lexicon, settings, day, keys):
        lexicon = fit_lexicon(settings.weighting, day, present(store, _lexicon_keys(store, before, keys)))
        (names["lexicon"],) = store.put([lexicon])

    with ThreadPoolExecutor(1) as thread:  # the combiner trains in one kernel, which releases the interpreter's lock
        combiner = thread.submit(combiner_training(store, before, training.unseen()))
        owners = load(store, Owners, "owners", names) or no_owners(day, settings.window_days)
        due = [UserToFit(user, before.users.get(user, {}), keys[user], training.typical[user]) for user in sorted(keys)]
        common = day, names["lexicon"], MOST_EXAMPLES // max(len(due), 1) or 1
        batches = spread(fit_users, [Batch(*common, some) for some in chunked(due, BATCH_USERS)]) if due else []
        fitted = {user: one.artifacts for batch in batches for user, one in batch.users.items()}
        owners = fit_owners(store, owners, day, settings.window_days, lexicon, batches)

    changed = combiner.result() | {"owners": owners}
    changed["calibration"] = recount(load(store, Calibration, "calibration", names), day, training.histograms)
    if contexts := [each.context for each in prepared if each.context]:
        changed["context"] = fit_context(_context(store, before), day, settings, contexts)
    collections = load(store, Watched, "watched", names)
    refitted = fit_watched(store, settings, collections, watched, lexicon.terms.weigh, lexicon.documents)
    if refitted is not collections:
        changed["watched"] = refitted
    changed |= fit_baselines(store, settings, before, day, [each.baselines for each in prepared])
    own = {user: {USER_BASELINE: key} for each in prepared for user, key in each.baselines.users.items()}
    names |= dict(zip(changed, store.put(list(changed.values())), strict=True))
    users = before.users | {
        user: before.users.get(user, {}) | fitted.get(user, {}) | own.get(user, {}) for user in {*fitted, *own}
    }
    return Model(day, names, {user: users.get(user, {}) for user in owners.users})


def _context(store: ModelStore, model: Model) -> Context | None:
    return load(store, Context, "context", model.artifacts)


def _stale(lexicon: Lexicon, settings: DetectionSettings, day: int, keys: Keys) -> bool:
    """Whether to rebuild the lexicon. A young one is rebuilt sooner, because each day adds much to it."""
    wait = 1 + min(lexicon.documents // 100, LEXICON_DAYS)
    new = sum(len(of_day) for days in keys.values() for of_day in days.values())
    outgrown = lexicon.documents < min(4 * new, LEXICON_DOCUMENTS // 10)
    return lexicon.terms.scheme != settings.weighting or bool(new and (outgrown or day >= lexicon.day + wait))


def _lexicon_keys(store: ModelStore, before: Model, new: Keys) -> list[str]:
    """Returns the keys of the newest documents of a fixed sample of users."""
    users = nsmallest(LEXICON_USERS, sorted({*before.users, *new}), key=term_id)
    keys: list[str] = []
    for user, old in zip(users, load_by_user(store, History, "history", before, users), strict=True):
        own = dict.fromkeys(chain(*new.get(user, {}).values(), old.keys if old else ()))
        keys += list(own)[: LEXICON_DOCUMENTS // len(users)]
    return list(dict.fromkeys(keys))
