"""`docportrait backfill`."""

import threading
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from docportrait.capacity import default_processes
from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, millis, open_deployment
from docportrait.cli.processes import WORKER, CeleryProcess
from docportrait.errors import UnavailableError
from docportrait.process import yield_processor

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
    yield_processor()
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

    from docportrait.cache import workers
    from docportrait.cache.broker import BULK
    from docportrait.detection.calendar import date_of
    from docportrait.pipeline.jobs import backfill
    from docportrait.pipeline.jobs.catch_up import SMALL_DAY
    from docportrait.pipeline.jobs.plan import Plan
    from docportrait.pipeline.jobs.score import Options
    from docportrait.triage.changes import AlertSnapshot, print_changes, snapshot_alerts

    began, deployment = time.monotonic(), open_deployment(config_path)
    options = Options(rescore=rescore, rate=rate, progress=f"progress:{uuid.uuid4().hex}")
    processes = deployment.config.service.workers or default_processes(spare=0)  # they do no live scoring
    role = *WORKER, "--queues", BULK, "--concurrency", str(processes)
    local, ended = CeleryProcess(config_path, role, deployment.cache), threading.Event()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=4)

    def attend(records: int, shared: bool) -> None:
        """Updates the progress bar, and starts workers if a day is large enough to share."""
        task, last = bar.add_task("Scoring", total=records), False
        while not last:
            with suppress(UnavailableError):
                if shared and local.starts < _MOST_STARTS and not workers.processes(deployment.cache, BULK):
                    local.keep_running()
                last = ended.wait(0.25)
                bar.update(task, completed=min(int(deployment.cache.table(options.progress).get("done", 0)), records))
            last |= ended.wait(0.05)

    def announce(plan: Plan, records: int) -> None:
        before.update(snapshot_alerts(deployment) if rescore or plan.stale else {})
        typer.echo(f"{records:,} records to score, over {len(plan.days):,} days.", err=True)
        if plan.stale:
            first, last = map(date_of, plan.stale)
            typer.echo(
                f"Older history was added, so {first} to {last} are refitted and rescored. Verdicts stay.", err=True
            )
        if rescore and (kept := deployment.models.keys()) and min(kept) > deployment.state.get().first_day > 0:
            typer.echo(f"The days before {date_of(min(kept))} keep their scores: their models have expired.", err=True)
        if records:
            shared = any(day.size > SMALL_DAY for day in plan.days.values())
            attendant = threading.Thread(target=attend, args=(records, shared))
            running.enter_context(bar)
            attendant.start()
            running.callback(attendant.join)
            running.callback(ended.set)

    before: dict[str, AlertSnapshot] = {}
    with local, ExitStack() as running:
        backfill.backfill(deployment, start, end, options, announce)
    shared = f"; the workers shared {deployment.shared_seconds:.1f} s of it" * (deployment.shared_seconds >= 1)
    typer.echo(f"Done in {time.monotonic() - began:.1f} s{shared}.", err=True)
    if rescore or before:
        print_changes(before, snapshot_alerts(deployment))
