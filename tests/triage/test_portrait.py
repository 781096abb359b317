import json
import re

import pytest

from docportrait.errors import InputError
from docportrait.pipeline.deployment import Deployment
from docportrait.text.analysis import load_analyser
from docportrait.triage.person import topics_of


def test_the_topics_are_real_words_of_the_users_documents(company_stack, company, theft, run):
    user = theft["user"]["name"]
    topics = json.loads(run(company_stack, "portrait", f"CORP\\{user.upper()}", "--json"))["topics"]
    opened = company_stack.rows(company_stack.index, {"term": {"docportrait.user": user}}).values()
    hashes = {record["file"]["hash"]["sha256"] for record in opened}
    texts = {document["id"]: document["content"] for document in company.documents()}
    words, shares = {word for topic in topics for word in topic["words"]}, [topic["share"] for topic in topics]
    assert len(words) > 20 and words <= set(re.findall(r"\w+", " ".join(texts.values()).lower()))
    # A stem has one spelling for everybody, which may come from a colleague's document.
    analyser = load_analyser(company_stack.deployment.config.detection.languages, None)
    assert analyser.words(" ".join(words)).keys() <= {
        term for key in hashes for term in analyser.words(texts.get(key, ""))
    }
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1, abs=0.05)
    assert ", ".join(topics[0]["words"]) in run(company_stack, "portrait", user)


def test_a_caller_without_the_content_gets_the_stored_words(analyst, scored_company, awkward, theft, relay):
    user, model = theft["user"]["name"], scored_company.models.newest()
    whole = topics_of(scored_company, model, user)
    assert any(whole) and topics_of(analyst, model, user) == whole
    unlabelled = Deployment(analyst.config)
    unlabelled.index = lambda suffix: (awkward.deployment if suffix == "words" else analyst).index(suffix)
    assert topics_of(unlabelled, model, user) == [[]] * len(whole) and relay.injected["forbidden"]


@pytest.mark.parametrize("user", ["nobody", "*", "", "\x1b[2J", "\udcff"], ids=ascii)
def test_an_unknown_user_is_refused(awkward, run, user):
    with pytest.raises(InputError, match="No user is known as") as refusal:
        run(awkward, "portrait", user)
    assert str(refusal.value).isprintable()


def test_a_newcomer_is_not_called_unknown(awkward, run):
    with pytest.raises(InputError, match=r"'quiet', last active on .*, has no portrait"):
        run(awkward, "portrait", "Quiet")
