import pytest
import redis
from typer.testing import CliRunner

from docportrait.cli.main import build
from docportrait.cluster.client import connect
from docportrait.cluster.install import create_indices
from docportrait.cluster.mappings import own_names
from docportrait.cluster.settings import ClusterSettings
from docportrait.cluster.sources import closed_indices, open_indices
from docportrait.cluster.templates import add_to_templates, remove_from_templates
from docportrait.errors import InputError

THEIRS = {"mappings": {"properties": {"theirs": {"type": "ip"}}}}


@pytest.fixture
def run(tmp_path, relay, redis_url, name):
    """Runs a command through the Elasticsearch client, with one source that is writable and one that is not."""
    config = tmp_path / "docportrait.toml"
    config.write_text(
        f'name = "{name}"\n[cluster]\nurl = "{relay.url}"\n[redis]\nurl = "{redis_url}"\n'
        f'[[sources]]\nindex = "{name}.logs-*"\npreset = "ecs"\n'
        f'[[sources]]\nindex = "{name}.sealed"\npreset = "ecs"\nread_only = true\n'
    )
    return lambda *words: CliRunner().invoke(build(), [*words, "--config", str(config)], catch_exceptions=False)


def fields(cluster, index):
    """The top-level fields of the newest index behind the name."""
    _, newest = max(cluster.request("GET", f"{index}/_mapping").items())
    return set(newest["mappings"].get("properties", {})) - {"@timestamp"}


def everything(cluster, name):
    templates = {
        (kind, entry["name"]): entry
        for kind in ("index", "component")
        for entry in cluster.request("GET", f"_{kind}_template")[f"{kind}_templates"]
        if entry["name"].startswith(name)
    }
    legacy = [title for title in cluster.request("GET", "_template") if title.startswith(name)]
    return templates, legacy, sorted(cluster.request("GET", f"{name}*/_settings"))


def test_install_is_repeatable_and_uninstall_removes_only_what_is_ours(cluster, redis_url, name, run):
    logs, sealed, keys = f"{name}.logs-1", f"{name}.sealed", redis.Redis.from_url(redis_url)
    for index in (logs, sealed, f"{name}-alerts-archive"):
        cluster.request("PUT", index)
    before = everything(cluster, name)

    assert f"would create index {name}-alerts" in run("install", "--dry-run").output
    assert (everything(cluster, name), fields(cluster, logs)) == (before, set())

    assert f"add the fields to {logs}" in run("install").output
    installed = everything(cluster, name)
    assert set(installed[2]) == {*before[2], *own_names(name)}
    assert "create index" not in run("install").output
    assert f"would delete index {name}-alerts" in run("uninstall", "--dry-run").output
    assert everything(cluster, name) == installed
    assert (fields(cluster, logs), fields(cluster, sealed)) == ({"docportrait"}, set())
    cluster.request("PUT", f"{name}.logs-2")
    assert fields(cluster, f"{name}.logs-2") == {"docportrait"}
    cluster.request("DELETE", f"{name}.logs-2")

    cluster.request("PUT", f"{logs}/_doc/1", {"n": 1, "docportrait": {"status": "scored"}}, refresh=True)
    keys.mset({f"{name}:cached": 1, f"{name}-other:cached": 1})
    assert run("uninstall").exit_code == 0
    assert everything(cluster, name) == before
    assert cluster.request("GET", f"{logs}/_source/1") == {"n": 1}
    assert keys.keys(f"{name}*") == [f"{name}-other:cached".encode()]
    assert run("uninstall").exit_code == 0


def test_a_source_that_does_not_exist_stops_the_install_before_any_change(cluster, name, run):
    cluster.request("PUT", f"{name}.logs-1")
    with pytest.raises(InputError, match=f"matches the source '{name}.sealed'"):
        run("install")
    assert everything(cluster, name) == ({}, [], [f"{name}.logs-1"])


def test_an_index_of_the_same_name_is_neither_used_nor_deleted(cluster, cluster_url, name, run):
    cluster.request("PUT", f"{name}-users")
    with pytest.raises(InputError, match=f"taken by {name}-users"):
        create_indices(cluster, name)
    guarded = connect(ClusterSettings(url=cluster_url), name)
    for index in (f"{name}-users", f"{name}-alerts"):
        with pytest.raises(InputError, match="docportrait install"):
            guarded.write([({"index": {"_index": index, "_id": "1"}}, {})])
        with pytest.raises(InputError, match="docportrait install"):
            guarded.request("PUT", f"/{index}/_doc/1", {})
    run("uninstall")
    assert everything(cluster, name)[2] == [f"{name}-users"]


