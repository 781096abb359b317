"""`docportrait check`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


def check(
    config: ConfigFile = DEFAULT_CONFIG,
    sample: Annotated[int, typer.Option(min=1, max=10_000, help="Records to read from each source.")] = 1000,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each finding.")] = False,
) -> None:
    """Report every problem with the config, connections, rights, fields and join. Changes nothing."""
    import time

    import orjson

    from docportrait.config import load
    from docportrait.pipeline.checks.check import check_deployment
    from docportrait.triage.printing import plain

    levels: Counter[str] = Counter()
    for finding in check_deployment(load(config), sample, time.time_ns() // 1_000_000):
        levels[finding.level] += 1
        if json:
            typer.echo(orjson.dumps(asdict(finding)))
            continue
        label = typer.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        typer.echo(f"{label} {plain(f'{finding.subject}: {finding.text}')}")
        if finding.fix:
            typer.echo(f"{'':8} Fix: {plain(finding.fix)}")
    if not json:
        typer.echo(f"\nProblems: {levels['problem']}. Warnings: {levels['warning']}.")
    raise typer.Exit(1 if levels["problem"] else 0)
