"""`docportrait check` against a real cluster and Redis."""

import re
import socket
import time
from urllib.parse import urlsplit

import orjson
import pytest
import redis
from typer.testing import CliRunner

from docportrait.cli.main import build
from docportrait.cluster.install import add_fields, create_indices
from tests.support.records import put

JOIN = '[sources.content]\nindex = "NAME.documents"\nkey = "file.hash.sha256"\n'
DATED = {"@timestamp": {"type": "date"}}


def records(count=20, **changes):
    now = int(time.time() * 1000)
    base = {"@timestamp": now, "event.action": "read", "user.name": "ana", "file.name": "a.txt"}
    return [base | {"file.hash.sha256": f"h{n}"} | changes for n in range(count)]


@pytest.fixture
def check(tmp_path, name, cluster_url, redis_url):
    """Runs the command on these source tables, and returns its exit code and its findings as lines, by level."""

    def run(tables, cluster=cluster_url, redis=redis_url, as_text=False):
        head = f'name = "NAME"\n[cluster]\nurl = "{cluster}"\n[redis]\nurl = "{redis}"\n'
        (tmp_path / "config.toml").write_text((head + tables).replace("NAME", name))
        arguments = ["check", "--config", str(tmp_path / "config.toml"), *["--json"] * (not as_text)]
        result = CliRunner().invoke(build(), arguments, catch_exceptions=False)
        if as_text:
            return result.exit_code, result.stdout
        found = {"ok": [], "warning": [], "problem": []}
        for each in map(orjson.loads, result.stdout.splitlines()):
            found[each["level"]].append("{subject}: {text} {fix}".format(**each).replace(name, "NAME"))
        return result.exit_code, found

    return run


def table(suffix, more=""):
    return f'[[sources]]\nindex = "NAME.{suffix}"\n{more}\n'


def assert_lines(lines, *expected):
    assert len(lines) == len(expected), lines
    for line, part in zip(lines, expected, strict=True):
        assert part in line


def test_a_sound_deployment_passes_and_is_left_as_it_was(check, cluster, name, redis_url, relay):
    put(cluster, f"{name}.logs", records() + records(5, **{"user.name": "FS01$"}), DATED)
    put(cluster, f"{name}.documents", {f"h{n}": {"content": "words"} for n in range(19)})
    create_indices(cluster, name)
    add_fields(cluster, f"{name}.logs")

    def state():
        stats = cluster.request("GET", f"{name}*/_stats/docs", level="shards")["indices"]
        last = {
            index: [s[0]["seq_no"]["max_seq_no"] for s in about["shards"].values()] for index, about in stats.items()
        }
        return last, cluster.request("GET", f"{name}*/_mapping"), redis.Redis.from_url(redis_url).keys(f"{name}*")

    before = state()
    code, found = check(table("logs", JOIN))
    assert (code, found["problem"], found["warning"]) == (0, [], [])
    said = "\n".join(found["ok"])
    assert "5 of 25 sampled records are noise: machine_account 5" in said
    assert "100.0% have a user, 100.0% an action" in said
    assert "95.0% of the sampled accesses have joined text" in said
    assert check(table("logs", JOIN), cluster=relay.url)[1]["ok"][2:] == found["ok"][2:]
    assert state() == before

    cluster.request("PUT", f"{name}-alerts,{name}.logs/_settings", {"index.blocks.write": True})
    code, found = check(table("logs", JOIN))
    assert code == 1
    assert_lines(found["problem"], "Cannot write to NAME-alerts")
    assert_lines(found["warning"], "Scores of NAME.logs go to NAME-scores: it is blocked")


def test_ignored_actions_are_named_with_their_counts(check, cluster, name):
    kinds = {"PREVIEW": 4, "TASK_CREATE": 2, "LOCK": 3}
    logs = [r for kind, n in kinds.items() for r in records(n, **{"event.action": kind, "user.email": "a@example.com"})]
    put(cluster, f"{name}.logs", logs, DATED)
    assert "Ignored actions: LOCK 3, TASK_CREATE 2." in "".join(check(table("logs", 'preset = "box"'))[1]["ok"])


