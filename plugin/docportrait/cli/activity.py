"""`docportrait activity`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from docportrait.cli.listing import To, export, period, require_one_format
from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, Reason, open_installed
from docportrait.detection.calendar import date_of
from docportrait.errors import InputError


def activity(
    user: Annotated[str, typer.Argument(metavar="USER", help="The user, in any spelling that the logs use.")],
    config: ConfigFile = DEFAULT_CONFIG,
    start: Annotated[str | None, typer.Option("--from", help="A date or time. By default it covers 30 days.")] = None,
    end: To = None,
    as_json: Annotated[bool, typer.Option("--json", help="Every access, as a JSON array.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Every access, as CSV.")] = False,
    why: Reason = "",
) -> None:
    """Show everything that a person did, compared with their usual activity."""
    from docportrait.pipeline.audit import record_view
    from docportrait.triage import activity as person
    from docportrait.triage.accesses import Accesses
    from docportrait.triage.coverage import gaps
    from docportrait.triage.export import ACCESS_COLUMNS, exported
    from docportrait.triage.printing import print_overview

    require_one_format(as_json, as_csv)
    deployment = open_installed(config)
    user, (begin, stop) = deployment.person(user), period(deployment, start, end, person.DEFAULT_DAYS)
    days = f"{date_of(deployment.day_of(begin))} to {date_of(deployment.day_of(stop - 1))}"
    record_view(deployment, "activity", user, why, days, json=as_json, csv=as_csv)
    accesses = Accesses(deployment).by(user).between(begin, stop)
    with ThreadPoolExecutor() as threads:
        missing = threads.submit(gaps, deployment, deployment.day_of(begin), deployment.day_of(stop - 1))
        try:
            empty = [] if accesses.count(1) else [f"No accesses in this period. {person.why_none(deployment, user)}"]
        except InputError as error:
            raise InputError("\n".join([str(error), *missing.result()])) from None
        if as_json or as_csv:
            rows = (exported(row, deployment.config.zone) for row in accesses.rows())
            export(ACCESS_COLUMNS, rows, empty + missing.result(), as_csv=as_csv)
        else:
            print_overview(person.activity(deployment, user, begin, stop), missing.result())
