"""`docportrait report`."""

from pathlib import Path
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, open_deployment


def report(
    config: ConfigFile = DEFAULT_CONFIG,
    user: Annotated[str | None, typer.Option(help="One user with all their alerts, in place of the queue.")] = None,
    out: Annotated[Path, typer.Option(help="The file to write or replace.")] = Path("docportrait-report.html"),
) -> None:
    """Write the alerts, their timelines and their evidence as one HTML file."""
    from docportrait.triage.report import write_report

    deployment = open_deployment(config)
    write_report(deployment, out, user and deployment.person(user))
    print(f"Report: {out.absolute()}")
