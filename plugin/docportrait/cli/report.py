"""`docportrait report`."""

from pathlib import Path
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, Reason, open_installed


def report(
    config: ConfigFile = DEFAULT_CONFIG,
    user: Annotated[str | None, typer.Option(help="One user with all their alerts, in place of the queue.")] = None,
    out: Annotated[Path, typer.Option(help="The file to write or replace.")] = Path("docportrait-report.html"),
    why: Reason = "",
) -> None:
    """Write the alerts, their timelines and their evidence as one HTML file."""
    from docportrait.pipeline.audit import record
    from docportrait.triage.report import reported_alerts, write_report

    deployment = open_installed(config)
    user = user and deployment.person(user)
    users = user or [alert["user"]["name"] for alert in reported_alerts(deployment, None)]
    record(deployment, "export", "report", users, why, f"--out {out.absolute()}")
    write_report(deployment, out, user)
    print(f"Report: {out.absolute()}")
