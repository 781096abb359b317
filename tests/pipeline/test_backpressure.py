from types import SimpleNamespace

import pytest

from docportrait.pipeline import backpressure


@pytest.mark.parametrize(("poll_seconds", "expected"), [(None, []), (0.4, []), (1.5, [0.5, 2, 5])])
def test_bulk_work_pauses_only_after_a_slow_poll_and_never_for_long(new_stack, monkeypatch, poll_seconds, expected):
    cache, clock, pauses = new_stack().deployment.cache, [0.0], []
    monkeypatch.setattr(backpressure, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=pauses.append))
    if poll_seconds:
        backpressure.give_way(cache, poll_seconds)
    for seconds in backpressure.with_pauses(cache, [0.5, 2, 60]):
        clock[0] += seconds
    assert pauses == expected
    assert backpressure.is_giving_way(cache) == bool(poll_seconds)
