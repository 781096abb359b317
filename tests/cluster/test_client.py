import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docportrait.cluster import client as client_module
from docportrait.cluster import pages
from docportrait.cluster.client import RefusedError, connect
from docportrait.cluster.raw import source_of
from docportrait.cluster.settings import ClusterSettings
from docportrait.errors import UnavailableError
from tests.support.relay import Relay

COUNT = 25


def numbered(index, count=COUNT):
    return [({"index": {"_index": index, "_id": str(n)}}, {"n": n}) for n in range(count)]


def numbers(pages):
    return [source_of(hit)["n"] for page in pages for hit in page]


@pytest.fixture(scope="module")
def prefix(new_name):
    yield from new_name()


@pytest.fixture(scope="module")
def index(cluster, prefix):
    cluster.request("PUT", prefix, {"settings": {"number_of_shards": 2}})
    cluster.write(numbered(prefix), refresh=True)
    return prefix


def test_the_engine_is_found_by_asking_and_its_own_client_is_used(client, relay, index):
    assert client.request("GET", f"{index}/_count")["count"] == COUNT
    assert client.engine == relay.engine
    assert relay.requests[-1].headers["user-agent"].startswith(f"{relay.engine}-py/")


@pytest.mark.parametrize("fault", ["busy", "timeout"])
def test_the_first_contact_survives_a_fault(relay, fault):
    relay.stall = 0
    relay.inject(fault, "^GET /$")
    assert connect(ClusterSettings(url=relay.url)).engine == "elasticsearch"
    assert relay.injected[fault] == 1


def test_a_scan_that_fits_one_page_is_one_request(client, relay, index):
    assert sorted(numbers(client.scan(index, {}, size=COUNT))) == list(range(COUNT))
    assert [request.path for request in relay.requests[1:]] == [f"/{index}/_search?allow_partial_search_results=false"]


@settings(max_examples=12)
@given(size=st.integers(1, COUNT + 2), least=st.integers(0, COUNT))
def test_a_scan_gives_each_hit_once_and_in_order(cluster, index, size, least):
    pages = list(cluster.scan(index, {"query": {"range": {"n": {"gte": least}}}, "sort": [{"n": "desc"}]}, size))
    assert numbers(pages) == list(reversed(range(least, COUNT)))
    assert all(0 < len(page) <= size for page in pages)


def test_an_abandoned_scan_frees_its_context(client, index):
    def contexts():
        return client.request("GET", f"{index}/_stats/search")["_all"]["total"]["search"]["scroll_current"]

    pages = client.scan(index, {}, size=5)
    next(pages)
    assert contexts() > 0
    pages.close()
    assert contexts() == 0


@pytest.mark.parametrize("fault", ["busy", "partial", "timeout"])
def test_a_search_is_repeated_until_it_is_whole(client, relay, index, fault):
    relay.stall = 0
    relay.inject(fault, "_search", times=2)
    assert len(client.search(index, {"size": 100})["hits"]["hits"]) == COUNT
    assert relay.injected[fault] == 2


@pytest.mark.parametrize("fault", ["expired", "partial", "timeout"])
def test_a_sorted_scan_that_loses_a_page_says_so(client, relay, index, fault):
    relay.stall = 0
    relay.inject(fault, "POST /_search/scroll")
    with pytest.raises(UnavailableError):
        list(client.scan(index, {"sort": ["n"]}, size=5))


@pytest.mark.parametrize(
    ("fault", "size"), [("expired", 5), ("partial", 5), ("timeout", 5), ("short", 5), ("short", 1)]
)
def test_a_scroll_that_keeps_ending_early_gives_way_to_plain_searches(client, relay, index, fault, size):
    relay.stall = 0
    relay.inject(fault, "POST /_search/scroll", times=float("inf"), every=2)
    assert sorted(numbers(client.scan(index, {}, size=size))) == list(range(COUNT))
    assert relay.injected[fault] == 1


@pytest.mark.parametrize("engine", ["elasticsearch", "opensearch"])
def test_several_nodes_share_the_requests_and_stand_in_for_each_other(cluster_url, index, engine):
    with Relay(cluster_url, engine) as one, Relay(cluster_url, engine) as other:
        with Relay(cluster_url, engine) as stopped:  # last, or one of the others could get its port
            pass
        client = connect(ClusterSettings(url=[stopped.url, one.url, other.url]))
        assert [client.search(index, {})["hits"]["total"]["value"] for _ in range(8)] == [COUNT] * 8
        assert client.engine == engine and min(len(one.requests), len(other.requests)) >= 3


@pytest.mark.parametrize("urls", [[], ["http://a", "https://b"], ["http://u:p@a", "http://b"], ["http://a", "b"]])
def test_a_bad_list_of_nodes_is_refused(urls):
    with pytest.raises(ValueError, match="url"):
        ClusterSettings(url=urls)


def test_pages_are_bounded_in_bytes(cluster, name, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 1 << 20)
    cluster.request("PUT", name, {"mappings": {"dynamic": False}})
    records = [{"n": n, "text": "x" * 50_000 * (n % 2)} for n in range(300)]
    cluster.write([({"index": {"_index": name, "_id": str(record["n"])}}, record) for record in records], refresh=True)
    found = list(pages.bounded_pages(cluster, name, {"query": {"match_all": {}}}))
    assert sorted(numbers(found)) == list(range(300))
    assert max(sum(len(source_of(hit)["text"]) for hit in page) for page in found) <= 1 << 20


