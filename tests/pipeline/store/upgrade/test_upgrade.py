"""`install` on what release 0.1.0 wrote. The tests share one deployment, and those that change it come last."""

from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from docportrait.cli.main import build
from docportrait.detection.quarantine import trainable
from docportrait.errors import InputError
from docportrait.pipeline.alerting.alerts import user_and_day
from docportrait.pipeline.jobs import live
from docportrait.pipeline.jobs.plan import plan
from docportrait.pipeline.monitoring.health import health
from docportrait.pipeline.store import user_days
from docportrait.pipeline.store.upgrade import fence, rebuild, steps
from docportrait.triage.setup import set_up
from tests.pipeline.store.upgrade.clock import EVENING, travel
from tests.pipeline.store.upgrade.released import PEOPLE, restore
from tests.support.commands import run
from tests.support.deployments import again

TODAY = str(EVENING.date())
KEPT = ("alerts", "tickets", "verdicts", "suppressions", "users", "portraits", "watched", "scores")
GONE = {"range": {"@timestamp": {"lt": "2026-10-29"}}}  # the first three days


class KilledError(Exception):
    pass


def refusal(stack, line):
    with pytest.raises(InputError) as refused:
        CliRunner().invoke(build(), [*line.split(), "--config", str(stack.path)], catch_exceptions=False)
    return str(refused.value)


def refusals(stack):
    user = PEOPLE["open"]
    lines = ["alerts", "status", "backfill", "run", "uninstall", "report", "suppress list", "case list", "readers x"]
    lines += [f"{command} {user}" for command in ("forget", "portrait", "activity", "explain", "verdict benign")]
    return {line: refusal(stack, line) for line in lines}


def kill_after(patch, owner, name, calls):
    real, made = getattr(owner, name), []

    def dying(*arguments, **more):
        made.append(result := real(*arguments, **more))
        if len(made) == calls:
            raise KilledError
        return result

    patch.setattr(owner, name, dying)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory, cluster, redis_url, new_name):
    """Its oldest records are gone, and the upgrade is killed again and again."""
    with pytest.MonkeyPatch.context() as patch:
        travel(patch.setattr, minutes=30)
        patch.setattr(fence, "SETTLING_SECONDS", 0)
        for name in new_name():
            stack = restore(tmp_path_factory.mktemp("upgrade"), cluster, name, redis_url)
            for index in (stack.index, f"{name}.archive"):
                cluster.write([({"delete": {"_index": index, "_id": key}}, None) for key in stack.rows(index, GONE)])
            seen = SimpleNamespace(stack=stack, records=stack.rows(stack.index), patch=patch)
            seen.before = {suffix: stack.own(suffix) for suffix in (*KEPT, "evidence")}
            seen.refusals = [refusals(stack)]
            for point in [
                (fence, "lock", 1),
                (fence.UpgradingCluster, "write", 9),
                (steps, "list_forgotten", 1),
                (steps, "fit_model", 3),
                (rebuild, "complete", 7),
                (rebuild.OldDay, "_cover", 1),
                (steps, "_finish", 1),
            ]:
                with pytest.MonkeyPatch.context() as once:
                    kill_after(once, *point)
                    with pytest.raises(KilledError):
                        list(set_up(stack.deployment.config))
            seen.refusals.append(refusals(stack))
            assert "finish the upgrade" in run(stack, "install")
            stack.reloaded()
            yield seen


def alert_of(stack, role):
    (alert,) = stack.own("alerts", {"term": {"user.name": PEOPLE[role]}}).values()
    return alert


