import random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from docportrait import codec
from docportrait.detection.access import Access
from docportrait.detection.document import describe
from docportrait.detection.results import Score, Scored
from docportrait.detection.scoring import context as module
from docportrait.detection.scoring.context import Context, ContextLearner, fit_context, forget_context, score_context
from docportrait.detection.scoring.routines import (
    MOST_VALUES,
    RoutineLearner,
    fit_routines,
    no_routines,
    sightings,
    surprisals,
)
from docportrait.detection.settings import DetectionSettings
from docportrait.evaluation.memory import MemoryModelStore
from docportrait.fm.rows import hashed

SETTINGS = DetectionSettings()
USERS = [f"user{n}" for n in range(20)]
FIRST, TODAY = 20_000, 20_028
FACTS = (0, 0.5, 0.2)


def work(user, day):
    rng, team = random.Random(f"{user} {day}"), USERS.index(user) % 4
    for hour in rng.choices(range(9, 18), k=8):
        name = f"{rng.choice(['plan', 'notes', 'budget'])} {rng.choice(['draft', 'final'])}.docx"
        yield Access(
            *(user, (day * 24 + hour) * 3_600_000 + rng.randrange(3_600_000), day, hour, "files", ""),
            *(f"/{team}/{name}", name, f"/{team}/{name}", f"/{team}", "docx"),
            size=rng.randrange(10_000, 90_000),
            host=f"{user}-pc",
            application=rng.choice(["word", "viewer"]),
            network=f"10.0.{team}.0/24",
            extra=(("device.id", f"{user}-token"),),
        )


def learn(previous, day, days, store=None, batches=1):
    store, learners = store or MemoryModelStore(), [ContextLearner(previous, day, SETTINGS) for _ in range(batches)]
    for (user, when), accesses in days.items():
        keys = store.add(SETTINGS, accesses, [None] * len(accesses))
        score = Score("scored", top=FACTS[0], fit=FACTS[1], others=FACTS[2])
        learner = learners[sum(user.encode()) % batches]
        learner.add(user, when, [Scored(access, key, score) for access, key in zip(accesses, keys, strict=True)])
    return fit_context(previous, day, SETTINGS, [learner.changes(store) for learner in learners])


def everyone(day):
    return {(user, day): list(work(user, day)) for user in USERS}


def scored(context, day=TODAY, accesses=None, **changes):
    accesses = [replace(a, **changes) for a in accesses or [a for user in USERS for a in work(user, day)]]
    documents = describe(SETTINGS, accesses, [None] * len(accesses))
    scores = score_context(context, accesses, documents, [FACTS] * len(accesses))
    return SimpleNamespace(**scores._asdict(), surprisal=module._place(context.routines, accesses)[0])


@pytest.fixture(scope="module")
def contexts():
    """By day, each passed through its stored form."""
    made = {}
    for day in range(FIRST, TODAY):
        made[day + 1] = codec.unpack(Context, codec.pack(learn(made.get(day), day + 1, everyone(day))))
    return made


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"host": "stranger"}, "unusual_host"),
        ({"network": "203.0.113.0/24"}, "unusual_network"),
        ({"hour": 3}, "unusual_hour"),
        ({"application": "rclone"}, "unusual_application"),
        ({"action": "share"}, "unusual_action"),
        ({"extra": (("device.id", "other"),)}, "unusual_device.id"),
    ],
)
def test_usual_documents_in_an_unusual_setting_stand_out_and_name_the_field(contexts, change, reason):
    usual, odd = scored(contexts[TODAY]), scored(contexts[TODAY], **change)
    assert set(usual.reasons) == {()}
    assert set(odd.reasons) == {(reason,)}
    assert odd.score.min() > usual.score.max()
    assert odd.surprisal.min() > 1 > usual.surprisal.max()


def test_a_colleagues_host_is_unusual_though_the_organisation_knows_it(contexts):
    odd = scored(contexts[TODAY], accesses=list(work("user0", TODAY)), host="user4-pc")
    assert set(odd.reasons) == {("unusual_host",)}
    assert odd.score.min() > scored(contexts[TODAY]).score.max()


