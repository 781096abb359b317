"""`docportrait suppress add`, `list` and `lift`."""

from datetime import datetime
from getpass import getuser
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, open_deployment
from docportrait.cli.verdict import By, Why

suppress = typer.Typer(help="Silence the alerts of a user or a folder until a date.", no_args_is_help=True)


@suppress.command()
def add(
    until: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The last day covered.")],
    user: Annotated[str | None, typer.Option(help="Only this user's alerts.")] = None,
    folder: Annotated[str | None, typer.Option(help="Only alerts whose top accesses all lie under it.")] = None,
    why: Why = "",
    by: By = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Silence open and future alerts. Accesses are still scored."""
    from docportrait.pipeline.alerting.suppressions import Suppression
    from docportrait.pipeline.alerting.verdicts import add_suppression

    deployment = open_deployment(config)
    suppression = Suppression(user and deployment.person(user), folder, until.date(), by or getuser(), why)
    silenced = add_suppression(deployment, suppression)
    print(f"Suppression {suppression.id} holds until {suppression.until}. Alerts that it silences now: {silenced}.")


@suppress.command("list")
def show(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """List the suppressions."""
    from docportrait.pipeline.alerting.suppressions import list_suppressions
    from docportrait.triage.printing import print_table

    found = list_suppressions(open_deployment(config))
    if not found:
        print("No suppressions.")
        return
    rows = ([[s.id], [s.user or "(all)"], [s.folder or "(all)"], [str(s.until)], [s.by], [s.why]] for s in found)
    print_table(("Id", "User", "Folder", "Until", "By", "Why"), rows, unbroken="Id")


@suppress.command()
def lift(name: Annotated[str, typer.Argument(metavar="ID")], config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Delete a suppression, and return its alerts to the queue."""
    from docportrait.pipeline.alerting.verdicts import lift_suppression

    lift_suppression(open_deployment(config), name)
    print(f"Suppression {name} is lifted.")
