import copy
import math
import random

import numpy as np
import pytest
from msgspec.structs import astuple, replace

from docportrait.detection import score as scoring
from docportrait.detection.model import Model
from docportrait.detection.results import Score
from tests.detection.scoring.firm import Firm, PackedStore, opening, work

PEOPLE, DAYS = 12, 30


@pytest.fixture(scope="module")
def firm():
    return Firm().run(PEOPLE, DAYS)


def probes(user, subject, day=DAYS, count=20, **fields):
    rng = random.Random(1)
    return [opening(user, day, subject, rng, **fields) for _ in range(count)]


def points(scores):
    return np.array([score.score for score in scores])


def test_a_colleagues_documents_score_high_and_name_the_colleague(firm):
    scores = firm.score(probes("user0", 5))
    assert points(scores).min() > 75
    assert {(score.colleague, score.reasons[:2]) for score in scores} == {
        ("user5", ("unusual_document", "suits_colleague"))
    }


def test_nobodys_documents_score_high_too(firm):
    scores = firm.score(probes("user0", 77))
    assert points(scores).min() > 50
    assert np.mean(["unknown_subject" in score.reasons for score in scores]) > 0.7


def test_usual_work_is_quiet_and_the_portrait_explains_it(firm):
    usual, strange = firm.score(probes("user0", 0)), firm.score(probes("user0", 5))
    assert np.median(points(usual)) < 25
    assert {(score.status, score.colleague) for score in usual} == {("scored", "")}
    assert min(score.fit for score in usual) > max(score.fit for score in strange)
    assert max(score.others for score in usual) < min(score.others for score in strange)
    assert all(score.vector[score.top] == max(score.vector) for score in usual)


def test_a_score_is_limited_by_its_log_odds(monkeypatch):
    """Every access of this history had far lower log-odds, so by rank alone both would be very rare."""

    def fix(log_odds):
        monkeypatch.setattr(scoring, "combine", lambda _, features: np.full(len(features), log_odds))

    fix(-8.0)
    firm = Firm(context=False).run(4, 10)
    fix(-0.5)
    scores = firm.score(probes("user0", 0, 10))
    assert points(scores).max() < 30
    assert not any(score.reasons for score in scores)
    fix(4.0)
    assert points(firm.score(probes("user0", 0, 10))).min() > 75


def test_a_new_host_raises_the_score_of_usual_work():
    firm = Firm()
    for day in range(12):
        firm.live(day, [(replace(access, host=f"desk-{access.user}"), text) for access, text in work(6, day)])
    home, away = (firm.fit(12, []).score(probes("user0", 0, 12, host=host)) for host in ("desk-user0", "kiosk"))
    assert np.median(points(away)) > np.median(points(home)) + 25
    assert all("unusual_host" in score.reasons for score in away)


def test_a_missing_text_is_not_suspicious(firm):
    usual = [(access, None) for access, _ in work(PEOPLE, DAYS)]
    strange = [(access, None) for access, _ in probes("user0", 5)]
    assert np.mean(points(firm.score(usual)) >= 50) < 0.03
    assert points(firm.score(strange)).min() > points(firm.score(usual)).max()
    assert np.median(points(firm.score(strange))) > 50


def test_all_of_a_colleagues_documents_are_unusual_on_the_first_day_without_text(firm):
    scores = firm.score([(access, None) for access, _ in probes("user0", 5)])
    assert all("unusual_document" in score.reasons for score in scores)


def test_a_score_does_not_depend_on_its_batch_or_its_record(firm):
    openings = work(PEOPLE, DAYS, each=2) + probes("stranger", 3, count=2) + probes("user1", 4, count=2, source="new")
    # The same documents again, by their user at another hour and by a colleague.
    openings += [(replace(a, **other), text) for a, text in openings[:6] for other in ({"hour": 3}, {"user": "user5"})]
    alone = [firm.score([(replace(access, record="elsewhere"), text)])[0] for access, text in openings]
    assert firm.score(openings) == alone


def test_later_days_change_no_earlier_score_and_keys_change_none_at_all(firm):
    other = Firm(PackedStore(b"another spelling"))
    assert [other.live(day, work(PEOPLE, day)) for day in range(8)] == firm.scores[:8]
    # Nor does the rest of an access's own day.
    same_day = other.live(8, work(PEOPLE, 8) + probes("user0", 5, 8))
    assert same_day[: len(firm.scores[8])] == firm.scores[8]
    assert other.live(9, work(PEOPLE, 9)) != firm.scores[9]


def test_without_a_model_there_is_no_score(firm):
    assert set(firm.scores[0]) == {Score("learning")}
    blank = copy.copy(firm)
    blank.model = Model(0, {}, {})
    assert blank.score(probes("user0", 0, count=1)) == [Score("learning")]


def test_a_newcomer_is_learning_and_still_gets_a_score(firm):
    assert [day[0].status for day in firm.scores[1:6]] == ["learning"] * 3 + ["scored"] * 2
    (score,) = firm.score(probes("newcomer", 3, count=1))
    assert (score.status, score.vector, score.top) == ("learning", (), None)
    assert 0 <= score.score < 100


@pytest.mark.parametrize("people", [1, 3])
def test_a_tiny_organisation_tells_strange_from_usual(people):
    firm = Firm().run(people, 20)
    usual, strange = (points(firm.score(probes("user0", subject, 20))) for subject in (0, 77))
    assert np.median(usual) < 25 < strange.min()
    # With no colleague whose documents they could be, log-odds stay near 0, and those limit the score.
    assert strange.min() > (50 if people > 1 else 37.5)


@pytest.mark.parametrize("text", [None, "", "the of and", "x" * 200_000, "\ud800 слово 文件"], ids=range(5))
def test_documents_with_next_to_nothing_in_them_are_learnt_and_scored(text):
    firm, rng = Firm(), random.Random(0)
    for day in range(3):
        scores = firm.live(day, [(opening(u, day, 0, rng, name="", path="", folder="")[0], text) for u in "aab"])
    assert all(
        math.isfinite(value) for score in scores for value in (score.score, *astuple(score.signals), *score.vector)
    )