def test_the_machines_notice_another_teams_folder(contexts):
    moved = [replace(a, folder=f"/{(n + 1) % 4}") for n, user in enumerate(USERS) for a in work(user, TODAY)]
    odd = scored(contexts[TODAY], accesses=moved)
    assert not odd.surprisal.any()
    assert np.median(odd.score) > np.quantile(scored(contexts[TODAY]).score, 0.75)


@pytest.mark.parametrize("change", [{"user": "newcomer"}, {"source": "new", "application": "browser"}, {"host": ""}])
def test_no_history_or_no_value_is_no_surprise(contexts, change):
    assert not scored(contexts[TODAY], **change).surprisal.any()


def test_the_scale_is_steady_from_day_to_day(contexts):
    means = [scored(contexts[day], day).score.mean() for day in range(FIRST + 14, TODAY + 1)]
    assert means == pytest.approx([1] * len(means), abs=0.25)


def test_a_score_does_not_depend_on_its_batch_or_record(contexts):
    accesses = list(work("user3", TODAY))
    accesses[2] = replace(accesses[2], name="a much longer name than any other one here.txt", size=-1, extra=())
    alone = [scored(contexts[TODAY], accesses=[access], record="elsewhere").score[0] for access in accesses]
    assert scored(contexts[TODAY], accesses=accesses).score.tolist() == alone


def test_the_fit_does_not_depend_on_order_or_store_keys(contexts):
    used = MemoryModelStore()
    used.add(SETTINGS, list(work("user1", 1)), ["other text"] * 8)
    backwards = {key: accesses[::-1] for key, accesses in reversed(everyone(FIRST).items())}
    assert codec.pack(learn(None, FIRST + 1, backwards, used)) == codec.pack(contexts[FIRST + 1])


def test_a_day_given_again_replaces_what_was_learnt_from_it(contexts):
    theft = [replace(access, host="stranger") for access in work("user0", TODAY)]
    learnt = learn(contexts[TODAY], TODAY + 1, {("user0", TODAY): theft})
    assert hashed(["stranger"]) in learnt.sample.categories
    assert scored(learnt, accesses=theft).surprisal.max() < 0.5
    once, twice = learn(learnt, TODAY + 2, {}), learn(learnt, TODAY + 2, {("user0", TODAY): theft})
    assert codec.pack((twice.routines, twice.sample.categories)) == codec.pack((once.routines, once.sample.categories))
    withdrawn = learn(learnt, TODAY + 2, {("user0", TODAY): []})
    assert hashed(["stranger"]) not in withdrawn.sample.categories
    assert scored(withdrawn, accesses=theft).surprisal.min() > 1


def test_the_sample_is_bounded_recent_and_holds_no_words(contexts):
    sample = contexts[TODAY].sample
    assert len(sample.days) == module.SAMPLE_ROWS
    assert (sample.days >= FIRST + 14).mean() > 0.55
    stored = codec.pack(learn(None, FIRST + 1, {("user1", FIRST): list(work("user1", FIRST))}))
    assert stored[1] == 0, "compressed, so the search below would be blind"
    assert not any(word in stored for word in (b"user1", b"docx", b"viewer", b"10.0"))


def test_machines_are_kept_for_a_week_while_little_changes(contexts):
    last = contexts[TODAY]
    assert learn(last, last.fitted + 6, {}).manifold is last.manifold
    assert learn(last, last.fitted + 7, {}).manifold is not last.manifold


def test_everything_expires_with_the_window(contexts):
    expired = learn(contexts[TODAY], TODAY + SETTINGS.window_days, {})
    assert (len(expired.sample.days), len(expired.routines.keys), expired.manifold) == (0, 0, None)
    assert len(expired.routines.users) == 0
    assert set(scored(expired).score) == {1}


def test_a_forgotten_user_leaves_nothing(contexts):
    after, user = forget_context(contexts[TODAY], "user0"), hashed(["user0"])
    assert user in contexts[TODAY].manifold.encoding.vocabularies[0]
    assert user not in after.manifold.encoding.vocabularies[0]
    assert user not in after.sample.categories
    assert len(after.routines.users) == len(USERS) - 1
    surprisal = scored(after, host="stranger").surprisal
    assert not surprisal[:8].any()
    assert surprisal[8:].all()


