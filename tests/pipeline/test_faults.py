"""Real processes are killed and real requests fail. Every record must end up done, and no alert doubled."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import redis

from docportrait.cache import workers
from docportrait.cache.broker import LIVE
from docportrait.cluster.client import connect
from docportrait.cluster.pages import PAGE
from docportrait.cluster.settings import ClusterSettings
from docportrait.pipeline import fan_out
from docportrait.pipeline.jobs import live
from docportrait.sandbox.company import Company
from docportrait.sandbox.servers import OpenSearch, Redis
from tests.support.deployments import Stack, access, again, days_ago, last_friday, outcome, wait_for


def until_fewer_than(stack, unscored):
    wait_for(lambda: stack.unscored() < unscored)
    assert stack.unscored(), "it finished before the fault"


def test_a_backfill_that_is_killed_again_and_again_ends_as_an_undisturbed_one(new_stack, reference, small):
    with Redis() as server:
        stack = new_stack(redis_url=server.url).prepare(*small)
        with stack.started("backfill", "--rate", "60") as backfill:
            until_fewer_than(stack, len(small[0]) - 50)
            backfill.kill()
        stack.backfill(end=days_ago(8))
        with stack.started("backfill", "--rate", "60") as backfill:
            until_fewer_than(stack, stack.unscored())
            redis.Redis.from_url(server.url).flushall()
            until_fewer_than(stack, stack.unscored())
            server.kill()
            server.start()
            assert backfill.wait(200) == 0
        assert outcome(stack) == outcome(reference)


def test_large_days_that_workers_share_end_as_in_one_process_though_workers_die(new_stack, new_name, tmp_path):
    """250 people, so that the fit is shared too. The workers live in folders of their own, and join and leave."""
    company = Company(last_friday(), people=250, days=3, per_day=46, text=False, stories=False)
    records = list(company.records())
    assert len(records) > 3 * PAGE
    for name in new_name():
        alone = new_stack(name=name).prepare(records)
        alone.backfill()
        expected = outcome(alone)
    with Redis() as server, ExitStack() as processes:
        stack = new_stack(redis_url=server.url).prepare(records)
        for folder in ("one", "two"):
            (tmp_path / folder).mkdir()
        first = processes.enter_context(
            stack.celery("worker", "--queues", "bulk", "-n", "one", folder=tmp_path / "one")
        )
        wait_for(stack.processes)
        assert "No worker takes the live queue" in stack.command("status", check=False).stdout
        with stack.started("backfill", "--rate", "2000") as backfill:
            until_fewer_than(stack, len(records))
            os.killpg(first.pid, signal.SIGKILL)
            processes.enter_context(stack.celery("worker", "-n", "two", folder=tmp_path / "two"))
            until_fewer_than(stack, stack.unscored())
            redis.Redis.from_url(server.url).flushall()
            assert backfill.wait(300) == 0
        assert outcome(stack) == expected


def test_a_fit_is_shared_by_real_workers(new_stack, new_name, small, monkeypatch):
    """The caller takes no item, so the workers must."""
    monkeypatch.setattr("docportrait.detection.fit.BATCH_USERS", 5)
    for name in new_name():
        alone = new_stack(name=name).prepare(small[0][:400], small[1])
        alone.backfill()
        expected = outcome(alone)
    stack = new_stack().prepare(small[0][:400], small[1])
    left_to_workers = []
    monkeypatch.setattr(fan_out, "_run_once", lambda _, task, *__: left_to_workers.append(task.__name__) or [])
    with stack.celery("worker"):
        wait_for(stack.processes)
        stack.backfill()
    assert "fit_users" in left_to_workers
    assert outcome(stack) == expected


def test_the_elasticsearch_client_rides_out_a_failing_cluster(new_stack, reference, small, relay):
    stack = new_stack(cluster_url=relay.url, cluster_toml="timeout = 2").prepare(*small)
    relay.stall = 2.5
    relay.inject("busy", times=4, every=23)
    relay.inject("busy_items", "_bulk", times=4, every=9)
    relay.inject("timeout", "_bulk", times=2, every=11)
    relay.inject("partial", "_search", times=3, every=7)
    stack.command("backfill")
    assert stack.deployment.cluster.engine == "elasticsearch"
    assert set(relay.injected) == {"busy", "busy_items", "timeout", "partial"}
    assert outcome(stack) == outcome(reference)


def test_an_expired_search_context_loses_no_record(new_stack, relay):
    when = f"{days_ago(1)}T12:00:00Z"
    stack = new_stack(cluster_url=relay.url).prepare([access(str(n), when) for n in range(300)])
    relay.inject("expired", "scroll")
    stack.command("backfill", "--rate", "200")  # a page holds a second's worth
    assert relay.injected["expired"] == 1
    assert stack.unscored() == 0


def test_live_mode_outlasts_its_scheduler_its_worker_redis_and_the_cluster(new_stack, new_name, small, tmp_path):
    """Today, twelve people work as usual and two take ever more files."""
    (tmp_path / "live").mkdir()
    with OpenSearch(brief=True) as engine, Redis() as broker, ExitStack() as processes:
        cluster = connect(ClusterSettings(url=engine.url))
        stack = Stack(tmp_path / "live", cluster, new_stack().name, broker.url).prepare(*small)
        stack.backfill()
        live.refit(stack.deployment)
        worker, scheduler, _ = (processes.enter_context(stack.celery(role)) for role in ("worker", "beat", "beat"))
        sent, thieves = [], sorted({record["user"]["name"] for record in small[0]})[:2]

        def burst():
            when, start = f"{days_ago(0)}T00:00:01Z", len(sent)
            sent.extend(again(record, f"usual{start + n}", when) for n, record in enumerate(small[0][-700:-660]))
            sent.extend(access(str(start + n), when, thieves[n % 2], f"{start + n}.doc") for n in range(500))
            stack.add(sent[start:])

        def restart_worker():
            os.killpg(worker.pid, signal.SIGKILL)
            processes.enter_context(stack.celery("worker"))

        def restart(server):
            server.kill()
            server.start()

        faults = [lambda: None, scheduler.kill, restart_worker, lambda: restart(broker), lambda: restart(engine)]
        for fault in faults:
            burst()
            time.sleep(0.7)  # into the middle of its batch
            fault()
            burst()
            wait_for(lambda: not stack.unscored(), 180)
        wait_for(lambda: not stack.unassessed())
        stray = new_stack(redis_url=broker.url).prepare()
        wait_for(lambda: any(worker.installation for worker in workers.alive(stray.deployment.cache).values()))
        assert "serves another cluster" in stray.command("backfill", check=False).stderr
        for name in new_name():
            undisturbed = new_stack(name=name).prepare(small[0] + sent, small[1])
            undisturbed.backfill()
            assert outcome(stack) == outcome(undisturbed)
        assert {alert["user"]["name"] for alert in stack.own("alerts").values()} >= set(thieves)


def test_the_queue_stays_short_while_no_worker_runs(new_stack):
    broker, call = new_stack().deployment.broker, ("docportrait.poll", {"source": "any"})
    for _ in range(300):
        broker.send_periodic(*call, LIVE)
    assert broker.queued() == 1
    for _ in range(300):
        broker.started(*call)  # as when the note of a waiting task expires
        broker.send_periodic(*call, LIVE)
    assert broker.queued() == 200


CRASHING = """
import os, sys
from pathlib import Path
from docportrait.config import load
from docportrait.pipeline.enrichment import page
from docportrait.pipeline.jobs.schedule import PERIODIC, PeriodicTask, run_periodic
from docportrait.pipeline.deployment import Deployment
from docportrait_workers.lifecycle import load_kernels

