"""`docportrait readers`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from docportrait.cli.listing import To, export, period, require_one_format
from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, Reason, open_installed


def readers(
    name: Annotated[str, typer.Argument(metavar="PATH_OR_ID", help="A path or URL, a file's name, or a document id.")],
    config: ConfigFile = DEFAULT_CONFIG,
    start: Annotated[str | None, typer.Option("--from", help="A date or time. By default, all that is kept.")] = None,
    end: To = None,
    as_json: Annotated[bool, typer.Option("--json", help="Every reader, as a JSON array.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Every reader, as CSV.")] = False,
    each_access: Annotated[bool, typer.Option("--accesses", help="Export every access, by default as CSV.")] = False,
    why: Reason = "",
) -> None:
    """Show who touched a document or folder, the least likely first."""
    from docportrait.pipeline.audit import record_view
    from docportrait.triage import readers as people
    from docportrait.triage.coverage import gaps
    from docportrait.triage.documents import find_target
    from docportrait.triage.export import ACCESS_COLUMNS, exported
    from docportrait.triage.printing import print_overview

    require_one_format(as_json, as_csv)
    deployment = open_installed(config)
    begin, stop = period(deployment, start, end, None)
    with ThreadPoolExecutor() as threads:
        missing = threads.submit(gaps, deployment, deployment.day_of(begin), deployment.day_of(stop - 1))
        target = find_target(deployment, name)
        accesses = target.accesses.between(begin, stop)
        found, formats = people.readers_of(accesses), {"accesses": each_access, "json": as_json, "csv": as_csv}
        record_view(deployment, "readers", (user for user, _ in found.ranked), why, name, **formats)
        if each_access:
            rows = (exported(row, deployment.config.zone) for row in accesses.rows())
            export(ACCESS_COLUMNS, rows, [target.title, *missing.result()], as_csv=not as_json)
        elif as_json or as_csv:
            ranked = people.exported(found)
            export(people.COLUMNS, ranked, [target.title, *missing.result()], as_csv=as_csv)
        else:
            print_overview(people.overview(target.title, found), missing.result())
