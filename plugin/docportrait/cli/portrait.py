"""`docportrait portrait`."""

import json
from typing import Annotated

import typer

from docportrait.cli.options import DEFAULT_CONFIG, ConfigFile, Reason, open_installed
from docportrait.errors import InputError

_RECENT_DAYS = 30


def portrait(
    user: Annotated[str, typer.Argument(metavar="USER", help="The user, in any spelling that the logs use.")],
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Annotated[bool, typer.Option("--json", help="The portrait as a JSON object.")] = False,
    why: Reason = "",
) -> None:
    """Show the topics of a user's documents."""
    from docportrait.detection.calendar import date_of
    from docportrait.pipeline.audit import record_view
    from docportrait.triage.days import days_of, topic_shares, unknown_user
    from docportrait.triage.person import topics_of
    from docportrait.triage.printing import plain, print_table

    deployment = open_installed(config)
    user, model = deployment.person(user), deployment.models.newest()
    record_view(deployment, "portrait", user, why, json=as_json)
    days = days_of(deployment, user, _RECENT_DAYS)
    topics = topics_of(deployment, model, user) if model else []
    if not (model and topics):
        if not days:
            raise unknown_user(user)
        raise InputError(
            f"{user!r}, last active on {date_of(days[-1].day)}, has no portrait. It is fitted each day on the "
            f"documents of the {deployment.config.detection.window_days} days before."
        )
    shares = topic_shares(days) + [0.0] * len(topics)
    order = sorted(range(len(topics)), key=lambda number: -shares[number])
    if as_json:
        listed = [{"number": n, "share": shares[n], "words": topics[n]} for n in order]
        print(json.dumps({"user": user, "model": str(date_of(model.day)), "topics": listed}, indent=2))
        return
    print(f"The topics of {plain(user)}, in the model of {date_of(model.day)}.")
    if days:
        learning = " There is little history yet." * days[-1].learning
        print(f"Shares are of their reading from {date_of(days[0].day)} to {date_of(days[-1].day)}.{learning}")
    print()
    rows = [[[str(n)], [f"{shares[n]:4.0%}"], [", ".join(topics[n]) or "(no word that may be shown)"]] for n in order]
    print_table(("Topic", "Share", "Words"), rows, unbroken="Topic")