def routines_of(hosts_by_day, day):
    learner, access = RoutineLearner(day, 90), next(work("user0", 0))
    for when, hosts in hosts_by_day.items():
        learner.add("user0", when, [replace(access, day=when, host=host) for host in hosts])
    return fit_routines(no_routines(0), day, 90, [learner.changes()])


def host_surprisal(routines, host):
    seen = sightings([replace(next(work("user0", 0)), host=host)])
    return surprisals(routines, seen)[seen.positions == seen.fields.index(("files", "host"))][0]


@settings(max_examples=40)
@given(st.dictionaries(st.integers(20, 99), st.sets(st.sampled_from("abcdefgh"), min_size=1, max_size=2), min_size=20))
def test_surprisal_equals_its_formula(hosts_by_day):
    routines = routines_of(hosts_by_day | {99: {"a"}}, 100)
    days = {when: hosts for when, hosts in (hosts_by_day | {99: {"a"}}).items() if when >= 100 - 64}
    week = [hosts for when, hosts in days.items() if when >= 93]
    counts = {host: sum(host in hosts for hosts in days.values()) for host in "abcdefghz"}
    for host, count in counts.items():
        share = sum(host in hosts for hosts in week) / len(week)
        chance = (count + share + 0.25 * list(counts.values()).count(1) + 0.05) / (len(days) + 1)
        assert host_surprisal(routines, host) == pytest.approx(max(-np.log10(chance) - 1, 0), abs=0.002)


def test_each_of_many_sources_has_the_routines_that_it_would_have_alone():
    """Among 2,100 fields, some would share a 16-bit hash. The sources appear on different days."""
    access, sources = next(work("user0", 0)), {f"source{n}": n % 10 for n in range(300)}

    def surprisal(names):
        routines = no_routines(0)
        for day in range(10):
            learners = [RoutineLearner(day + 1, 90) for _ in range(2)]
            for n, learner in enumerate(learners):
                used = [name for name in names[n::2] if sources[name] <= day]
                learner.add("user0", day, [replace(access, source=name, day=day) for name in used])
            routines = fit_routines(routines, day + 1, 90, [learner.changes() for learner in learners])
        odd = [replace(access, source=name, host="x", network="x", application="x", action="x") for name in names]
        return module._place(routines, odd)[0].tolist()

    alone = {first: surprisal([f"source{first}"])[0] for first in range(10)}
    assert len(set(alone.values())) == 10
    assert surprisal(list(sources)) == [alone[first] for first in sources.values()]


def test_no_two_of_many_users_share_a_routine():
    """Among 150,000 users, about ten pairs would share a 30-bit hash."""
    access, learner = next(work("user0", 0)), RoutineLearner(100, 90)
    accesses = [replace(access, user=f"user{n}", day=99, host=f"host{n}") for n in range(150_000)]
    for each in accesses:
        learner.add(each.user, 99, [each])
    routines = fit_routines(no_routines(0), 100, 90, [learner.changes()])
    assert len(routines.keys) == len(accesses) * 2 * len(routines.fields)


def test_a_hot_desk_is_no_surprise_and_takes_bounded_room():
    routines = routines_of({day: [f"desk {day} {n}" for n in range(9)] for day in range(60, 100)}, 100)
    assert host_surprisal(routines, "another desk") == 0
    assert len(routines.keys) < MOST_VALUES + 30


def test_learning_in_batches_changes_nothing(monkeypatch):
    monkeypatch.setattr(module, "SAMPLE_ROWS", 30)
    days = everyone(FIRST) | everyone(FIRST + 1)
    roomy = learn(None, FIRST + 2, days)
    assert codec.pack(learn(None, FIRST + 2, days, batches=5)) == codec.pack(roomy)
    lowest = sorted(module._priority(access) for accesses in days.values() for access in accesses)[:30]
    assert roomy.sample.priorities.tolist() == lowest
