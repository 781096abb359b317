"""`docportrait explain`."""

import json
import re
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, Reason, open_installed

_ALERT_OR_CASE = re.compile(r"(case-)?\d{4}-\d\d-\d\d-[0-9a-f]{12}")


def explain(
    name: Annotated[str, typer.Argument(metavar="ID", help="An alert, a case, or a record as INDEX/ID or its _id.")],
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Annotated[bool, typer.Option("--json", help="The explanation as a JSON object.")] = False,
    why: Reason = "",
) -> None:
    """Say why an alert was raised, or why a record got its score."""
    from msgspec import to_builtins

    from docportrait.pipeline.alerting.alerts import find_alerts
    from docportrait.pipeline.audit import record_view
    from docportrait.triage.explain import explain_alert, explain_record
    from docportrait.triage.lookup import find_record
    from docportrait.triage.terminal import print_explanation

    deployment = open_installed(config)
    if _ALERT_OR_CASE.fullmatch(name):
        riskiest, *others = find_alerts(deployment, [name])
        explanation = explain_alert(deployment, riskiest)
        if others:
            ids = ", ".join(sorted(alert["event"]["id"] for alert in others))
            explanation.notes.append(f"This is the riskiest alert of the case. The others: {ids}.")
    else:
        explanation = explain_record(deployment, find_record(deployment, name))
    record_view(deployment, "explain", explanation.user, why, name, json=as_json)
    if as_json:
        print(json.dumps(to_builtins(explanation), indent=2))
    else:
        print_explanation(explanation)
