"""Whole deployments for the tests: a config file, loaded records, and the real command line."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import NamedTuple
from urllib.parse import quote

import pytest

from docportrait.cache import workers
from docportrait.cli.options import millis
from docportrait.config import load
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.jobs.backfill import backfill
from docportrait.pipeline.jobs.score import Options
from docportrait.pipeline.monitoring.health import beat
from docportrait.pipeline.store import outbox
from docportrait.sandbox.company import Company
from docportrait.triage.setup import set_up

SERVICE = "workers = 3\nrefit_after_minutes = 0\n"
CONFIG = """
name = "{name}"
{top}
[cluster]
url = "{cluster_url}"
{cluster}
[redis]
url = "{redis_url}"
{redis}
[service]
{service}
[[sources]]
index = "{name}.accesses"
preset = "ecs"
{source}
[sources.content]
index = "{name}.documents"
key = "file.hash.sha256"
match = "_id"
text = "content"
{more}
"""
KEYWORDS = {"dynamic_templates": [{"strings": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}}]}
ACCESSES = KEYWORDS | {"properties": {"@timestamp": {"type": "date"}}}


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days)


def last_friday():
    return days_ago(1) - timedelta((days_ago(1).weekday() - 4) % 7)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return result


def url_of(settings):
    """With its credentials."""
    if settings.password is None:
        return settings.url
    credentials = (quote(each, safe="") for each in (settings.username, settings.password.get_secret_value()))
    return settings.url.replace("://", f"://{':'.join(credentials)}@", 1)


class Stack:
    """`cluster` is the test's own connection; the product may reach the same cluster through a relay."""

    def __init__(self, folder, cluster, name, redis_url, cluster_url=None, **toml):
        self.cluster, self.name, self.index = cluster, name, f"{name}.accesses"
        self.path = folder / f"{name}.toml"
        blanks = {"top": "", "cluster": "", "redis": "", "service": SERVICE, "source": "", "more": ""}
        toml = blanks | {key.removesuffix("_toml"): text.replace("NAME", name) for key, text in toml.items()}
        url = cluster_url or url_of(cluster.settings)
        self.path.write_text(CONFIG.format(name=name, cluster_url=url, redis_url=redis_url, **toml))
        self.reloaded()

    def reloaded(self):
        """As a process that has just started."""
        self.deployment = Deployment(load(self.path))
        return self

    def create(self, index, mappings=ACCESSES, **settings):
        self.cluster.request("PUT", index, {"mappings": mappings, "settings": {"number_of_replicas": 0, **settings}})

    def prepare(self, records=(), documents=(), mappings=ACCESSES):
        if mappings:
            self.create(self.index, mappings)
        self.create(f"{self.name}.documents", {"properties": {"content": {"type": "text"}}})
        texts = [({"index": {"_index": f"{self.name}.documents", "_id": d["id"]}}, d) for d in documents]
        self.cluster.write(texts, refresh=True)
        self.add(records)
        list(set_up(self.deployment.config))
        return self

    def add(self, records, index=None, refresh=True, **target):
        actions = [({"create": {"_index": index or self.index, "_id": r["event"]["id"], **target}}, r) for r in records]
        self.cluster.write(actions, ignore=(), refresh=refresh)

    def words(self, *words):
        return [sys.executable, "-m", "docportrait", *words, "--config", str(self.path)]

    def command(self, *words, check=True, timeout=400):
        done = subprocess.run(self.words(*words), capture_output=True, text=True, timeout=timeout, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        assert not (check and done.returncode), done.stderr + done.stdout
        return done

    @contextmanager
    def started(self, *words):
        with subprocess.Popen(self.words(*words)) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def celery(self, role, *options, folder=None):
        """As an operator would start it, in a process group of its own."""
        command = [sys.executable, "-m", "celery", "-q", "-A", "docportrait_workers", role, *options]
        environment = os.environ | {"DOCPORTRAIT_CONFIG": str(self.path), "C_FORCE_ROOT": "1"}
        with subprocess.Popen(
            command, env=environment, cwd=folder or self.path.parent, start_new_session=True
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, 9)

    def rows(self, index, query=None):
        self.cluster.refresh(index)
        pages = self.cluster.scan(index, {"query": query or {"match_all": {}}}, size=5000)
        return {hit["_id"]: hit["_source"] for page in pages for hit in page}

    def own(self, suffix, query=None):
        return self.rows(f"{self.name}-{suffix}", query)

    def results(self):
        """Without the deployment's tag, and without what an update has set to null."""
        found = {key: record.get("docportrait") for key, record in self.rows(self.index).items()}
        return {k: r and {f: v for f, v in r.items() if f != "deployment" and v is not None} for k, r in found.items()}

    def processes(self):
        return workers.processes(self.deployment.cache)

    def backfill(self, start=None, end=None, **options):
        """The work of the command in this process, whose kernels are loaded. Returns the count that it announces."""
        times, announced = [when and millis(str(when), "UTC") for when in (start, end)], []
        backfill(self.deployment, *times, Options(**options), lambda _, records: announced.append(records))
        return announced[0]

    def days_and_alerts(self):
        """Each user day's risk, the alerts, and the tickets."""
        days = {key: day["event"]["risk_score"] for key, day in self.own("users").items()}
        alerts = {
            key: (alert["@timestamp"], alert["message"], *map(alert["docportrait"].get, ("state", "case", "ticket")))
            for key, alert in self.own("alerts").items()
            if alert["docportrait"]["state"] != "withdrawn"
        }
        return days, alerts, sorted(self.own("tickets"))

    def count(self, index, query):
        self.cluster.refresh(index)
        return self.cluster.request("POST", f"{index}/_count", {"query": query})["count"]

    def unscored(self):
        return self.count(self.index, {"bool": {"must_not": {"exists": {"field": "docportrait.status"}}}})

    def unassessed(self):
        return self.count(f"{self.name}-evidence", {"term": {"kind": outbox.KIND}})


SECOND_SOURCE = """
[[sources]]
index = "NAME.archive"
preset = "ecs"
read_only = true
[[watched]]
name = "merger"
query = "content:merger AND content:Bluebird"
"""


@pytest.fixture(scope="session")
def company():
    return Company(end=days_ago(1))


@pytest.fixture(scope="session")
def company_stack(tmp_path_factory, cluster, redis_url, new_name, company):
    """The synthetic company after `backfill`. Shared, so read it only."""
    for name in new_name():
        stack = Stack(tmp_path_factory.mktemp("company"), cluster, name, redis_url, more=SECOND_SOURCE)
        records = list(company.records())
        stack.create(f"{name}.archive")
        stack.add(records[-300::30], f"{name}.archive")
        del records[-300::30]
        nobody = {"@timestamp": records[-1]["@timestamp"], "event": {"id": "nobody"}, "file": {"name": "plan.docx"}}
        stack.prepare(chain(records, [nobody]), company.documents())
        stack.command("backfill")
        beat(stack.deployment)
        cluster.refresh(f"{name}*")
        yield stack


@pytest.fixture(scope="session")
def scored_company(company_stack):
    return company_stack.deployment


class Outcome(NamedTuple):
    """All that a backfill decides, without what names the deployment or the time of writing."""

    results: dict
    days: dict
    alerts: dict
    tickets: list


def outcome(stack):
    return Outcome(stack.results(), *stack.days_and_alerts())


def pytest_assertrepr_compare(op, left, right):
    """A full diff of two outcomes has thousands of lines, which hide the few that differ."""
    if op != "==" or not (isinstance(left, Outcome) and isinstance(right, Outcome)):
        return None
    lines = ["the outcomes are equal", f"tickets: {left.tickets} and {right.tickets}"]
    for part, one, other in zip(Outcome._fields[:3], left, right, strict=False):
        keys = [key for key in one | other if one.get(key, ...) != other.get(key, ...)]
        lines += [
            f"{part}: {len(keys)} differ",
            *(f"{key}: {each.get(key)}" for key in keys[:1] for each in (one, other)),
        ]
    return lines


def access(key, when, user="ada", name="plan.docx", **more):
    when = when.isoformat() if isinstance(when, datetime) else when
    record = {"@timestamp": when, "event": {"id": key, "action": "read"}, "user": {"name": user}}
    return record | {"file": {"name": name, "path": f"/shares/work/{name}"}} | more


def day_of(record):
    return record["@timestamp"][:10]


def again(record, key, when=None):
    stamp = when.isoformat() if isinstance(when, datetime) else when or record["@timestamp"]
    return record | {"@timestamp": stamp, "event": record["event"] | {"id": key}}