@pytest.mark.parametrize("custom", [True, False])
def test_a_data_stream_gains_the_fields_and_keeps_its_template(cluster, name, custom):
    part, stream = f"{name}@custom" if custom else f"{name}-base", f"{name}-logs"
    cluster.request("PUT", f"_component_template/{part}", {"template": THEIRS, "_meta": {"owner": "soc"}})
    template = {"index_patterns": [f"{stream}*"], "data_stream": {}, "composed_of": [part], "priority": 200}
    cluster.request("PUT", f"_index_template/{name}-wins", template | {"_meta": {"managed": custom}})
    cluster.request("PUT", f"_index_template/{name}-loses", {"index_patterns": [f"{name}-l*"], "priority": 1})
    cluster.request("PUT", f"_data_stream/{stream}")
    before = everything(cluster, name)[0]

    assert add_to_templates(cluster, name, [stream])
    assert add_to_templates(cluster, name, [stream]) == []
    changed = {key[1] for key, entry in everything(cluster, name)[0].items() if before.get(key) != entry}
    assert changed == ({part} if custom else {f"{name}-wins", f"{name}-record"})
    add_to_templates(cluster, f"{name}-second", [stream])
    remove_from_templates(cluster, name)
    cluster.request("POST", f"{stream}/_rollover")
    assert fields(cluster, stream) == {"theirs", "docportrait"}

    remove_from_templates(cluster, f"{name}-second")
    assert everything(cluster, name)[0] == before


def test_an_alias_that_rolls_over_keeps_its_legacy_template(cluster, name):
    cluster.request("PUT", f"_template/{name}-theirs", {"index_patterns": [f"{name}-logs-*"]} | THEIRS)
    cluster.request("PUT", f"{name}-logs-000001", {"aliases": {name: {"is_write_index": True}}})
    add_to_templates(cluster, name, [name])
    cluster.request("POST", f"{name}/_rollover")
    assert fields(cluster, name) == {"theirs", "docportrait"}
    remove_from_templates(cluster, name)
    assert everything(cluster, name)[1] == [f"{name}-theirs"]


@pytest.mark.parametrize("theirs", [{"_meta": {"managed": True}}, {"template": {"mappings": {"dynamic": "strict"}}}])
def test_managed_and_strict_templates_are_left_alone(cluster, name, theirs):
    cluster.request("PUT", f"_index_template/{name}", {"index_patterns": [f"{name}-*"]} | theirs)
    assert add_to_templates(cluster, name, [f"{name}-*"]) == []


def test_no_right_to_templates_is_reported_and_is_no_error(client, relay, name):
    relay.inject("forbidden", "_index_template")
    assert add_to_templates(client, name, [f"{name}-*"])[0].startswith("could not read the templates")


def test_a_closed_index_is_seen_behind_a_pattern_an_alias_and_a_data_stream(cluster, name):
    cluster.request("PUT", f"_index_template/{name}", {"index_patterns": [f"{name}.stream"], "data_stream": {}})
    cluster.request("PUT", f"_data_stream/{name}.stream")
    backing = cluster.request("POST", f"{name}.stream/_rollover")["old_index"]
    for index in (f"{name}.logs-1", f"{name}.logs-2"):
        cluster.request("PUT", index, {"aliases": {f"{name}.alias": {}}})
    cluster.request("POST", f"{backing},{name}.logs-1/_close")
    for pattern, closed in (
        ("logs-*", f"{name}.logs-1"),
        ("alias", f"{name}.logs-1"),
        ("stream", backing),
        ("str*", backing),
    ):
        assert closed_indices(cluster, f"{name}.{pattern}") == [closed]
        assert len(open_indices(cluster, f"{name}.{pattern}")) == 1


def test_install_and_uninstall_go_on_when_an_answer_is_lost_and_the_request_is_sent_again(cluster, relay, name, run):
    for index in (f"{name}.logs-1", f"{name}.sealed"):
        cluster.request("PUT", index)
    template = {"index_patterns": [f"{name}.logs-*"], "template": THEIRS}
    cluster.request("PUT", f"_index_template/{name}", template)
    before, relay.stall = everything(cluster, name), 0
    relay.inject("timeout", f"^PUT /{name}-alerts$")
    assert run("install").exit_code == 0
    assert set(everything(cluster, name)[2]) == {*before[2], *own_names(name)}
    for deleted in (f"{name}-alerts", f"{name}-audit", "_component_template"):
        relay.inject("timeout", f"^DELETE /{deleted}")
    assert run("uninstall").exit_code == 0
    assert relay.injected["timeout"] == 4
    assert everything(cluster, name)[2] == before[2]
