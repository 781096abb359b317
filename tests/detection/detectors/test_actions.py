"""What was done to files: taking, destruction, probing, takeover, and service accounts."""

import pytest

from docportrait.detection.people import Person
from docportrait.detection.quarantine import trainable
from tests.detection.office import Office

ELSEWHERE = {"network": "203.0.113.0/24", "address": "203.0.113.7"}
HARMFUL = [
    (
        "download",
        "download",
        150,
        {"size": 250_000},
        "downloaded 150 files (38 MB) from a/b in 15 minutes; usually none",
        "T1530",
    ),
    (
        "download",
        "download",
        1,
        {"size": 20 * 10**9},
        "downloaded 1 file (20 GB) from a/b; usually 0 bytes a day",
        "T1530",
    ),
    ("sync", "sync", 60, {"managed": False, "device": "den"}, "to an unmanaged device (den)", "T1567"),
    ("removable_media", "copy", 30, {}, "copied 30 files from a/b to removable media", "T1052"),
    ("personal_cloud", "upload", 15, {"recipient": "Dropbox"}, "to a personal account at Dropbox", "T1567"),
    ("print", "print", 50, {}, "printed 50 files", "T1052"),
    (
        "external_share",
        "share",
        25,
        {"audience": "external", "recipient": "x@rival.test"},
        "with x@rival.test",
        "T1537",
    ),
    (
        "private_mail",
        "share",
        4,
        {"audience": "private_mail", "recipient": "me@mail.test"},
        "with me@mail.test",
        "T1537",
    ),
    ("public_link", "share", 1, {"audience": "anyone", "is_folder": True}, "shared 1 whole folder", "T1567"),
    ("mass_deletion", "delete", 80, {}, "deleted 80 files", "T1485"),
    ("mass_deletion", "delete", 5, {"is_folder": True}, "deleted 5 whole folders", "T1485"),
    ("mass_renaming", "rename", 80, {"new_name": "x.locked"}, "to end in .locked", "T1486"),
    ("probing", "denied", 20, {}, "was denied access to 20 files", "T1083"),
    ("haul", "read", 150, {}, "opened 157 files", "T1213"),
]
HARMLESS = [
    ("download", 15, {}),
    ("read", 25, {}),
    ("sync", 300, {"managed": True}),
    ("share", 40, {"audience": "internal"}),
    ("share", 2, {"audience": "external"}),
    ("share", 1, {"audience": "anyone"}),
    ("delete", 10, {}),
    ("rename", 100, {"new_name": "same kind"}),
    ("denied", 3, {}),
]


@pytest.mark.parametrize(("reason", "action", "count", "fields", "words", "technique"), HARMFUL)
def test_an_alert_says_what_was_done(office, reason, action, count, fields, words, technique):
    risk = office.risk(office.clean("u1") + office.does("u1", action, count, hour=12, **fields))
    assert risk.alerted
    assert (risk.reasons[0], risk.techniques[0].id) == (reason, technique)
    assert words in risk.sentence
    assert sum(scored.access.action == action for scored in risk.top) >= len(risk.top) / 2


@pytest.mark.parametrize(("action", "count", "fields"), HARMLESS)
def test_a_harmless_twin_stays_quiet(office, action, count, fields):
    assert not office.risk(office.clean("u1") + office.does("u1", action, count, **fields)).alerted


@pytest.mark.parametrize("action", ["sync", "rename", "denied"])
def test_syncs_renames_and_refusals_are_not_reading(office, action):
    example = office.assess(office.does("u1", action, 5, odds=9, managed=True))["u1"]
    assert example.risk.risk < 20
    assert trainable(example, office.day + 1, office.settings) == []


def test_downloads_add_up_over_days_and_sources(office):
    for _ in range(10):
        office.work(office.usual() + office.usual(source="wiki"))

    def both():
        return [one for name in ("files", "wiki") for one in office.does("u1", "download", 7, source=name, prefix=name)]

    risks = [office.work(office.usual() + both())["u1"] for _ in range(7)]
    assert not risks[0].alerted
    assert risks[-1].alerted
    assert "which makes 98 files on 7 of the last" in risks[-1].sentence


def test_one_burst_does_not_alert_again_on_the_quiet_days_after_it(office):
    counts = [300, 3, 3, 3]
    assert [office.work(office.does("u1", "download", n))["u1"].alerted for n in counts] == [True, False, False, False]


def test_who_has_always_downloaded_much_stays_quiet():
    office = Office(days=0)
    assert not any(office.work(office.usual() + office.does("u1", "download", 60))["u1"].alerted for _ in range(40))


@pytest.mark.parametrize("fields", [{"odds": 5}, {"said": {"watched": (("deal", 1.0),), "member_of": ("deal",)}}])
def test_files_that_are_unlike_the_user_or_watched_weigh_more(office, fields):
    plain, weighted = (office.risk(office.does("u1", "download", 25, **more)) for more in ({}, fields))
    assert plain.evidence["download"] < 3 < weighted.evidence["download"]


