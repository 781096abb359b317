from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from docportrait.detection.scoring import features
from docportrait.detection.scoring.calibration import OF_OWNERSHIP, points, recount, surprisal_of, tally
from docportrait.detection.scoring.combiner import combine, new_combiner, trained
from docportrait.detection.scoring.profile import Counts, Profile, compact, look_up, summed
from docportrait.fm.affinity import PANEL, affinities
from docportrait.fm.machine import Rows
from docportrait.fm.ownership import seed_users, train
from docportrait.fm.ownership_store import new_ownership, restore, store, widened, with_users
from docportrait.text import terms

FEATURES = 4096


def documents(users, rng):
    """Of each row's ten features, five are among its user's own eight."""
    own = users[:, None] * 8 + rng.integers(0, 8, (len(users), 5))
    indices = np.hstack([own, rng.integers(FEATURES - 50, FEATURES, (len(users), 5))]).astype(np.int32).ravel()
    return Rows(np.arange(len(users) + 1) * 10, indices, np.full(len(indices), 0.1**0.5, np.float32))


def trained_machine(people, epochs=6):
    rng = np.random.default_rng(0)
    model = restore(with_users(new_ownership(FEATURES), np.zeros(0, bool), people))
    seed_users(model, people, rng)
    shares, losses = np.full(people, 1 / people, np.float32), []
    for _ in range(epochs):
        users = rng.integers(0, people, 10 * people, np.int32)
        losses.append(train(model, documents(users, rng), users, shares, rng))
    return model, shares, losses


def naive_affinities(model, rows, row, shares):
    """f(z) = g + Σ bᵢzᵢ + Σ_{i<j} ⟨vᵢ,vⱼ⟩ zᵢzⱼ for each user in turn, less the average user's."""
    m, entries = model.machine, slice(*rows.starts[row : row + 2])
    f = []
    for user in range(len(shares)):
        z = [*zip(rows.indices[entries], rows.values[entries], strict=True), (FEATURES + user, 1.0)]
        pairs = sum(float(m.v[i] @ m.v[j]) * x * y for (i, x), (j, y) in combinations(z, 2))
        f.append(m.g[0] + sum(m.b[i] * x for i, x in z) + pairs)
    return f - logsumexp(f, b=shares)


def test_affinities_equal_those_of_the_naive_machine():
    model, shares, _ = trained_machine(6)
    users = np.array([0, 1, 5], np.int32)
    rows = documents(np.array([0, 3, 2]), np.random.default_rng(1))
    own, best, colleague = affinities(store(model), rows, users, shares)
    for row, user in enumerate(users):
        naive = naive_affinities(restore(store(model)), rows, row, shares)
        assert (own[row], best[row]) == pytest.approx((naive[user], np.delete(naive, user).max()), abs=1e-3)
    assert colleague[1:].tolist() == [3, 2]


def test_the_loss_falls_and_the_colleague_is_found_beyond_the_panel():
    people = 3 * PANEL
    model, shares, losses = trained_machine(people)
    assert losses[-1] < losses[1] < losses[0] and losses[-1] < losses[0] / 3
    readers = np.arange(1, people)
    rows = documents(readers, np.random.default_rng(1))
    own, _, colleague = affinities(store(model), rows, np.zeros(len(readers), np.int32), shares)
    assert np.mean(colleague == readers) > 0.95
    assert own[:3] == pytest.approx([naive_affinities(model, rows, row, shares)[0] for row in range(3)], abs=0.5)


def test_storing_and_widening_keep_the_results():
    model, shares, _ = trained_machine(6)
    users = np.arange(6, dtype=np.int32)
    rows = documents(users[::-1], np.random.default_rng(1))
    expected = affinities(store(model), rows, users, shares).own
    assert expected == pytest.approx([naive_affinities(model, rows, n, shares)[n] for n in users], abs=0.05)
    upper = rows._replace(indices=rows.indices + np.int32(FEATURES))
    assert affinities(widened(store(model), 2 * FEATURES), upper, users, shares).own == pytest.approx(expected)


def test_the_combiner_learns_what_no_linear_rule_can():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((60_000, len(features.FEATURES)), np.float32)
    swapped = rows[:, 3] * rows[:, 4] > 0
    combiner, held = new_combiner(), slice(-2000, None)
    assert np.mean((combine(combiner, rows[held]) > 0) == swapped[held]) < 0.55
    for start in range(0, 58_000, 2000):
        combiner = trained(
            combiner, np.split(rows.astype(np.float16), [700, 700, 9000]), swapped, np.arange(start, start + 2000)
        )
    assert np.mean((combine(combiner, rows[held]) > 0) == swapped[held]) > 0.85


@given(st.lists(st.tuples(st.sampled_from([0, 1, 7, 2**31, 2**32 - 1]) | st.integers(0, 2**32 - 1), st.integers(1, 9))))
def test_counts_add_up_and_are_found_as_in_a_counter(sightings):
    expected = Counter()
    for feature, amount in sightings:
        expected[feature] += amount
    ids = np.array([feature for feature, _ in sightings], np.uint32)
    counts = Counts(ids, np.array([(amount, 1, 0) for _, amount in sightings], np.float32).reshape(-1, 3))
    asked = np.append(ids, np.array([0, 5, 2**32 - 1], np.uint32))
    rows = terms.Rows(np.array([0, len(asked)]), asked, np.ones(len(asked), np.float32))
    found = look_up([Profile(0, compact(summed([counts], 1000)))], rows)
    assert found[:, 0].tolist() == [expected[feature] for feature in asked.tolist()]
    assert len(summed([counts], 2).ids) == min(len(expected), 2)


# The tail is modelled as exponential, so a lighter one errs on the quiet side.
@pytest.mark.parametrize(("draw", "least"), [("logistic", 0.0005), ("laplace", 0.0005), ("normal", 0.0002)])
def test_each_source_has_its_own_scale(draw, least):
    rng = np.random.default_rng(0)

    def sample(size, shift):
        return getattr(rng, draw)(shift, 1, size)

    shifts = {"files": -5, "mail": 1}
    calibration = recount(None, 0, {source: tally(sample(20_000, shift)[:, None]) for source, shift in shifts.items()})
    for source, shift in shifts.items():
        scores = points(surprisal_of(calibration, OF_OWNERSHIP, [source] * 200_000, sample(200_000, shift)))
        assert 0.005 < np.mean(scores >= 50) < 0.02
        assert least < np.mean(scores >= 75) < 0.002


@given(st.lists(st.floats(-50, 50), max_size=50))
def test_the_tail_goes_on_ranking_whatever_was_counted(counted):
    calibration = recount(None, 0, {"files": tally(np.array(counted)[:, None])} if counted else {})
    raw = np.linspace(-40, 40, 161)
    scores = points(surprisal_of(calibration, OF_OWNERSHIP, ["files"] * len(raw), raw))
    assert scores[0] >= 0 and scores[-1] < 100
    assert (np.diff(scores) >= 0).all() and (np.diff(scores[raw > 20]) > 0).all()
