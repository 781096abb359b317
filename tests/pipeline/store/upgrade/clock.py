"""The evening on which the fixture was made, so that it never ages."""

import time
from datetime import UTC, datetime, timedelta

from docportrait.pipeline.alerting import ecs

EVENING = datetime(2026, 11, 18, 20, tzinfo=UTC)
_REAL = time.time_ns


def travel(setattr, **after):
    """Sets this process's clock, which then runs on."""
    shift = EVENING + timedelta(**after) - datetime.now(UTC)

    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + shift

    setattr(time, "time_ns", lambda: _REAL() + int(shift.total_seconds() * 1e9))
    setattr(ecs, "datetime", Shifted)
