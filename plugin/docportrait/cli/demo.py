"""`docportrait demo`"""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from docportrait.cli.export_options import DateOrder, Encoding, PresetName, TimeZone, export_of
from docportrait.cli.options import open_deployment
from docportrait.cli.sandbox import OpenSearchVersion
from docportrait.errors import InputError

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from docportrait.sandbox.company import Company
    from docportrait.sandbox.sample import Sample
    from docportrait.sandbox.servers import Server
    from docportrait.sources.export import Export

_TOP_CASES = 10
_CONFIG = """\
name = "{name}"

[cluster]
url = "{cluster}"

[redis]
url = "{redis}"

[[sources]]
index = "{name}.accesses"
preset = {preset}

[sources.content]
index = "{name}.documents"
key = "file.hash.sha256"
"""


def demo(
    accesses: Annotated[
        Path | None, typer.Option(help="An export (JSON or CSV), in place of the synthetic company.")
    ] = None,
    documents: Annotated[
        Path | None, typer.Option(help='Their texts, as NDJSON of {"id": the file.hash.sha256, "content"}.')
    ] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Leave it all in place afterwards.")] = False,
    config: Annotated[
        Path | None, typer.Option(help="Use this config's cluster, Redis and Kibana, under a throwaway name.")
    ] = None,
    remove: Annotated[
        Path | None, typer.Option(help="Only remove a demo that was left on your cluster. Name the config it wrote.")
    ] = None,
    report: Annotated[Path, typer.Option(help="Where to write the report.")] = Path("docportrait-report.html"),
    opensearch: OpenSearchVersion = "3.5",
    preset: PresetName = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    time_zone: TimeZone = "UTC",
) -> None:
    """Score a synthetic company, or your own export, on a private cluster, and show the alerts.

    With --config it tries your own stack instead, and touches none of your sources.
    """
    from docportrait.cli.demo_cluster import remove_demo, run_demo
    from docportrait.sandbox.servers import launched
    from docportrait.sandbox.throwaway import WATCH_THE_MERGER

    if remove:
        remove_demo(remove)
        return
    if config and (accesses or documents or preset):
        raise InputError("With --config the demo loads only the synthetic company. Leave it out to score an export.")
    if documents and not accesses:
        raise InputError("--documents holds the texts of an export. Name its records with --accesses.")
    if report.is_dir() or not os.access(report.parent, os.W_OK):
        raise InputError(f"The report cannot be written to {report.absolute()}. Name another file with --report.")
    if config:
        run_demo(config, _company(), report, keep)
        return
    export = export_of(accesses, preset, encoding, date_order, time_zone)
    servers = launched(opensearch, brief=True, isolated=bool(export) and not keep)
    with _sample(export, documents) as sample, servers as (cluster, redis):
        typer.echo("Starting a private OpenSearch and Redis.")
        config = cluster.folder / "docportrait.toml"
        quoted = json.dumps(sample.source.settings.preset, ensure_ascii=False)
        text = _CONFIG.format(name=sample.name, cluster=cluster.url, redis=redis.url, preset=quoted)
        config.write_text(text if accesses else text + WATCH_THE_MERGER)
        _score(sample, config, [cluster, redis])
        _show(config, report, synthetic=not accesses)
        if keep:
            _keep(config, [cluster, redis])


def _company() -> Company:
    from datetime import UTC, datetime, timedelta

    from docportrait.sandbox.company import Company

    return Company(end=datetime.now(UTC).date() - timedelta(1))


def _sample(export: Export | None, documents: Path | None) -> AbstractContextManager[Sample]:
    from docportrait.evaluation.export import export_source
    from docportrait.sandbox.sample import gathered
    from docportrait.sources.ndjson import read_documents

    if export:
        source = export_source(None, export)
        return gathered("demo", export.records(source), read_documents(documents) if documents else (), source)
    company = _company()
    typer.echo(f"The sample is a synthetic company of {len(company.staff)} people. These stories are planted in it:")
    for story in company.stories:
        typer.echo(f"  {story.user}, from {story.days[0]}{' (harmless)' * story.harmless}: {story.summary}")
    return gathered("synthetic", company.records(), ((each["id"], each["content"]) for each in company.documents()))


def _score(sample: Sample, config: Path, servers: list[Server]) -> None:
    from docportrait.cli.backfill import run_backfill
    from docportrait.cluster.client import connect
    from docportrait.config import load as load_config
    from docportrait.sandbox.sample import load, reasons
    from docportrait.triage.setup import set_up

    settings = load_config(config)
    for server in servers:
        server.wait()
    with_text = f"{sample.joined / sample.accesses:.0%} with text"
    typer.echo(f"Loading {sample.accesses:,} accesses ({with_text}) and {sample.documents:,} documents.")
    if left_out := sample.left_out + load(sample, connect(settings.cluster)):
        typer.echo(f"Left out: {reasons(left_out)}.")
    list(set_up(settings))
    run_backfill(config, start=sample.first, end=None)


def _show(config: Path, report: Path, synthetic: bool) -> None:
    from docportrait.pipeline.alerting.alerts import list_alerts
    from docportrait.triage.queue import print_alerts
    from docportrait.triage.report import write_report

    deployment = open_deployment(config)
    deployment.cluster.refresh(deployment.index("*"))
    if alerts := list_alerts(deployment, states=()):
        cases = list(dict.fromkeys(alert["docportrait"]["case"] for alert in alerts))[:_TOP_CASES]
        where = " in the synthetic company" if synthetic else ""
        typer.echo(f"\nFound {len(alerts):,} alerts{where}. The top cases:\n")
        print_alerts([alert for alert in alerts if alert["docportrait"]["case"] in cases])
    else:
        typer.echo("\nNo alerts. People are compared with their own past, which takes a few weeks of history.")
    write_report(deployment, report)
    typer.echo(f"\nReport: {report.absolute()}")


def _keep(config: Path, servers: list[Server]) -> None:
    import subprocess

    with config.with_name("workers.log").open("wb") as log:
        command = [sys.executable, "-m", "docportrait", "run", "--config", str(config)]
        workers = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    processes = " ".join(str(pid) for pid in (workers.pid, *(server.keep() for server in servers)))
    typer.echo(f"\nStill running: the workers, {' and '.join(server.url for server in servers)}")
    typer.echo("They have no passwords, so any local user can read them.")
    typer.echo(f"Try:  docportrait alerts --all --config {config}\nStop: kill {processes}")
