from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docportrait.cluster.mappings import own_indices
from docportrait.detection.terms import history, topic_terms
from docportrait.pipeline.alerting import words
from docportrait.pipeline.alerting.alerts import list_alerts
from docportrait.pipeline.alerting.labels import label_portraits, topic_words
from docportrait.pipeline.alerting.words import Wanted, cover, find_words
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.readings import read_texts
from docportrait.text.analysis import load_analyser


@pytest.fixture
def reread(monkeypatch):
    """The keys of the documents whose text was fetched."""
    keys = []
    monkeypatch.setattr(words, "read_texts", lambda deployment, some: keys.extend(some) or read_texts(deployment, some))
    return keys


@pytest.fixture
def new_process(scored_company, new_name):
    """Makes deployments of the company that share an empty index of words, and nothing in memory."""

    def make():
        made = Deployment(scored_company.config)
        made.index = lambda suffix: f"{name}-words" if suffix == "words" else scored_company.index(suffix)
        return made

    for name in new_name():
        scored_company.cluster.request("PUT", f"{name}-words", own_indices(name)[f"{name}-words"])
        yield make


@given(st.lists(st.sets(st.integers(0, 12))))
def test_the_cover_is_whole_and_always_takes_the_best_document(sets):
    holders = {str(n): held for n, held in enumerate(sets)}
    left = set().union(*sets)
    for key in cover(holders):
        assert 0 < len(holders[key] & left) == max(len(held & left) for held in sets)
        left -= holders[key]
    assert not left


def test_words_are_read_from_few_documents_and_only_once(scored_company, new_process, reread):
    model = scored_company.models.newest()
    user = min(model.users)
    keys = history(scored_company.model_store, model, user)
    hashes = sorted({term for topic in topic_terms(scored_company.model_store, model, user) for term in topic})
    found = find_words(new_process(), [Wanted(hashes, lambda: keys)]).of(hashes)
    analyser = load_analyser(scored_company.config.detection.languages, None)
    assert [terms.ids.tolist() for terms in analyser.terms(found)] == [[term] for term in hashes]
    assert 0 < len(reread) < len(keys) / 2
    assert find_words(new_process(), [Wanted(hashes, pytest.fail)]).of(hashes) == found


def test_words_are_shown_also_where_they_cannot_be_stored(scored_company, new_process):
    deployment, model = new_process(), scored_company.models.newest()
    deployment.cluster.request("PUT", f"{deployment.index('words')}/_settings", {"blocks.write": True})
    (topics,) = topic_words(deployment, [(model, min(model.users))])
    assert topics and all(topics)


def test_a_word_whose_document_is_gone_is_left_out_and_not_sought_again(scored_company, new_process, monkeypatch):
    deployment, model, asked = new_process(), scored_company.models.newest(), []
    keys = history(deployment.model_store, model, max(model.users))[:1]
    hashes = deployment.model_store.documents(keys)[0].terms.ids.tolist()
    monkeypatch.setattr(words, "read_texts", lambda _, some: asked.extend(some) or [None] * len(some))
    for _ in range(2):
        assert find_words(deployment, [Wanted(hashes, lambda: keys)]).of(hashes) == []
    assert asked == keys


def test_each_portrait_version_is_labelled_once(scored_company):
    cluster, index, model = scored_company.cluster, scored_company.index("portraits"), scored_company.models.newest()
    key, user, seen = scored_company.models.keys()[model.day], min(model.users), []
    for _ in range(2):
        label_portraits(scored_company, [(key, user), (key, "nobody")])
        cluster.refresh(index)
        body = {"query": {"term": {"user.name": user}}, "sort": [{"@timestamp": "desc"}, "docportrait.topics.number"]}
        seen.append([hit["_source"] for hits in cluster.scan(index, body) for hit in hits])
    assert seen[0] == seen[1]
    newest = [t["docportrait"]["topics"] for t in seen[0] if t["@timestamp"] == seen[0][0]["@timestamp"]]
    assert [topic["number"] for topic in newest] == list(
        range(len(topic_terms(scored_company.model_store, model, user)))
    )
    assert all(topic["label"] for topic in newest)


def test_alerts_show_real_words_that_three_documents_share(scored_company):
    content = scored_company.config.sources[0].content
    pages = scored_company.cluster.scan(content.index, {})
    texts = {hit["_source"]["content"] for hits in pages for hit in hits}
    analyser = load_analyser(scored_company.config.detection.languages, None)
    spread = Counter(term for terms in analyser.terms(list(texts)) for term in terms.ids.tolist())
    shown = [alert["docportrait"]["words"] for alert in list_alerts(scored_company, ())]
    usual = {word for own in shown for label in own["usual"] for word in label.split(", ")}
    unusual = {word for own in shown for word in own["unusual"]}
    assert usual and unusual
    everything = " ".join(texts).lower()
    for word in usual | unusual:
        assert word in everything and spread[next(iter(analyser.words(word)))] >= 3