def test_a_watched_path_is_counted_or_its_spelling_is_shown(check, cluster, name):
    put(cluster, f"{name}.logs", records(3, **{"file.path": "/hr/pay/a.txt"}) + records(2), DATED)
    watched = '[[watched]]\nname = "pay"\npaths = "/hr/pay"\n[[watched]]\nname = "typo"\npaths = "/hr/pya"\n'
    _, found = check(table("logs") + watched)
    assert "watched pay: 3 of 5 sampled accesses are to its members. " in found["ok"]
    assert re.search("watched typo: No sampled access .* Paths: '/hr/pay/a.txt'", found["warning"][-1])


def test_a_directory_that_cannot_be_read_is_a_problem(check, cluster, name):
    put(cluster, f"{name}.logs", records(), DATED)
    code, found = check(table("logs") + '[directory]\nfile = "staff.csv"\n')
    assert code == 1
    assert_lines(found["problem"], "staff.csv: No such file or directory. Check directory.file.")


def test_every_source_has_its_problems_reported_in_one_run(check, cluster, name):
    put(cluster, f"{name}.empty", [])
    put(cluster, f"{name}.good", records(), DATED)
    put(cluster, f"{name}.bare", [{"@timestamp": "2026-01-01", "who": "ana"}], {"@timestamp": {"type": "keyword"}})
    put(cluster, f"{name}.seconds", records(**{"@timestamp": int(time.time())}), DATED)
    put(cluster, f"{name}.undated", records(**{"@timestamp": None}))
    put(cluster, f"{name}-alerts", [])
    tables = [table(suffix) for suffix in ("absent", "absent-*", "empty", "bare", "seconds", "undated")]
    tables += [
        table("good", 'name = "a"\nfilter = "user.name:("'),
        table("good", 'name = "b"\nfilter = "user.name:nobody"'),
        table("good", 'name = "c"\npreset = "box"'),
        '[detection]\nsignals = ["unknown"]\n',
    ]
    code, found = check("".join(tables))
    assert code == 1
    assert_lines(
        found["problem"],
        "No signal 'unknown' is installed",
        "Choose another `name`",
        "source NAME.absent: ",
        "source NAME.absent-*: ",
        "holds no records",
        "@timestamp is mapped as keyword",
        "100.0% are no_user. Set overrides.fields.user",
        "100.0% are no_document",
        "epoch_second",
        "20 of 20 records have no searchable @timestamp",
        "100.0% are no_time",
        "source a: The cluster refused",
        "source b: Its filter and its preset's `select` leave no record",
        "source c: 20 of 20 sampled records are noise: other_action 20. Choose the right `preset`",
    )


def test_a_failing_join_is_traced_to_its_step(check, cluster, name):
    put(cluster, f"{name}.logs", records(**{"file.path": "/legal/a.txt"}), DATED)
    put(cluster, f"{name}.documents", {"h0": {"content": "words", "path": "/mnt/a.txt", "number": 1}})
    joins = {
        JOIN.replace("documents", "none"): "'NAME.none' does not exist",
        JOIN + 'match = "checksum"': "checksum is not mapped in NAME.documents. Set sources.content.match",
        JOIN + 'match = "number"': "number is mapped as long",
        JOIN + 'text = "body"': "The documents have no body",
        JOIN.replace("sha256", "md5"): "Most others lack file.hash.md5",
        JOIN.replace("hash.sha256", "path") + 'match = "path"': "such as '/legal/a.txt', and path has such as '/mnt/a",
        JOIN + '[[watched]]\nname = "deals"\nsource = "6"\nquery = "merger"': "5.0% of the sampled accesses",
    }
    code, found = check("".join(table("logs", f'name = "{n}"\n{join}') for n, join in enumerate(joins)))
    assert code == 1
    assert_lines(found["problem"], *joins.values(), "watched deals: Its query finds no document")


