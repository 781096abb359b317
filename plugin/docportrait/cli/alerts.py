"""`docportrait alerts`."""

import json
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, open_deployment


def alerts(
    config: ConfigFile = DEFAULT_CONFIG,
    everything: Annotated[bool, typer.Option("--all", help="Also closed, suppressed and historical ones.")] = False,
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The whole alerts, as a JSON array.")] = False,
) -> None:
    """List the open alerts, the riskiest first."""
    from docportrait.pipeline.alerting.alerts import list_alerts
    from docportrait.triage.queue import print_alerts

    deployment = open_deployment(config)
    user = user and deployment.person(user)
    found = list_alerts(deployment, () if everything else ("open",), user, limit)
    if as_json:
        print(json.dumps(found, indent=2))
    elif found:
        print_alerts(found)
    elif not everything and list_alerts(deployment, (), user, 1):
        print("No open alerts. --all lists the closed, suppressed and historical ones.")
    else:
        print("No alerts. `docportrait status` shows whether records are being scored.")
