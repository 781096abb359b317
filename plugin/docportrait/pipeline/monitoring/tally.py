"""Running counts of what the workers did, for `status` and the metrics."""

import time
from collections import Counter
from collections.abc import Mapping

from docportrait.cache.client import DAY
from docportrait.pipeline.deployment import Deployment


def count(deployment: Deployment, source: str, amounts: Mapping[str, int]) -> None:
    """By status, by `noise:<reason>`, and `with_text`."""
    deployment.cache.add(f"tally:{source}", amounts, 30 * DAY)
    deployment.cache.add(f"tally:{_minute()}:{source}", amounts, 180)


def progress(deployment: Deployment, table: str, records: int) -> None:
    """For the progress bar of a `backfill`, if one has named its table."""
    if table:
        deployment.cache.add(table, {"done": records}, 3600)


def totals(deployment: Deployment, source: str) -> Counter[str]:
    return _read(deployment, f"tally:{source}")


def last_minute(deployment: Deployment, source: str) -> Counter[str]:
    return _read(deployment, f"tally:{_minute() - 1}:{source}")


def _read(deployment: Deployment, table: str) -> Counter[str]:
    return Counter({key: int(value) for key, value in deployment.cache.table(table).items()})


def _minute() -> int:
    return int(time.time() // 60)
