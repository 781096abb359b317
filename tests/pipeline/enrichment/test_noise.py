"""The cluster leaves out the noise that a query can find, and checkpoints cover the rest."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from docportrait.cluster.sources import keyword_fields
from docportrait.pipeline.enrichment import pending
from docportrait.pipeline.jobs import live
from docportrait.pipeline.monitoring.health import health
from docportrait.sources.noise_query import NoiseQueries
from docportrait.sources.preset import load_preset, shipped_presets
from docportrait.sources.source import Noise
from tests.support.deployments import KEYWORDS, access, days_ago
from tests.support.records import NOW, WHEN, nested, source

WORDS = ["ana", "read", "-", "", " ", "plan.docx", "/srv/legal/plan.docx", "C:\\Legal\\plan", "0x80", "0x1", "0x100081"]
WORDS += [
    "https://example.com/a.dll?x=.docx",
    "C:\\Windows\\..\\Legal\\plan.docx",
    "\\??\\C:\\Windows\\a",
    "x/a.dll/",
    ".dll",
]
PROGRAMS = [
    "C:\\Program Files\\Veeam\\veeam.exe",
    "C:\\Users\\ana\\veeam.exe",
    "/usr/bin/clamd",
    "/usr/local/bin/clamd",
]


def near_misses(reader, rng, count):
    """Records made of what the preset's patterns name, each value now and then a little off."""
    preset = reader.preset
    roles = {"extension": ("name", "path"), "name": ("name", "path"), "access.action": ()}
    rules = [*preset.exclude.values(), *(each.when for each in preset.interpret.values())]
    actions = [pattern for patterns in preset.actions.values() for pattern in patterns]

    def fields_of(role):
        named = [field for each in roles.get(role, [role]) for field in preset.fields.get(each, [each])]
        return [field.rpartition("{")[2].rstrip("}") for field in named]

    def value(pattern, role):
        text = "".join({"*": rng.choice(["", "a", "a/b", "a.b"]), "?": "c"}.get(c, c) for c in pattern.lstrip("!"))
        text = {"extension": f"plan.{text}", "name": rng.choice(["", "/srv/"]) + text}.get(role, text)
        odd = [text.upper(), f" {text} ", f"{text}x", f"x{text}", text.replace("\\", "/"), [rng.choice(WORDS), text]]
        return rng.choice(odd) if rng.random() < 0.2 else text

    for _ in range(count):
        flat = {field: rng.choice(WORDS) for field in reader.fields if rng.random() < 0.08}
        usual = {"user": "ana", "path": "/srv/legal/plan.docx", "action": value(rng.choice(actions), "action")}
        usual |= dict.fromkeys(("application", "executable"), rng.choice(PROGRAMS)) if rng.random() < 0.3 else {}
        flat |= {rng.choice(fields_of(role)): each for role, each in usual.items() if role in preset.fields}
        flat |= {field: rng.choice(wanted) for field, wanted in preset.select.items() if wanted}
        for rule in rng.sample(rules, rng.choice([1, 1, 2])):
            for role, patterns in rule.items():
                if patterns and (fields := fields_of(role)):
                    flat[rng.choice(fields)] = value(rng.choice(patterns), role)
        leaves = {
            field: each
            for field, each in flat.items()
            if not any(other.startswith(f"{field}.") for other in reader.fields)
        }
        yield nested(leaves | {reader.time_field: WHEN})


@pytest.mark.parametrize("mappings", [KEYWORDS, {}], ids=["keywords", "text with a keyword"])
@pytest.mark.parametrize("preset", [each for each in shipped_presets() if not load_preset(each).parse])
def test_the_query_finds_much_of_the_noise_and_no_access(cluster, name, preset, mappings):
    reader = source(preset, exclude_users=["svc-*", "!svc-admin"], exclude_applications=["rsync"])
    made = list(near_misses(reader, Random(1), 2000))
    cluster.request("PUT", name, {"mappings": mappings | {"date_detection": False}})
    cluster.write(
        [({"index": {"_index": name, "_id": str(n)}}, each) for n, each in enumerate(made)], ignore=(), refresh=True
    )
    queries = NoiseQueries(reader, keyword_fields(cluster, name, reader.fields), made[:500]).by_reason()
    assert len(queries) >= 3
    query = {"bool": {"should": [each.exact() for each in queries.values()]}}
    found = [hit["_source"] for page in cluster.scan(name, {"query": query}) for hit in page]
    assert [record for record in found if not isinstance(reader.read(record, "", NOW), Noise)] == []
    assert len(found) > 0.3 * sum(isinstance(reader.read(record, "", NOW), Noise) for record in made)


