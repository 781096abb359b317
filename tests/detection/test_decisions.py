"""What a verdict or a suppression covers, and what becomes of the rest of the day."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from docportrait.codec import pack, unpack
from docportrait.detection.assess import assess
from docportrait.detection.days import TrainingExample, UserDay
from docportrait.detection.decisions import Decisions, SuppressedFolder, coverage
from docportrait.detection.evidence import merge, merge_strata
from docportrait.detection.quarantine import trainable
from docportrait.detection.summary import summarise
from tests.detection.office import scored

REMIT = Decisions((SuppressedFolder("remit", ("audit",)),))


def judged(accesses, value="benign"):
    evidence = merge(accesses)
    return Decisions(coverage=coverage("noon", value, evidence, evidence))


def decided(office, before, decisions, after=(), verdict=None):
    """One user's day, with the accesses that came before the decision and after it."""
    later = decisions.stratified(after)
    evidence, given = merge_strata([*merge(before), *later]), (office.store, office.settings, office.model)
    summaries = unpack(list[UserDay], pack(summarise(*given, [evidence], {}, {"u1": decisions})))
    (risk,) = assess(*given, summaries)
    return TrainingExample(evidence, summaries[0], risk, verdict)


@given(st.integers(1, 2500), st.integers(1, 40), st.randoms(use_true_random=True))
def test_a_verdict_covers_all_that_was_there_however_it_was_sampled_and_no_later_document(count, hosts, rng):
    def one(document, hour):
        place = {"host": f"pc{rng.randrange(hosts)}", "action": rng.choice(["read"] * 4 + ["print"])}
        return scored("u1", 1, document, rng.gauss(0, 2), hour=hour, second=rng.randrange(3600), **place)

    seen = [one(f"d{rng.randrange(count)}", rng.randrange(9, 12)) for _ in range(count)]
    decisions = judged(seen)
    assert all(map(decisions.is_judged, seen))
    assert not any(decisions.is_judged(one(f"new{n}", 13)) for n in range(50))


@pytest.mark.parametrize(
    ("value", "change", "reopens"),
    [
        ("benign", {"prefix": "more"}, False),  # the rest of the day's work, on the same new host
        ("malicious", {"prefix": "more"}, True),
        ("benign", {"network": "203.0.113.0/24"}, True),
        ("benign", {"action": "share", "audience": "anyone"}, True),
    ],
)
def test_a_verdict_covers_a_place_but_no_other_place_or_action(office, value, change, reopens):
    first, then = (office.opens("u1", *[-2] * 9, host="attic", **fields) for fields in ({}, change))
    assert office.risk(first).alerted
    assert bool(decided(office, first, judged(first, value), then).risk.reopens) == reopens


def test_a_few_late_strange_files_are_found_among_thousands_that_were_judged(office):
    bulk = office.does("u1", "read", 5000, pace=1)
    late = office.opens("u1", *[6] * 12, folder="/legal", hour=9)
    example = decided(office, bulk, judged(bulk), late, "benign")
    assert example.risk.reopens and "opened 12 documents unlike" in example.risk.sentence
    assert {one.access.folder for one in trainable(example, office.day + 1, office.settings)} == {"/a/b"}
    assert trainable(replace(example, verdict="malicious"), office.day + 1, office.settings) == []


@pytest.mark.parametrize(("added", "error"), [("before", 0), ("afterwards", 0.3)])
def test_thousands_of_suppressed_files_do_not_hide_hundreds_of_others(office, added, error):
    day = office.does("u1", "download", 12_000, folder="/audit", pace=1) + office.does(
        "u1", "download", 600, prefix="x"
    )
    risk = (decided(office, [], REMIT, day) if added == "before" else decided(office, day, REMIT)).risk
    assert risk.alerted and not risk.suppression and "audit" not in risk.sentence
    assert int(re.search(r"downloaded (\d+) files", risk.sentence)[1]) == pytest.approx(600, rel=error)


@pytest.mark.parametrize("also_usual", [True, False])
def test_a_remit_neither_builds_up_nor_becomes_the_usual_amount(office, also_usual):
    examples = []
    for _ in range(20):
        work = office.does("u1", "download", 600, folder="/audit") + office.clean("u1") * also_usual
        examples.append(decided(office, [], REMIT, work))
        assert examples[-1].risk.suppression == "remit"
        office.learn(examples[-1:] + examples[-15:-14])  # the second has left its quarantine
    assert not office.risk(office.does("u1", "download", 25)).alerted
    assert office.risk(office.does("u1", "download", 600)).alerted