def changes(old, new, path=""):
    """Where the new differs in a field that the old had."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in changes(old[key], new.get(key), f"{path}/{key}")]
    return [] if old == new else [(path, old, new)]


def standing(alerts):
    fields = ("state", "case", "ticket", "reasons", "withdrawn", "reopened", "notice")
    return {k: (a["event"]["risk_score"], a["message"], *map(a["docportrait"].get, fields)) for k, a in alerts.items()}


def work(stack):
    """One round of the workers."""
    deployment = stack.deployment
    stack.cluster.refresh(f"{stack.name}*")
    live.refit(deployment)
    for source in deployment.sources:
        live.poll(deployment, source)
        live.score_late(deployment, source)
    live.assess(deployment, wait=True)
    stack.cluster.refresh(f"{stack.name}*")


def test_commands_refuse_until_the_upgrade_has_finished(upgraded):
    for said in upgraded.refusals:
        assert {line: text for line, text in said.items() if "Run `docportrait install`" not in text} == {}


def test_no_index_has_the_mark_without_which_the_old_release_writes_nothing(upgraded):
    mappings = upgraded.stack.cluster.request("GET", f"{upgraded.stack.name}-*/_mapping")
    assert {key for about in mappings.values() for key in about["mappings"]["_meta"]} == {"docportrait_index"}


def test_the_sidecar_index_is_refreshed_as_seldom_as_a_new_one(upgraded):
    (about,) = upgraded.stack.cluster.request("GET", f"{upgraded.stack.name}-scores/_settings").values()
    assert about["settings"]["index"]["refresh_interval"] == "30s"


def test_all_that_was_stored_is_unchanged(upgraded):
    stack = upgraded.stack
    for suffix in KEPT:
        stored = upgraded.before[suffix].items()
        before = {key: each for key, each in stored if each["docportrait"].get("status") != "forgotten"}
        assert before
        assert changes(before, stack.own(suffix)) == []
    for suffix in ("alerts", "tickets", "users"):
        assert stack.own(suffix).keys() == upgraded.before[suffix].keys()
    assert changes(upgraded.records, stack.rows(stack.index)) == []


def test_retention_does_not_begin_again(upgraded):
    before, after = upgraded.before["evidence"], upgraded.stack.own("evidence", {"term": {"kind": "evidence"}})
    assert max(day["event"]["ingested"] for day in after.values()) <= max(
        d["event"]["ingested"] for d in before.values()
    )


def test_only_the_last_days_have_pending_records_and_none_is_replayed_again(upgraded):
    deployment = upgraded.stack.deployment
    planned = plan(
        deployment, deployment.start_of(deployment.today() - 90), deployment.start_of(deployment.today() + 1)
    )
    assert (planned.stale, list(planned.days)) == (None, [deployment.today() - 1, deployment.today()])


def test_verdicts_still_decide_what_is_learnt(upgraded):
    deployment, learnt = upgraded.stack.deployment, {}
    for role in ("malicious", "benign", "open"):
        example = user_days.training_example(deployment, *user_and_day(alert_of(upgraded.stack, role)))
        learnt[role] = len(trainable(example, deployment.today(), deployment.config.detection))
    assert learnt["malicious"] == 0
    assert learnt["open"] < 10 < 30 < learnt["benign"]


def test_the_commands_work_on_the_old_data(upgraded, tmp_path):
    stack, user = upgraded.stack, PEOPLE["open"]
    alert = alert_of(stack, "open")
    name, case, access = alert["event"]["id"], alert["docportrait"]["case"], alert["docportrait"]["accesses"][0]
    explained = run(stack, "explain", name)
    assert [text for text in (access["name"], "Each signal alone", "Nearest usual") if text not in explained] == []
    assert f"scored {access['score']:.0f} of 100" in " ".join(run(stack, "explain", access["record"]).split())
    assert alert["docportrait"]["words"]["usual"][0].split(",")[0] in run(stack, "portrait", user)
    assert user in run(stack, "alerts")
    assert user in run(stack, "readers", access["path"])
    assert name in run(stack, "case", "show", case)
    run(stack, "report", "--out", str(tmp_path / "report.html"))
    assert user in (tmp_path / "report.html").read_text()
    run(stack, "handover", case, "--out", str(tmp_path / "case.zip"))
    assert health(stack.deployment).open_alerts == 2


def test_activity_lists_every_old_access(upgraded):
    stack, user = upgraded.stack, PEOPLE["open"]
    results = [
        each.get("docportrait", {}) for each in (*upgraded.records.values(), *upgraded.before["scores"].values())
    ]
    listed = run(stack, "activity", user, "--from", "2026-10-01", "--json").splitlines()
    assert sum('"document_id"' in line for line in listed) == sum(result.get("user") == user for result in results) > 50


def test_the_workers_go_on_where_the_old_ones_stopped(upgraded):
    stack = upgraded.stack
    work(stack)
    alerts = stack.own("alerts")
    new = {alert["user"]["name"] for key, alert in alerts.items() if key not in upgraded.before["alerts"]}
    assert new == {PEOPLE["unassessed"], PEOPLE["unscored"]}
    assert changes(standing(upgraded.before["alerts"]), standing(alerts)) == []
    assert (stack.unassessed(), [source.pending for source in health(stack.deployment).sources]) == (0, [0, 0])
    assert changes(upgraded.records, stack.rows(stack.index)) == []


def test_the_forgotten_stay_forgotten(upgraded):
    stack, user = upgraded.stack, PEOPLE["forgotten"]
    theirs = stack.rows(stack.index, {"term": {"user.name": user}}).values()
    assert {record["docportrait"]["status"] for record in theirs} == {"forgotten"}
    assert not stack.rows(f"{stack.name}-*", {"term": {"user.name": user}})
    assert user not in stack.deployment.models.newest().users


def test_late_records_and_suppressions_leave_the_old_alerts_alone(upgraded):
    stack, before = upgraded.stack, standing(upgraded.before["alerts"])
    for key, alert in upgraded.before["alerts"].items():
        user, day = alert["user"]["name"], alert["docportrait"]["day"]
        usual = next(record for record in upgraded.records.values() if record.get("user", {}).get("name") == user)
        usual = {field: value for field, value in usual.items() if field != "docportrait"}
        stack.add([again(usual, f"late-{key}", f"{day}T12:00:00Z")])
    work(stack)
    run(stack, "suppress", "add", "--folder", "/shares/staff", "--until", "2099-01-01", "--why", "notices")
    assert changes(before, standing(stack.own("alerts"))) == []
    assert len(stack.own("alerts")) == len(before) + 2

    alert = alert_of(stack, "suppressed")
    run(stack, "suppress", "lift", alert["docportrait"]["suppression"])
    lifted = alert_of(stack, "suppressed")
    assert (lifted["docportrait"]["state"], lifted["event"]["risk_score"]) == ("open", alert["event"]["risk_score"])


def test_new_evidence_reopens_an_old_verdict(upgraded):
    stack = upgraded.stack
    day, user = alert_of(stack, "benign")["docportrait"]["day"], {"name": PEOPLE["benign"]}
    deleted = {"@timestamp": f"{day}T16:00:00Z", "user": user}
    stack.add(
        deleted | {"event": {"id": f"deleted-{n}", "action": "delete"}, "file": {"path": f"/shares/old/{n}.pdf"}}
        for n in range(400)
    )
    work(stack)
    alert = alert_of(stack, "benign")["docportrait"]
    assert (alert["state"], "mass_deletion" in alert["reasons"]) == ("open", True)


def test_the_next_days_alert_as_if_this_release_had_always_run(upgraded, tmp_path, redis_url, name):
    stack = upgraded.stack
    travel(upgraded.patch.setattr, days=2, hours=3)
    always = restore(tmp_path, stack.cluster, name, redis_url, only_records=True)
    list(set_up(always.deployment.config))
    found, later = [], {"range": {"docportrait.day": {"gt": TODAY}}}
    for each in (stack, always):
        each.add(each.later)
        each.backfill()
        found.append(
            {(a["user"]["name"], *sorted(a["docportrait"]["reasons"])) for a in each.own("alerts", later).values()}
        )
    assert found[0] == found[1] == {(PEOPLE["later"], "haul", "strange_documents", "watched_collection")}
    learning = {day["user"]["name"] for day in stack.own("users", later).values() if day["docportrait"]["learning"]}
    assert learning == {PEOPLE["forgotten"]}


def test_a_verdict_and_an_erasure_work_on_the_old_data(upgraded):
    stack, user = upgraded.stack, PEOPLE["open"]
    run(stack, "verdict", "benign", alert_of(stack, "open")["event"]["id"])
    work(stack)
    assert alert_of(stack, "open")["docportrait"]["state"] == "closed"
    run(stack, "forget", user)
    assert not stack.rows(f"{stack.name}*", {"term": {"docportrait.user": user}})


def test_a_config_that_would_spoil_the_data_is_refused_before_any_change(tmp_path, cluster, name, redis_url):
    stack = restore(tmp_path, cluster, name, redis_url)
    config, before = stack.path.read_text(), cluster.request("GET", f"{name}*/_mapping")
    for changed, cause in [
        (f'{config}\n[privacy]\npseudonym_key = "{"0123456789abcdef" * 4}"', "Take the key out"),
        (f'zone = "Asia/Tokyo"\n{config}', "another zone"),
        (f'{config}\n[identity.aliases]\nsomebody = ["{PEOPLE["open"]}"]', "would split"),
    ]:
        stack.path.write_text(changed)
        assert cause in refusal(stack, "install")
    stack.path.write_text(config)
    assert "would upgrade the data" in run(stack, "install", "--dry-run")
    assert cluster.request("GET", f"{name}*/_mapping") == before
