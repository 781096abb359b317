"""`docportrait forget`."""

import sys
from collections.abc import Mapping
from typing import Annotated

import typer

from docportrait.cli.install import DryRun
from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, Reason, open_installed
from docportrait.errors import DocportraitError


def forget(
    user: Annotated[str, typer.Argument(help="In any spelling.")],
    config: ConfigFile = DEFAULT_CONFIG,
    dry_run: DryRun = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Even with a malicious verdict or a legal hold.")] = False,
    why: Reason = "",
) -> None:
    """Erase what docportrait holds about a person: portrait, scores, alerts, verdicts and cases."""
    from docportrait.cluster.client import RefusedError
    from docportrait.pipeline.audit import prune_trail, record
    from docportrait.pipeline.jobs.forget import forget, held_about, objections, require_no_objection, users_meant
    from docportrait.sources.names import without_name

    deployment = open_installed(config)
    users, why = users_meant(deployment, user), without_name(why, [user], "[name]")
    shows = dry_run or (sys.stdin.isatty() and not yes)
    if shows or (not force and objections(deployment, user)):  # either names the person's cases
        record(deployment, "view", "forget", users, why, "--dry-run" * dry_run)
    if not (force or dry_run):
        require_no_objection(deployment, user)
    if shows:
        held, stuck = held_about(deployment, user)
        typer.echo("This would erase:" if held else f"Nothing is held about {user!r}.")
        _list(held)
        for what in stuck:
            typer.echo(f"It could not erase {what}.")
        for reason in objections(deployment, user):
            typer.echo(f"{'Note' if force else 'It takes --force'}: {reason}.")
        if dry_run:
            typer.echo("Nothing was changed.")
            return
        typer.confirm(f"Erase {user!r} for good?", abort=True)
    record(deployment, "erase", "forget", users, why, "--force" * force)
    erased, left = forget(deployment, user, force=force)
    typer.echo("Erased:" if erased or left else f"Nothing is held about {user!r}.")
    _list(erased)
    try:
        if redacted := prune_trail(deployment)[1]:
            typer.echo(f"Entries of the audit trail that now hold a hash of the name: {redacted:,}.")
    except RefusedError:
        typer.echo("This account may not change the audit trail, which can still name the person.")
        typer.echo("Have an administrator run `docportrait audit --prune`.")
    if left:
        raise DocportraitError(
            "".join(["NOT erased:", *(f"\n  {what}" for what in left), "\nMend that, and run it again."])
        )


def _list(counts: Mapping[str, int]) -> None:
    for what, count in counts.items():
        typer.echo(f"{count:>9,} {what}")
