"""The main job, through the command line, on a real cluster with real workers."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.metadata import version
from itertools import chain

import pytest
from typer.testing import CliRunner

from docportrait.cli.main import build
from docportrait.codec import unpack
from docportrait.evaluation.memory import Memory, MemoryModelStore
from docportrait.pipeline.enrichment.history import read_history
from docportrait.pipeline.enrichment.page import Page
from docportrait.pipeline.enrichment.records import pages
from docportrait.pipeline.enrichment.results import sidecar_id
from docportrait.pipeline.store.actions import now
from docportrait.topics.portrait import Portrait
from tests.support.deployments import ACCESSES, access, days_ago, outcome


def test_every_record_gets_the_fields_of_the_contract(company_stack):
    records = company_stack.rows(company_stack.index)
    assert records.pop("nobody")["docportrait"] == {
        "status": "no_user",
        "deployment": company_stack.deployment.state.get().tag(),
    }
    assert {record["docportrait"]["status"] for record in records.values()} == {"scored", "learning"}
    for record in records.values():
        result = record["docportrait"]
        if result["status"] == "scored":
            assert 0 <= result["score"] <= 100
            assert all(isinstance(result["fm"][name], float) for name in ("context", "ownership"))
            assert result["topics"]["vector"] and 0 <= result["topics"]["fit"] <= 1
            assert result["model"] == record["@timestamp"][:10]


def test_nothing_else_on_a_record_changes_and_no_word_of_a_document_is_added(reference, small):
    records, documents = small
    stored = reference.rows(reference.index)
    results = {key: record.pop("docportrait") for key, record in stored.items()}
    assert stored == {record["event"]["id"]: record for record in records}
    values = [
        [r["status"], r.get("reasons"), r.get("model"), list(r.get("topics", {}).values())] for r in results.values()
    ]
    assert {key for result in results.values() for key in result} == {
        *("deployment", "status", "user", "document", "score", "fm", "topics", "reasons", "model"),
        *("document_id", "path", "folder", "time", "action", "size", "access_hash", "document_hash"),
    }
    words = {word for document in documents for word in re.findall(r"\w{6,}", document["content"])}
    assert not words & set(re.findall(r"\w{6,}", json.dumps(values)))


def test_the_planted_stories_alert_once_a_day(company_stack, company):
    alerted = [(alert["user"]["name"], alert["@timestamp"][:10]) for alert in company_stack.own("alerts").values()]
    assert len(alerted) == len(set(alerted))
    for story in company.stories:
        assert story.harmless or {(story.user, day.isoformat()) for day in story.days} & set(alerted), story.kind


def test_each_portrait_is_cached_in_redis(scored_company):
    users = scored_company.models.newest().users
    cached = scored_company.cache.get([f"part:{parts['portrait']}" for parts in users.values()])
    assert len(cached) >= 40
    assert all(unpack(Portrait, data).rank >= 1 for data in cached)


def test_the_cluster_and_memory_give_the_same_scores(reference):
    settings, store = reference.deployment.config.detection, MemoryModelStore()
    accesses, texts = (list(chain(*pages)) for pages in zip(*read_history(reference.deployment, 0, now()), strict=True))
    memory = Memory(settings, store, accesses, store.add(settings, accesses, texts))
    list(memory.replay())
    expected = {s.access.record.partition("/")[2]: s.score.score for day in memory.scored.values() for s in day}
    assert {key: result.get("score") for key, result in reference.results().items()} == expected


def test_changing_later_records_changes_no_earlier_score(new_stack, reference, small):
    records, documents = small
    # The cut falls in the middle of a day, so that day's own later records count as the future too.
    cut = next(n for n in range(len(records) // 2, len(records)) if records[n]["@timestamp"][11:13] == "12")
    files = [record["file"] for record in reversed(records[cut:])]
    changed = records[:cut] + [record | {"file": file} for record, file in zip(records[cut:], files, strict=True)]
    stack = new_stack().prepare(changed, documents)
    stack.backfill()
    before, after = reference.results(), stack.results()
    earlier = [record["event"]["id"] for record in records[:cut]]
    assert any("score" in before[key] for key in earlier)
    assert [after[key] for key in earlier] == [before[key] for key in earlier]
    assert after != before


def test_a_repeat_skips_what_is_done_and_a_rescore_agrees(reference):
    before, assessed = outcome(reference), reference.own("evidence", {"term": {"kind": "assessment"}})
    assert "0 records to score" in reference.command("backfill").stderr
    again = reference.command("backfill", "--rescore")
    assert f"{len(before[0]):,} records to score" in again.stderr
    assert outcome(reference) == before
    assert reference.own("evidence", {"term": {"kind": "assessment"}}) == assessed  # so no day is learnt again


SOURCES = """
[[sources]]
index = "NAME.stream"
preset = "ecs"
[[sources]]
index = "NAME.hard*"
preset = "ecs"
[[sources]]
index = "NAME.theirs"
preset = "ecs"
read_only = true
"""


def test_results_go_in_place_where_that_is_safe_and_to_the_sidecar_index_where_not(new_stack, cluster, name):
    stack, when = new_stack(more=SOURCES), datetime.now(UTC) - timedelta(days=2)
    template = {"index_patterns": [f"{name}.stream"], "data_stream": {}, "template": {"mappings": ACCESSES}}
    cluster.request("PUT", f"_index_template/{name}", template)
    stack.add([access("first", when)], f"{name}.stream")
    stack.create(f"{name}.hard-excludes", ACCESSES | {"_source": {"excludes": ["secret"]}})
    for index in ("hard-blocked", "theirs"):
        stack.create(f"{name}.{index}")
    for index in ("hard-excludes", "hard-blocked", "theirs"):
        stack.add([access(index, when, secret="kept")], f"{name}.{index}")
    odd = [access("noise", when, user="SYSTEM"), access("timeless", None), access("ahead", when + timedelta(days=30))]
    stack.prepare(odd)
    stack.add([access("routed", when)], routing="a/b")
    cluster.request("PUT", f"{name}.hard-blocked/_settings", {"index.blocks.write": True})
    cluster.request("POST", f"{name}.stream/_rollover")
    stack.add([access("second", when)], f"{name}.stream")

    stack.command("backfill")

    statuses = {key: result and result["status"] for key, result in stack.results().items()}
    assert statuses == {"noise": None, "timeless": "no_time", "ahead": "future_time", "routed": "learning"}
    assert [row["docportrait"]["status"] for row in stack.rows(f"{name}.stream").values()] == ["learning"] * 2
    assert not any("docportrait" in row for row in stack.rows(f"{name}.hard*,{name}.theirs").values())
    assert stack.count(f"{name}.hard-excludes", {"term": {"secret": "kept"}}) == 1
    sidecar = stack.own("scores").values()
    assert sorted(row["docportrait"]["record"].split("/")[1] for row in sidecar) == [
        "hard-blocked",
        "hard-excludes",
        "theirs",
    ]
    assert all(row["user"]["name"] == "ada" and row["file"]["name"] == "plan.docx" for row in sidecar)
    status = stack.command("status", check=False)
    assert status.returncode == 1
    for words in ("read-only", "blocked", "_source", "No worker", "is silent"):
        assert words in status.stdout

    stack.add([access("late", when)], f"{name}.theirs")  # at the very time of one that is done
    stack.command("backfill")
    assert len(stack.own("scores")) == 4


def test_a_sidecar_result_that_is_not_yet_searchable_is_replaced_only_by_a_rescore(new_stack):
    stack = new_stack(source="read_only = true").prepare([access("one", datetime.now(UTC))])
    deployment, source = stack.deployment, stack.deployment.sources[stack.index]
    stack.cluster.request("PUT", f"{stack.name}-scores/_settings", {"refresh_interval": -1})

    def store(*, rescore):
        (hits,) = pages(deployment, source, {"match_all": {}})
        page = Page(deployment, source, hits, rescore=rescore)
        page.score(partial(deployment.models.for_scoring, ""))
        whole = page.store(refresh=False).whole
        return whole, stack.cluster.get_many(f"{stack.name}-scores", [sidecar_id(source.name, hits[0])])[0]["_version"]

    assert [store(rescore=False), store(rescore=False)] == [(True, 1), (False, 1)]
    stack.cluster.refresh(f"{stack.name}-scores")
    assert [store(rescore=False), store(rescore=True)] == [(True, 1), (True, 2)]

    # A search now shows the result as another installation's, although it no longer is.
    ((key, own),) = stack.own("scores").items()
    path = f"{stack.name}-scores/_doc/{key}"
    stack.cluster.request("PUT", path, own | {"docportrait": {"deployment": "earlier"}}, refresh=True)
    stack.cluster.request("PUT", path, own)
    assert store(rescore=False) == (True, 4)


@pytest.mark.parametrize(
    ("records", "words"),
    [([], "is empty"), ([access("old", f"{days_ago(400)}T10:00:00Z")], f"--from {days_ago(400)}")],
)
def test_an_index_with_nothing_to_score_is_explained(new_stack, records, words):
    done = new_stack().prepare(records).command("backfill", check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert words in done.stderr


@pytest.mark.parametrize("words", [("--from", "0001-01-01", "--to", "0001-02-01"), ("--from", "9999-12-31")])
def test_an_absurd_date_gets_one_message(new_stack, words):
    done = new_stack().prepare().command("backfill", *words, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "The range is empty" in done.stderr


def test_lack_of_memory_gets_one_message(new_stack):
    stack = new_stack()
    script = "from docportrait.cli import main, status; status.open_deployment = lambda _: bytes(2**60); main.main()"
    done = subprocess.run([sys.executable, "-c", script, *stack.words("status")[3:]], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines()), "out of memory" in done.stderr) == (1, 1, True)


def test_the_version_is_printed():
    assert CliRunner().invoke(build(), ["--version"]).output == f"docportrait {version('docportrait')}\n"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "Run `docportrait install`"),
        ({"cluster_url": "http://127.0.0.1:1"}, "cluster.url"),
        ({"redis_url": "redis://:hunter2@127.0.0.1:1/0"}, "redis.url"),
    ],
)
def test_a_deployment_that_cannot_work_gets_one_message(new_stack, changes, words):
    done = new_stack(**changes).command("backfill", check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert words in done.stderr
    assert "hunter2" not in done.stderr
