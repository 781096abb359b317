import gzip
import json
from collections import Counter
from datetime import date
from itertools import chain
from operator import attrgetter

import numpy as np
import pytest
from typer.testing import CliRunner

from docportrait.cli.main import build
from docportrait.detection.days import DayRisk
from docportrait.detection.settings import DetectionSettings
from docportrait.errors import InputError
from docportrait.evaluation import evaluate as job
from docportrait.evaluation.budgets import Budget
from docportrait.evaluation.memory import Memory, MemoryModelStore
from docportrait.evaluation.swaps import plant
from docportrait.sandbox.company import Company

COMPANY = Company(date(2026, 3, 6), people=40, days=33)


def evaluate(*words):
    result = CliRunner().invoke(build(), ["evaluate", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    records = [*COMPANY.records(), {"@timestamp": "2026-03-01T10:00:00Z", "file": {"name": "nobody's.txt"}}]
    (folder / "accesses.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    (folder / "documents").write_text("\n".join(map(json.dumps, COMPANY.documents())))
    return "--accesses", folder / "accesses.gz", "--documents", folder / "documents"


@pytest.fixture(scope="module")
def figures(export):
    return json.loads(evaluate(*export, "--json").stdout)


def test_a_swap_changes_only_what_was_opened():
    days = [COMPANY.accesses_of(index) for index in range(33)]
    accesses = [access for day, _ in days for access in day]
    swaps, opened = plant(accesses, 3, seed=1), {(a.user, a.document) for a in accesses}
    assert swaps.incidents
    for day, users in swaps.incidents.items():
        real = [a for a in accesses if a.day == day and a.user in users]
        changed = [access for own in users.values() for access, _ in own]
        for kept in (attrgetter("user", "time", "host"), attrgetter("document", "path")):
            assert Counter(map(kept, changed)) == Counter(map(kept, real))
        assert Counter(a.user for a in changed if (a.user, a.document) not in opened) == dict.fromkeys(users, 3)
        assert all(access.document == accesses[n].document for own in users.values() for access, n in own)
        assert {(day, user) for user in users} <= swaps.judged


def test_the_false_alerts_are_the_same_whatever_is_planted(export, figures):
    def unplanted(found):
        return found["clean_days"], [(outcome["false"], outcome["per_day"]) for outcome in found["outcomes"]]

    assert figures["outcomes"][-1]["false"] > 0
    for words in (["--seed", 2], ["--seed", 3, "--incident-size", 1]):
        other = json.loads(evaluate(*export, *words, "--json").stdout)
        assert unplanted(other) == unplanted(figures)
    assert other["incidents"] != figures["incidents"]


def test_the_context_score_which_it_leaves_out_changes_no_day_risk():
    def risks(context):
        settings, store = DetectionSettings(context=context), MemoryModelStore()
        memory = Memory(settings, store, accesses, store.add(settings, accesses, texts))
        list(memory.replay())
        return {key: (example.risk.alerted, round(example.risk.risk, 2)) for key, example in memory.days.items()}

    accesses, texts = (
        list(chain(*days)) for days in zip(*map(COMPANY.accesses_of, range(len(COMPANY.dates))), strict=True)
    )
    with_context = risks(True)
    assert any(alerted for alerted, _ in with_context.values())
    assert risks(False) == with_context


def test_another_budgets_thresholds_follow_the_days():
    def risk(day, user, evidence):
        return DayRisk(f"user{user}", day, 0, False, False, 1, 0, evidence={"strange_documents": evidence})

    rng = np.random.default_rng(0)
    for share in (0.01, 0.03):
        budget, alerted = Budget(DetectionSettings(false_alerts_per_day=0.1), share), []
        for day in range(60):
            risks = [risk(day, user, 3 + rng.exponential(5)) for user in range(300)]
            alerted.append(np.mean(list(map(budget.alerts, risks))))
            budget.learn(day, risks)
        assert np.mean(alerted[20:]) == pytest.approx(share, rel=0.35)


def test_a_wider_budget_catches_no_less_and_costs_no_less(figures):
    configured, *budgets = figures["outcomes"]
    assert figures["accesses"] == figures["with_text"] == len(list(COMPANY.records()))
    assert configured["caught"] > figures["incidents"] / 2
    assert configured | {"share": 0.01} in budgets
    for key in ("caught", "false", "per_day"):
        assert [budget[key] for budget in budgets] == sorted(budget[key] for budget in budgets)


def test_it_prints_a_table_and_says_what_it_left_out(export):
    result = evaluate(*export[:2])
    assert "0% had text" in result.stdout
    assert [line.split()[0] for line in result.stdout.splitlines()[6:11]] == [
        "configured",
        "0.1%",
        "0.3%",
        "1.0%",
        "3.0%",
    ]
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "no_user" in result.stderr


def test_the_cluster_gives_the_same_figures_and_is_not_written_to(
    figures, cluster, cluster_url, redis_url, name, tmp_path
):
    rows = [(f"{name}.accesses", record["event"]["id"], record) for record in COMPANY.records()]
    rows += [
        (f"{name}.documents", document["id"], {"content": document["content"]}) for document in COMPANY.documents()
    ]
    cluster.write([({"index": {"_index": index, "_id": id}}, body) for index, id, body in rows], refresh=True)
    (tmp_path / "config.toml").write_text(f"""
        name = "{name}"
        cluster.url = "{cluster_url}"
        redis.url = "{redis_url}"
        [[sources]]
        name = "accesses"
        index = "{name}.accesses"
        content = {{ index = "{name}.documents", key = "file.hash.sha256" }}
    """)
    result = evaluate("--config", tmp_path / "config.toml", "--from", "2026-01-01", "--json")
    assert json.loads(result.stdout) == figures
    stats = cluster.request("GET", f"{name}*/_stats/indexing")
    assert (len(stats["indices"]), stats["_all"]["primaries"]["indexing"]["index_total"]) == (2, len(rows))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--incident-size", "500"], "lower --incident-size"),
        (["--from", "2026-04-01"], "holds no access"),
        (["--from", "2026-03-01", "--to", "2026-02-01"], "--from is not before --to"),
        (["--from", "spring"], "is not a time"),
    ],
)
def test_a_mistake_is_named_with_its_fix(export, words, message):
    with pytest.raises(InputError, match=message):
        evaluate(*export, *words)


def test_too_long_a_history_is_refused(export, monkeypatch):
    monkeypatch.setattr(job, "MOST_ACCESSES", 100)
    with pytest.raises(InputError, match="at most 100 accesses"):
        evaluate(*export)