def test_warnings_alone_pass_and_records_cannot_drive_the_terminal(check, cluster, name):
    old = {"@timestamp": "2020-05-01T10:00:00Z", "process.name": "evil\x1b]0;x\x07.exe"}
    put(cluster, f"{name}.logs", records(**old) + records(**old, **{"user.email": "ana@example.com"}), DATED)
    code, text = check(table("logs", 'extra = ["labels.levle"]'), as_text=True)
    assert code == 0
    for part in ("docportrait install", "newest from 2020-05-01", "labels.levle", "name and path", "ana / ana@example"):
        assert part in text
    assert "evil\\x1b]0;x\\x07.exe 100%" in text
    assert text.endswith("Problems: 0. Warnings: 6.\n")


def test_an_extra_field_that_never_repeats_is_warned_of(check, cluster, name):
    put(cluster, f"{name}.logs", records(60), DATED)
    _, found = check(table("logs", 'extra = ["file.hash.sha256", "file.name"]'))
    assert any("a value of their own for file.hash.sha256." in line for line in found["warning"])


def test_a_redis_account_without_rights_is_a_problem(check, name, redis_url):
    admin = redis.Redis.from_url(redis_url)
    admin.execute_command("ACL", "SETUSER", name, "on", ">secret", "~*", "+@read", "+@connection")
    try:
        address = urlsplit(redis_url)
        _, found = check(table("logs"), redis=address._replace(netloc=f"{name}:secret@{address.netloc}").geturl())
    finally:
        admin.execute_command("ACL", "DELUSER", name)
    assert re.match("redis: It refuses SET: .*EVAL: .*writable primary", found["problem"][0])


def test_both_servers_being_down_is_two_problems_and_shows_no_secret(check):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"me:hunter2@127.0.0.1:{unused.getsockname()[1]}"
        code, found = check(table("logs"), cluster=f"http://{address}", redis=f"redis://{address}/0")
    assert code == 1
    assert_lines(found["problem"], "Cannot use Redis", "No answer from the cluster")
    assert "hunter2" not in str(found)


def test_a_missing_right_does_not_hide_the_other_findings(check, cluster, name, relay):
    put(cluster, f"{name}.secret", records(), DATED)
    put(cluster, f"{name}.logs", records(), DATED)
    relay.inject("forbidden", match=r"\.secret|_bulk", times=100)
    code, found = check(table("secret") + table("logs"), cluster=relay.url)
    assert code == 1
    assert_lines(found["problem"], "source NAME.secret: The cluster refused")
    assert any("NAME.logs go to NAME-scores: the account may not update it" in line for line in found["warning"])
    assert any("100.0% have a user" in line for line in found["ok"])


def test_in_place_scores_are_promised_only_if_a_real_record_takes_an_update(check, cluster, name):
    put(cluster, f"{name}.logs", records(note="text"), DATED, mappings={"dynamic": False, "properties": DATED})
    cluster.request("PUT", f"{name}.logs/_mapping", {"properties": {"note": {"type": "long"}}})
    add_fields(cluster, f"{name}.logs")
    _, found = check(table("logs"))
    assert "refuses to update a sampled record" in "".join(found["warning"])
    assert "can be written" not in "".join(found["ok"])


def test_a_source_that_logs_no_reads_is_warned_of(check, cluster, name):
    put(cluster, f"{name}.logs", records(**{"event.action": "modification"}), DATED)
    assert "event_on_access" in "".join(check(table("logs", 'preset = "elastic_defend"'))[1]["warning"])


@pytest.mark.parametrize(("identity", "problems"), [("", 1), ('[identity]\ndomains = ["CORP"]\n', 0)])
def test_one_name_in_two_windows_domains_needs_the_own_domains_listed(check, cluster, name, identity, problems):
    accounts = ("CORP\\ana", "PARTNER\\ana", "CORP\\ben", "ben")
    put(cluster, f"{name}.logs", [one for each in accounts for one in records(3, **{"user.name": each})], DATED)
    _, found = check(identity + table("logs"))
    assert_lines(found["problem"], *["may be several: corp\\ana / partner\\ana. List your own"] * problems)
