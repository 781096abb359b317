"""Small days that are replayed together end as those that go alone, wherever the replay is stopped."""

from collections import Counter
from datetime import datetime, timedelta

import pytest

from docportrait.detection.calendar import day_of as day_number
from docportrait.errors import InputError
from docportrait.pipeline.enrichment import pending, results
from docportrait.pipeline.jobs import assess, catch_up, train
from docportrait.pipeline.store import user_days
from docportrait.pipeline.store.state import StateStore
from docportrait.pipeline.store.user_days import UserDays
from tests.support.deployments import access, day_of, days_ago, outcome


def test_the_reference_has_alerts_of_several_kinds_with_tickets(reference):
    alerts = reference.own("alerts").values()
    assert len({alert["user"]["name"] for alert in alerts}) >= 3
    assert len({reason for alert in alerts for reason in alert["docportrait"]["reasons"]}) >= 3
    assert len(reference.own("tickets")) >= 2


def test_days_that_go_alone_give_the_results_of_one_batch(new_stack, reference, small, monkeypatch):
    monkeypatch.setattr(catch_up, "SMALL_DAY", 0)
    stack = new_stack().prepare(*small)
    stack.backfill()
    assert outcome(stack) == outcome(reference)
    assert stack.deployment.models.keys().keys() == reference.deployment.models.keys().keys()


def test_a_replay_that_stops_before_each_step_of_storing_is_made_good(new_stack, reference, small, monkeypatch):
    def stop(*_, **__):
        raise InputError("stopped")

    monkeypatch.setattr(catch_up, "_MOST_DAYS", 20)
    stack = new_stack().prepare(*small)
    stack.backfill(end=day_of(small[0][len(small[0]) * 3 // 4]))
    steps = (results, "write"), (UserDays, "commit_evidence"), (UserDays, "commit_assessments"), (assess, "publish")
    for owner, step in (*steps, (StateStore, "update")):
        with monkeypatch.context() as patch, pytest.raises(InputError, match="stopped"):
            patch.setattr(owner, step, stop)
            stack.backfill()
    stack.backfill()
    assert outcome(stack) == outcome(reference)
    assert not stack.unassessed() and not stack.own("evidence", {"term": {"late": True}})


def test_a_record_whose_own_time_is_on_another_day_counts_on_that_day_in_any_batch(
    new_stack, new_name, small, monkeypatch
):
    records = [record | {"own": {"time": record["@timestamp"]}} for record in small[0][:500]]
    for stray, days in ((records[300], -1), (records[200], 1)):
        stray["own"]["time"] = (datetime.fromisoformat(stray["@timestamp"]) + timedelta(days)).isoformat()
        stray["user"] = {"name": f"stray{days}"}
    outcomes = []
    for most_days in (60, 1):
        monkeypatch.setattr(catch_up, "_MOST_DAYS", most_days)
        for name in new_name():
            stack = new_stack(name=name, source='overrides = { fields = { time = ["own.time"] } }')
            stack.prepare(records, small[1]).backfill()
            outcomes.append(outcome(stack))
            days = {(day["user"]["name"], day["docportrait"]["day"]) for day in stack.own("users").values()}
            assert {("stray-1", records[300]["own"]["time"][:10]), ("stray1", records[200]["own"]["time"][:10])} <= days
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("most_days", [60, 1])
def test_a_verdict_trains_the_next_fit_and_only_that(new_stack, small, monkeypatch, most_days):
    monkeypatch.setattr(catch_up, "_MOST_DAYS", most_days)
    records, days = small[0][:400], sorted({day_of(record) for record in small[0][:400]})
    stack, user, first = (
        new_stack().prepare(records, small[1]),
        records[0]["user"]["name"],
        datetime.fromisoformat(days[0]),
    )
    stack.backfill(end=days[3])
    user_days.judge(stack.deployment, user, day_number(first.date()), "malicious")
    prepare, judged = train.prepare, []

    def watching(*arguments):
        examples = list(arguments[-1])
        judged.append([(example.risk.user, example.verdict) for example in examples if example.verdict])
        return prepare(*arguments[:-1], examples)

    monkeypatch.setattr(train, "prepare", watching)
    stack.backfill()
    assert judged == [[(user, "malicious")], *[[]] * (len(days) - 4)]
    assert not stack.own("evidence", {"term": {"late": True}})


def test_records_that_the_cluster_returns_from_outside_a_range_wait_for_their_own_day(
    new_stack, reference, small, monkeypatch
):
    pages, records = pending.pages, [record for record in small[0] if day_of(record) < day_of(small[0][300])]
    unscored = {"bool": {"must_not": {"exists": {"field": "docportrait.status"}}}}
    monkeypatch.setattr(
        pending, "pages", lambda deployment, source, _, *rest: pages(deployment, source, unscored, *rest)
    )
    monkeypatch.setattr(catch_up, "SMALL_DAY", 0)
    stack = new_stack().prepare(records, small[1])
    stack.backfill()
    assert stack.results().items() <= reference.results().items()


def test_a_rescore_that_meets_a_changed_record_repeats_only_that_range(new_stack, monkeypatch):
    monkeypatch.setattr(pending, "PAGE", 10)
    hours = ("08", "12", "16")
    records = [access(f"{hour}-{n}", f"{days_ago(1)}T{hour}:00:00Z") for hour in hours for n in range(10)]
    stack = new_stack().prepare(records)
    stack.backfill()
    write, written = results.write, Counter()

    def interfering(deployment, source, found, *rest, **more):
        written.update(result.hit["_id"] for result in found)
        if any(result.hit["_id"] == "12-0" for result in found) and written["12-0"] == 1:
            stack.cluster.request("POST", f"{stack.index}/_update/12-0", {"doc": {"tags": "changed"}})
        return write(deployment, source, found, *rest, **more)

    monkeypatch.setattr(results, "write", interfering)
    stack.backfill(rescore=True)
    assert [{written[f"{hour}-{n}"] for n in range(10)} for hour in hours] == [{1}, {2}, {1}]
    assert stack.unscored() == 0
