"""`docportrait watchlist add`, `list` and `remove`."""

from datetime import datetime
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, open_installed
from docportrait.cli.verdict import By, Why
from docportrait.detection.calendar import date_of
from docportrait.errors import InputError
from docportrait.text.unicode import valid_unicode

watchlist = typer.Typer(help="Watch a person more closely until a date.", no_args_is_help=True)

User = Annotated[str, typer.Argument(metavar="USER", help="Any of the person's accounts.")]


@watchlist.command()
def add(
    name: User,
    until: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The last day covered.")],
    why: Annotated[str, typer.Option(help="The reason, such as a case number.")],
    by: By = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Add a person, or change their entry. It holds from the next assessment of their day."""
    from docportrait.pipeline.audit import record
    from docportrait.pipeline.watchlist import Entry, add_entry

    deployment = open_installed(config)
    if not (user := deployment.person(name)) or not why.strip():
        raise InputError("An entry needs a user and a reason. Give both, as in: add ana --why 'case 42'.")
    actor = record(deployment, "watch", "watchlist add", user, why, f"until {until.date()}")
    add_entry(deployment, Entry(user, until.date(), valid_unicode(by or actor), valid_unicode(why)))
    print(f"{user!r} is on the watchlist until {until.date()}.")
    if until.date() < date_of(deployment.today()):
        print("That day has passed, so the entry covers only earlier days that are assessed from now on.")
    if (model := deployment.models.newest()) and user not in model.users:
        print("The newest model does not know this user. Unless they are new, check the spelling.")


@watchlist.command("list")
def show(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """List the entries, those that have ended too."""
    from docportrait.pipeline.audit import record
    from docportrait.pipeline.watchlist import list_entries
    from docportrait.triage.printing import print_table

    deployment = open_installed(config)
    entries = list_entries(deployment)
    record(deployment, "view", "watchlist list", (entry.user for entry in entries))
    if not entries:
        print("Nobody is on the watchlist.")
        return
    today = date_of(deployment.today())
    rows = ([[e.user], [f"{e.until}{' (ended)' * (e.until < today)}"], [e.by], [e.why]] for e in entries)
    print_table(("User", "Until", "By", "Why"), rows, unbroken="User")


@watchlist.command()
def remove(name: User, why: Why = "", config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Take a person off the watchlist. Their alerts stay."""
    from docportrait.pipeline.audit import record
    from docportrait.pipeline.watchlist import remove_entry, require_entry

    deployment = open_installed(config)
    require_entry(deployment, user := deployment.person(name))
    record(deployment, "unwatch", "watchlist remove", user, why)
    remove_entry(deployment, user)
    print(f"{user!r} is off the watchlist.")