@pytest.mark.parametrize(("days_left", "alerted"), [(10, True), (-10, True), (60, False)])
def test_a_leaving_date_lowers_the_bar_for_taking(office, days_left, alerted):
    office.people = {"u1": Person(leaving=office.day + days_left)}
    risk = office.risk(office.does("u1", "download", 25))
    assert risk.alerted == risk.sentence.startswith("u1 (a leaver) downloaded") == alerted


def test_a_newcomer_is_set_against_their_department():
    office = Office(days=0)
    office.people = {user: Person("Sales" if n < 15 else "Legal") for n, user in enumerate(office.users)}
    for _ in range(15):
        office.work(office.usual() + [one for user in office.users[:15] for one in office.does(user, "download", 80)])
    office.people |= {"seller": Person("Sales"), "lawyer": Person("Legal")}
    assert office.alerted(office.does("seller", "download", 90) + office.does("lawyer", "download", 90)) == ["lawyer"]


def test_everybody_downloading_is_a_migration_and_everybody_deleting_is_not(office):
    assert office.alerted([one for user in office.users for one in office.does(user, "download", 80)]) == []
    assert office.alerted([one for user in office.users for one in office.does(user, "delete", 80)]) == office.users


@pytest.fixture(scope="module")
def located():
    office = Office(days=0)
    for _ in range(15):
        office.work(office.usual(country="DE"))
    return office


def test_one_account_in_two_countries_at_once(located):
    risk = located.risk(located.clean("u1", country="DE") + located.does("u1", "read", 6, country="BR", **ELSEWHERE))
    assert risk.alerted
    assert "from a new address (203.0.113.7, in BR) in 1 minute, while also active in DE" in risk.sentence
    assert risk.techniques[0].id == "T1078"


@pytest.mark.parametrize("habit", [False, True])
def test_two_known_countries_at_once_alert_unless_that_is_the_users_habit(habit):
    def day(*, at_home, abroad):
        others = [one for one in office.usual(country="DE") if at_home or one.access.user != "u1"]
        return others + office.does("u1", "read", 6 * abroad, country="BR", **ELSEWHERE)

    office = Office(days=0)
    for n in range(15):
        office.work(day(at_home=habit or n >= 4, abroad=n < 4))
    risk = office.risk(office.clean("u1", country="DE") + office.does("u1", "read", 6, country="BR", **ELSEWHERE))
    assert risk.alerted != habit
    assert habit or "a known address (203.0.113.7, in BR) in 1 minute, while also active in DE" in risk.sentence


@pytest.mark.parametrize(
    ("action", "count", "fields", "alerted"),
    [("read", 8, {}, False), ("download", 30, {}, True), ("read", 3, {"application": "curl"}, True)],
)
def test_a_new_country_alerts_only_with_a_change_of_behaviour(located, action, count, fields, alerted):
    risk = located.risk(located.does("u1", action, count, country="FR", **ELSEWHERE | fields))
    assert risk.alerted == ("takeover" in risk.reasons) == alerted


def test_a_phone_and_a_cloud_services_saves_are_no_takeover(located):
    phone = located.does("u1", "read", 2, country="DE", **ELSEWHERE)
    saves = [
        one for user in located.users[:10] for one in located.does(user, "modify", 3, country="IE", network="::/48")
    ]
    assert located.alerted(located.usual(country="DE") + phone + saves) == []


def test_six_accounts_from_one_new_address_do_not_excuse_each_other(office):
    intruder = [one for user in office.users[:6] for one in office.does(user, "read", 4, **ELSEWHERE)]
    assert office.alerted(intruder + office.usual()) == office.users[:6]
    assert "6 accounts came from there" in office.risk(intruder + office.usual()).sentence


def test_a_nightly_scanner_is_recognised_and_judged_against_its_own_routine(office):
    def night(count, **fields):
        return office.does("scan", "download", count, odds=1, hour=2, **fields)

    risks = [office.work(office.usual() + night(300 + 7 * n))["scan"] for n in range(12)]
    assert risks[0].alerted
    assert [risk.service_account for risk in risks] == [False] * 4 + [True] * 8
    assert not any(risk.alerted for risk in risks[4:])
    assert office.risk(night(300, host="attic")).sentence.startswith("scan (a service account) worked on an unfamiliar")
    assert office.risk(night(5000)).alerted


def test_a_person_who_starts_a_nightly_script_stays_a_person(office):
    risks = [office.work(office.usual() + office.does("u1", "download", 300, hour=2))["u1"] for _ in range(12)]
    assert all(risk.alerted and not risk.service_account for risk in risks)


@pytest.mark.parametrize(("action", "reason"), [("delete", "mass_deletion"), ("download", "download")])
def test_one_access_in_a_new_source_does_not_hide_a_burst_in_an_old_one(office, action, reason):
    accesses = office.does("u1", action, 110) + office.does("u1", action, 1, prefix="new", source="added today")
    risk = office.assess(accesses)["u1"].risk
    assert risk.alerted and reason in risk.reasons


def test_a_mass_download_is_said_once(office):
    risk = office.assess(office.does("u1", "download", 300))["u1"].risk
    assert {"download", "haul"} <= set(risk.reasons)
    assert "downloaded 300 files" in risk.sentence and "opened" not in risk.sentence
