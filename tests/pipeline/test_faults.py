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

from docportrait.cache.broker import URGENT
from docportrait.cluster.client import connect
from docportrait.cluster.settings import ClusterSettings
from docportrait.sandbox.servers import OpenSearch, Redis
from tests.deployments import access, days_ago, outcome, wait_for


def until_fewer_than(stack, unscored):
    wait_for(lambda: stack.unscored() < unscored)
    assert stack.unscored(), "it finished before the fault"


def test_a_backfill_that_is_killed_again_and_again_ends_as_an_undisturbed_one(new_stack, reference, small, tmp_path):
    """Its workers live in folders of their own, and join and leave as it runs."""
    total = len(small[0])
    with Redis() as server, ExitStack() as processes:
        stack = new_stack(redis_url=server.url).prepare(*small)
        with stack.started("backfill", "--rate", "60") as backfill:
            until_fewer_than(stack, total - 50)
            backfill.kill()
        for folder in ("one", "two"):
            (tmp_path / folder).mkdir()
        first = processes.enter_context(stack.celery("worker", tmp_path / "one"))
        with stack.started("backfill", "--rate", "60") as backfill:
            until_fewer_than(stack, stack.unscored())
            processes.enter_context(stack.celery("worker", tmp_path / "two"))
            redis.Redis.from_url(server.url).flushall()
            until_fewer_than(stack, stack.unscored())
            os.killpg(first.pid, signal.SIGKILL)
            assert backfill.wait(200) == 0
        assert outcome(stack) == outcome(reference)


def test_the_elasticsearch_client_rides_out_a_failing_cluster(new_stack, reference, small, relay):
    stack = new_stack(cluster_url=relay.url, cluster_toml="timeout = 2").prepare(*small)
    relay.stall = 2.5
    relay.inject("busy", times=4, every=23)
    relay.inject("busy_items", "_bulk", times=4, every=7)
    relay.inject("timeout", "_bulk", times=2, every=11)
    relay.inject("partial", "_search", times=3, every=13)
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


def test_live_mode_outlasts_its_scheduler_its_worker_redis_and_the_cluster(new_stack):
    with OpenSearch(brief=True) as engine, Redis() as broker, ExitStack() as processes:
        stack = new_stack(cluster=connect(ClusterSettings(url=engine.url)), redis_url=broker.url).prepare()
        worker, scheduler, _ = (processes.enter_context(stack.celery(role)) for role in ("worker", "beat", "beat"))
        keys = iter(range(10**6))

        def burst():
            stack.add([access(str(n := next(keys)), datetime.now(UTC), f"u{n % 20}", f"{n}.doc") for _ in range(1000)])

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
        days = [(day["user"]["name"], day["docportrait"]["day"]) for day in stack.own("users").values()]
        alerts = [(alert["user"]["name"], alert["docportrait"]["day"]) for alert in stack.own("alerts").values()]
        assert sum(day["docportrait"]["documents"] for day in stack.own("users").values()) == 2000 * len(faults)
        assert len(days) == len(set(days))
        assert len(alerts) == len(set(alerts))


def test_the_queue_stays_short_while_no_worker_runs(new_stack):
    deployment = new_stack().deployment
    for _ in range(300):
        deployment.broker.send_once("poll", "source", priority=URGENT)
    assert deployment.broker.queued() == 1
    for _ in range(300):
        deployment.broker.started("poll", "source")  # as when the note of a waiting task expires
        deployment.broker.send_once("poll", "source", priority=URGENT)
    assert deployment.broker.queued() == 200


CRASHING = """
import os, sys
from pathlib import Path
from docportrait.config import load
from docportrait.pipeline import chores
from docportrait.pipeline.enrichment import enrich
from docportrait.pipeline import live
from docportrait.pipeline.deployment import Deployment
from docportrait_workers.lifecycle import load_kernels

score = enrich.score
load_kernels()
def crash(*_):
    {crash}
enrich.score = lambda *a: crash() if any(access.name == "poison" for access in a[3]) else score(*a)
chores.CHORES["prune"] = chores.Chore(crash, 1)
for _ in range(14):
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
    script = CRASHING.format(crash=crash, job=f"live.score_fresh(deployment, {stack.index!r})")
    subprocess.run([sys.executable, "-c", script, stack.path], check=True, capture_output=True)
    statuses = {key: result["status"] for key, result in stack.results().items()}
    assert statuses.pop("20") == "failed"
    assert set(statuses.values()) == {"learning"}


def test_a_chore_that_always_crashes_is_set_aside_and_status_says_so(new_stack):
    stack = new_stack().prepare()
    script = CRASHING.format(
        crash="print(flush=True); os.kill(os.getpid(), 9)", job="chores.do_chore(deployment, 'prune')"
    )
    done = subprocess.run([sys.executable, "-c", script, stack.path], check=True, capture_output=True)
    assert done.stdout.count(b"\n") == 3
    assert "The prune job keeps crashing" in stack.command("status", check=False).stdout