score = page.score
load_kernels()
def crash(*_):
    {crash}
page.score = lambda *a: crash() if any(access.name == "poison" for access in a[3]) else score(*a)
PERIODIC["prune"] = PeriodicTask(crash, 1)
for _ in range(16):
    if not os.fork():
        deployment = Deployment(load(Path(sys.argv[1])))
        deployment.cache.clear("lease:")
        {job}
        os._exit(0)
    os.wait()
"""


@pytest.mark.parametrize("crash", ["raise ValueError", "os.kill(os.getpid(), 9)"])
def test_a_record_that_always_crashes_is_set_aside_and_the_rest_are_scored(new_stack, crash):
    when = datetime.now(UTC)
    stack = new_stack().prepare([access(str(n), when, name="poison" if n == 20 else "plan") for n in range(40)])
    script = CRASHING.format(crash=crash, job=f"run_periodic(deployment, 'poll', source={stack.index!r})")
    subprocess.run([sys.executable, "-c", script, stack.path], check=True, capture_output=True)
    statuses = {key: result["status"] for key, result in stack.results().items()}
    assert statuses.pop("20") == "failed"
    assert set(statuses.values()) == {"learning"}


def test_a_periodic_task_that_always_crashes_is_set_aside_and_status_says_so(new_stack):
    stack = new_stack().prepare()
    script = CRASHING.format(
        crash="print(flush=True); os.kill(os.getpid(), 9)", job="run_periodic(deployment, 'prune')"
    )
    done = subprocess.run([sys.executable, "-c", script, stack.path], check=True, capture_output=True)
    assert done.stdout.count(b"\n") == 3
    assert "The task prune keeps crashing and is set aside" in stack.command("status", check=False).stdout
