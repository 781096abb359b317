"""Small days that are replayed together end as those that are replayed one by one."""

from datetime import datetime, timedelta

import pytest

from docportrait.detection.calendar import day_of
from docportrait.detection.risk.habits import load_habits
from docportrait.errors import UnavailableError
from docportrait.pipeline import sprint
from docportrait.pipeline.backlog import Manner, Request, backlog
from docportrait.pipeline.enrichment.page import Page
from docportrait.pipeline.store import ledger
from docportrait.pipeline.store.models import Models
from tests.deployments import days_ago, outcome, replay_here


def sprint_once(deployment):
    work = backlog(deployment, Request(list(deployment.sources), 0, deployment.start_of(deployment.today())))
    return sprint.sprint(deployment, work, deployment.models.keys(refresh=True), Manner())


def test_one_sprint_gives_the_results_of_a_replay_day_by_day(new_stack, reference, small):
    stack = new_stack().prepare(*small)
    replay_here(stack, rate=10**6)  # a rate has the days taken one by one
    assert outcome(stack) == outcome(reference)
    assert stack.deployment.models.keys(refresh=True).keys() == reference.deployment.models.keys().keys()


@pytest.mark.parametrize(("owner", "step"), [(ledger, "evidence_entry"), (Models, "enter"), (Page, "write")])
def test_a_sprint_that_stops_at_any_step_is_made_good(new_stack, reference, small, monkeypatch, owner, step):
    def fail(*_):
        raise UnavailableError("stopped")

    stack = new_stack().prepare(*small)
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="stopped"):
        patch.setattr(owner, step, fail)
        sprint_once(stack.deployment)
    replay_here(stack)
    assert outcome(stack) == outcome(reference)
    assert not stack.own("evidence", {"term": {"late": True}})


def test_a_sprint_goes_on_from_the_one_before(new_stack, reference, small, monkeypatch):
    monkeypatch.setattr(sprint, "_MOST_DAYS", 2)
    stack = new_stack().prepare(*small)
    assert sprint_once(stack.deployment)
    replay_here(stack)
    assert outcome(stack) == outcome(reference)


def test_a_sprint_stops_before_a_record_whose_own_time_is_on_another_day(new_stack, small):
    records = [record | {"own": {"time": record["@timestamp"]}} for record in small[0]]
    stray = records[len(records) * 2 // 3]
    listed = datetime.fromisoformat(stray["@timestamp"])
    stray["own"]["time"] = (listed - timedelta(1)).isoformat()
    stack = new_stack(source='overrides = { fields = { time = ["own.time"] } }').prepare(records, small[1])
    assert sprint_once(stack.deployment) <= day_of(listed.date())
    assert stack.unscored() == sum(record["@timestamp"] >= str(listed.date()) for record in records)


@pytest.mark.parametrize("rate", [None, 10**6])
def test_a_verdict_teaches_the_next_fit_however_far_off_and_only_that(new_stack, small, rate):
    records, documents = small
    stack = new_stack().prepare([r for r in records if r["@timestamp"] < str(days_ago(6))], documents)
    replay_here(stack)
    deployment, user = stack.deployment, records[0]["user"]["name"]
    first = deployment.day_of(int(datetime.fromisoformat(records[0]["@timestamp"]).timestamp() * 1000))
    ledger.judge(deployment, user, first, "malicious")
    stack.add([r for r in records if r["@timestamp"] >= str(days_ago(4))])
    replay_here(stack, rate=rate)
    (habit,) = load_habits(
        deployment.shelf, deployment.models.load(max(deployment.models.keys(refresh=True).items())[1]), [user]
    )
    assert (habit.notes[0].day, habit.notes[0].taught) == (first, False)
    assert not stack.own("evidence", {"term": {"late": True}})