@pytest.mark.parametrize(
    "mappings",
    [
        {"dynamic": False, "properties": {"user": {"properties": {"name": {"type": "keyword"}}}}},
        {
            "properties": {
                "user": {
                    "properties": {
                        "name": {"type": "keyword"},
                        "email": {"type": "keyword", "index": False, "doc_values": False},
                    }
                }
            }
        },
        {"properties": {"user": {"properties": {"name": {"type": "text"}}}}},
    ],
)
def test_a_field_that_is_not_indexed_exactly_hides_no_access(new_stack, mappings):
    person = access("person", datetime.now(UTC)) | {"user": {"name": "system", "email": "ada@example.com"}}
    noise = [access(str(n), datetime.now(UTC), "system") for n in range(9)]
    stack = new_stack().prepare(
        [person, *noise], mappings=mappings | {"properties": mappings["properties"] | {"@timestamp": {"type": "date"}}}
    )
    stack.backfill()
    assert stack.results()["person"]["user"] == "ada@example.com"


@pytest.fixture
def read(monkeypatch):
    """The ids of the records that are fetched to be scored."""
    pages, ids = pending.pages, Counter()

    def counting(*arguments):
        for hits in pages(*arguments):
            ids.update(hit["_id"] for hit in hits)
            yield hits

    monkeypatch.setattr(pending, "pages", counting)
    return ids


@pytest.mark.parametrize("read_only", ["", "read_only = true"])
def test_noise_is_read_once_at_most_and_counted_once_even_when_redis_is_lost(new_stack, read, read_only):
    start = datetime.fromisoformat(f"{days_ago(3)}T00:00:00Z")
    times = [start + timedelta(seconds=50 * n) for n in range(3000)]  # a day with many records, and one with fewer
    stack = new_stack(source=read_only).prepare(
        [access(f"person{n}", when) for n, when in enumerate(times[::10])]
        + [access(f"machine{n}", when, "FS01$") for n, when in enumerate(times)]
        + [access(f"system{n}", when, "CORP\\SYSTEM") for n, when in enumerate(times)]  # only reading tells
    )
    assert stack.backfill() == 3300
    assert (len(read), max(read.values()), any(key.startswith("machine") for key in read)) == (3300, 1, False)

    read.clear()
    stack.deployment.cache.clear()
    assert stack.reloaded().backfill() == 0
    live.refit(stack.deployment)
    live.score_late(stack.deployment, stack.index)
    assert not read
    (status,) = health(stack.deployment).sources
    counts = {"noise:machine_account": 3000, "noise:system_account": 3000}
    assert (status.pending, Counter(status.processed).total()) == (
        0,
        6300,
    ) and counts.items() < status.processed.items()

    # One record goes and another comes, so the day's count stays the same.
    stack.cluster.request("DELETE", f"{stack.index}/_doc/system5")
    stack.add([access("late", times[900])])
    live.score_late(stack.deployment, stack.index)
    assert "late" in read and len(read) < 30
    assert stack.backfill() == 0


@pytest.mark.parametrize("rescore", [False, True])
def test_an_access_whose_second_user_would_be_noise_is_scored(new_stack, read, rescore):
    when = f"{days_ago(1)}T12:00:00Z"
    machines = [access(f"machine{n}", when, "FS01$") for n in range(50)]
    stack = new_stack().prepare([access("person", when, ["ada", "FS01$"]), *machines])
    stack.backfill()
    if rescore:
        read.clear()
        stack.backfill(rescore=True)
    assert (list(read), stack.results()["person"]["user"]) == (["person"], "ada")
    assert health(stack.deployment).sources[0].processed == {"learning": 1, "noise:machine_account": 50}


def test_a_cluster_that_refuses_the_query_has_its_noise_read(new_stack, cluster):
    stack = new_stack().prepare(
        [access("person", datetime.now(UTC)), access("lock", datetime.now(UTC), name="~$plan.docx")]
    )
    cluster.request("PUT", f"{stack.index}/_settings", {"index.max_regex_length": 1})
    assert stack.backfill() == 2
    assert health(stack.deployment).sources[0].processed == {"learning": 1, "noise:lock_file": 1}
