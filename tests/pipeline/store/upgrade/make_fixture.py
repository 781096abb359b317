"""Has release 0.1.0 write a small deployment, and dumps it to release-0.1.0.json.zst.

Run it from the repository's root, beside a `docportrait sandbox`:

    mkdir old && git archive 733594f | tar -x -C old
    PYTHONPATH=old/plugin:old python tests/pipeline/store/upgrade/make_fixture.py CLUSTER_URL REDIS_URL
"""

import sys
import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import orjson
import zstandard
from clock import EVENING, travel
from docportrait.pipeline.chores import do_chore
from docportrait.pipeline.store.forget import forget
from tests.deployments import SECOND_SOURCE, Stack, replay_here

from docportrait.cluster.client import connect
from docportrait.cluster.settings import ClusterSettings
from docportrait.pipeline import live
from docportrait.pipeline.alerting.alerts import list_alerts
from docportrait.pipeline.alerting.labels import label_models
from docportrait.pipeline.alerting.suppressions import Suppression
from docportrait.pipeline.alerting.verdicts import add_suppression, give_verdict
from docportrait.sandbox.company import Company
from docportrait.sandbox.company_people import MERGER_FOLDER, Story

NAME, TODAY = "fixture0123456", EVENING.date()
ROLES = ("malicious", "benign", "suppressed", "open", "today", "unassessed", "unscored", "later")
DAYS = (-8, -6, -5, -2, 0, 0, 0, 1)  # on which each of them reads the other team's documents


def company_and_people():
    company = Company(TODAY + timedelta(2), people=14, days=26, per_day=4, stories=False, stock=16)
    for n, (role, day) in enumerate(zip(ROLES, DAYS, strict=True)):
        own, others = company.staff[n], company.staff[(n + 7) % 14]
        also = ((others.folders[0], 16), (others.folders[1], 16), (MERGER_FOLDER, 6))
        company.plant([Story(role, (TODAY + timedelta(day),), False, "", replace(own, pace=0, also=also), True)])
    roles = (*ROLES, "refused", "syncing", "forgotten")
    return company, {role: routine.user for role, routine in zip(roles, company.staff, strict=False)}


def records_of(company, people):
    """With what 0.1.0 did not read: a country, and daily refusals and syncs."""
    habits = {
        people["refused"]: (14, {"event": {"outcome": "failure"}}),
        people["syncing"]: (4, {"process": {"name": "onedrive.exe"}}),
        people["forgotten"]: (1, {"process": {"name": "onedrive.exe"}}),
    }
    seen = set()
    for record in company.records():
        record["source"]["geo"] = {"country_iso_code": "SE"}
        yield record
        if (key := (record["user"]["name"], record["@timestamp"][:10])) not in seen:
            seen.add(key)
            count, change = habits.get(key[0], (0, {}))
            for n in range(count):
                event = {**change.get("event", {}), "id": f"{record['event']['id']}-{n}", "action": "read"}
                yield record | change | {"event": event, "file": {"path": f"/shares/library/volume-{n}.pdf"}}


def main(cluster_url, redis_url):
    travel(setattr)
    cluster, (company, people) = connect(ClusterSettings(url=cluster_url)), company_and_people()
    stack = Stack(Path(tempfile.mkdtemp()), cluster, NAME, redis_url, more=SECOND_SOURCE)
    deployment, past, held = stack.deployment, [], {"unassessed": [], "unscored": [], "later": []}
    for record in records_of(company, people):
        day, role = record["@timestamp"][:10], {user: role for role, user in people.items()}.get(record["user"]["name"])
        held.get("later" if day > str(TODAY) else role if day == str(TODAY) and role != "later" else "", past).append(
            record
        )
    stack.create(f"{NAME}.archive")
    stack.add(past[::9], f"{NAME}.archive")
    del past[::9]
    nobody = {"@timestamp": past[0]["@timestamp"], "event": {"id": "nobody"}, "file": {"name": "plan.docx"}}
    stack.prepare([*past, nobody], company.documents())
    replay_here(stack)
    cluster.refresh(f"{NAME}*")
    do_chore(deployment, "assess")
    label_models(deployment)
    cluster.refresh(f"{NAME}*")
    for value in ("malicious", "benign"):
        give_verdict(deployment, list_alerts(deployment, (), people[value]), value, "analyst", "checked")
    add_suppression(deployment, Suppression(people["suppressed"], None, TODAY + timedelta(30), "analyst", "audit"))
    forget(deployment, people["forgotten"])
    stack.add(held["unassessed"])
    live.score_fresh(deployment, next(iter(deployment.sources)))
    stack.add(held["unscored"])

    cluster.refresh(f"{NAME}*")
    indices = {}
    for index, about in cluster.request("GET", f"{NAME}*/_mapping").items():
        pages = cluster.scan(index, {"query": {"match_all": {}}, "version": True})
        hits = [[hit["_id"], hit["_version"], hit["_source"]] for page in pages for hit in page]
        artifacts = sorted((hit for hit in hits if hit[2].get("kind") == "part"), key=lambda hit: len(hit[2]["data"]))
        # The models' artifacts would be most of the file, and the upgrade only deletes them.
        indices[index] = about | {"documents": [hit for hit in hits if hit not in artifacts[5:]]}
    config = stack.path.read_text().replace(cluster_url, "CLUSTER_URL").replace(redis_url, "REDIS_URL")
    dump = {"name": NAME, "config": config, "people": people, "indices": indices, "later": held["later"]}
    Path(__file__).with_name("release-0.1.0.json.zst").write_bytes(zstandard.compress(orjson.dumps(dump), 19))
    for alert in list_alerts(deployment, ()):
        print(alert["event"]["id"], alert["docportrait"]["state"], alert["message"])
    cluster.request("DELETE", ",".join(indices))
    deployment.cache.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
