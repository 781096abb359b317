"""`docportrait forget`."""

from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, open_deployment
from docportrait.errors import DocportraitError


def forget(user: Annotated[str, typer.Argument(help="In any spelling.")], config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Erase what docportrait holds about a person: portrait, scores, alerts and verdicts."""
    from docportrait.pipeline.store.forget import NOT_ERASED, forget

    deployment = open_deployment(config)
    deployment.require_installed()
    erased = forget(deployment, deployment.person(user))
    typer.echo("\n".join(f"{count:>9,} {what}" for what, count in erased.items()) or f"Nothing is held about {user!r}.")
    if any(what.startswith(NOT_ERASED) for what in erased):
        raise DocportraitError("Some records still carry their results. Lift what stands in the way, and run it again.")
