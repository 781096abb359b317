"""`docportrait backfill`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, millis, open_deployment
from docportrait.cli.processes import WORKER, CeleryProcess
from docportrait.errors import DocportraitError

_MOST_STARTS = 5


def backfill(
    start: Annotated[str | None, typer.Option("--from", help="A date or time. By default, 90 days back.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="Stop before this date or time.")] = None,
    rate: Annotated[int | None, typer.Option(min=1, help="At most this many records a second.")] = None,
    rescore: Annotated[bool, typer.Option("--rescore", help="Also score the records that are done.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Score past records in time order, with a daily refit."""
    from docportrait.config import load

    zone = load(config).zone
    run_backfill(
        config, *(None if text is None else millis(text, zone) for text in (start, end)), rate=rate, rescore=rescore
    )


def run_backfill(
    config_path: Path,
    start: int | None = None,
    end: int | None = None,
    *,
    rate: int | None = None,
    rescore: bool = False,
) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from docportrait.pipeline import backfill

    began, deployment = time.monotonic(), open_deployment(config_path)
    with CeleryProcess(config_path, WORKER, deployment.broker) as local:

        def ensure_workers() -> None:
            if not local.running and not deployment.broker.processes():
                if local.starts == _MOST_STARTS:
                    raise DocportraitError("The local workers keep stopping. Their messages are above.")
                local.keep_running()

        ensure_workers()  # first, so that they load while the work is counted
        plan = backfill.plan(deployment, start, end, rescore=rescore, rate=rate)
        typer.echo(f"{plan.records:,} records to score, over {plan.days:,} days.", err=True)
        console = Console(stderr=True)
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=console, disable=not plan.records, refresh_per_second=4) as bar:
            task = bar.add_task("Scoring", total=plan.records)

            def progress(done: int) -> None:
                bar.update(task, completed=min(done, plan.records))
                ensure_workers()

            backfill.backfill(deployment, plan, progress)
            bar.update(task, completed=plan.records)
    shared = f"; the workers shared {deployment.spread_seconds:.1f} s of it" * (deployment.spread_seconds >= 1)
    typer.echo(f"Done in {time.monotonic() - began:.1f} s{shared}.", err=True)