@pytest.mark.parametrize(("without", "at_once"), [([], 4), ([{"term": {"n": -1}}], 15)])
def test_a_page_is_gathered_from_short_requests_unless_the_query_is_costly(
    client, relay, index, monkeypatch, without, at_once
):
    monkeypatch.setattr(pages, "_HITS_FOR_A_SHARD", 2)
    found = list(pages.bounded_pages(client, index, {"query": {"match_all": {}}}, 15, without))
    assert sorted(numbers(found)) == list(range(COUNT))
    assert [len(page) for page in found] == [15, COUNT - 15]
    scrolled = [request for request in relay.requests if (request.method, request.path) == ("POST", "/_search/scroll")]
    assert len(scrolled) == math.ceil(COUNT / at_once) - 1


def test_a_scan_waits_for_a_busy_cluster(client, relay, index):
    relay.inject("busy", "POST /_search/scroll", times=2, every=2)
    assert sorted(numbers(client.scan(index, {}, size=5))) == list(range(COUNT))


def test_get_many_finds_a_field_however_its_keys_are_dotted(cluster, name):
    spellings = [{"a": {"b": {"c": 1}}}, {"a.b": {"c": 1}}, {"a": {"b.c": 1}}, {"a.b.c": 1}]
    actions = [({"index": {"_index": name, "_id": str(n)}}, each | {"ab": 2}) for n, each in enumerate(spellings)]
    cluster.write(actions)
    assert [hit["_source"] for hit in cluster.get_many(name, list("0123"), ["a.b.c"])] == spellings


def test_get_many_keeps_the_order_and_marks_the_missing(client, index):
    assert [found and found["_source"] for found in client.get_many(index, ["3", "x", "1"])] == [
        {"n": 3},
        None,
        {"n": 1},
    ]
    assert "_source" not in client.get_many(index, ["3"], source=False)[0]
    with pytest.raises(RefusedError, match="no such index"):
        client.get_many(f"{index}-absent", ["3"])


def test_bulk_resends_only_the_rejected_items_and_reports_the_refused(client, relay, name):
    actions = numbered(name, 8)
    client.write(actions[:1])
    actions[4] = (actions[4][0], {"n": "not a number"})
    actions.append(({"delete": {"_index": name, "_id": "absent"}}, None))
    relay.inject("busy_items", times=2)
    failures = client.bulk(actions[1:], refresh=True)
    assert {position: failure.status for position, failure in failures.items()} == {3: 400}
    written = client.get_many(name, [str(n) for n in range(8)])
    assert [found and found["_version"] for found in written] == [1, 1, 1, 1, None, 1, 1, 1]
    with pytest.raises(RefusedError, match="failed to parse"):
        client.write(actions[4:5])


def test_bulk_is_split_by_bytes(client, relay, name, monkeypatch):
    monkeypatch.setattr(client_module, "BULK_BYTES", 300)
    actions = numbered(name)
    actions[20] = ({"update": {"_index": name, "_id": "absent"}}, {"doc": {}})
    assert list(client.bulk(actions, refresh=True)) == [20]
    assert client.request("GET", f"{name}/_count")["count"] == COUNT - 1
    assert max(len(request.body) for request in relay.requests) <= 300


@pytest.mark.parametrize("ordered", [True, False])
def test_bulk_is_split_by_count_and_reports_each_refusal_at_its_position(client, relay, name, monkeypatch, ordered):
    monkeypatch.setattr(client_module, "BULK_ACTIONS", 4)
    actions = numbered(name)
    for n in (0, 11, COUNT - 1):
        actions[n] = ({"update": {"_index": name, "_id": "absent"}}, {"doc": {}})
    client.request("PUT", name)
    relay.inject("busy_items", times=2)
    assert sorted(client.bulk(iter(actions), ordered=ordered)) == [0, 11, COUNT - 1]
    assert max(request.body.count(b"\n") for request in relay.requests) == 8
    written = client.get_many(name, [str(n) for n in range(COUNT)])
    assert [found["_version"] for found in written if found] == [1] * (COUNT - 3)


def test_creating_or_deleting_twice_is_refused_unless_the_first_answer_was_lost(client, relay, name):
    relay.stall = 0
    for method, refusal in (("PUT", "already exists"), ("DELETE", "no such index")):
        relay.inject("timeout", f"^{method} /{name}$")
        client.request(method, name)
        with pytest.raises(RefusedError, match=refusal):
            client.request(method, name)
    assert relay.injected["timeout"] == 2


@pytest.mark.parametrize("fault", ["busy", "busy_items", "timeout"])
def test_a_cluster_that_stays_busy_is_reported_as_unavailable(relay, index, fault):
    relay.inject(fault, "_bulk", times=math.inf)
    client = connect(ClusterSettings(url=relay.url, retry_seconds=0.1, timeout=0.5))
    with pytest.raises(UnavailableError, match=relay.url):
        client.write(numbered(index, 1))


def test_a_broken_surrogate_does_not_block_its_page(client, name):
    client.request("PUT", name, {"mappings": {"dynamic": False}})
    client.request("PUT", f"{name}/_doc/1", rb'{"name": "plan\ud83d.docx"}', refresh=True)
    assert client.search(name, {})["hits"]["hits"][0]["_source"] == {"name": "plan?.docx"}


def test_an_index_name_stays_a_name(client):
    with pytest.raises(RefusedError, match=r"no such index \[a/_doc\?x#\]"):
        client.search("a/_doc?x#", {})
