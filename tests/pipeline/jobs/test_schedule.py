import time
from dataclasses import replace

import pytest

from docportrait.pipeline.jobs.schedule import PERIODIC, run_periodic


@pytest.mark.parametrize(("interval", "found_work", "queued"), [(0.01, True, 1), (0.01, False, 0), (60, True, 0)])
def test_a_poll_with_work_that_outlasts_its_interval_is_followed_at_once(
    new_stack, monkeypatch, interval, found_work, queued
):
    stack, polled = new_stack().prepare(), []

    def poll(deployment, source):
        polled.append(source)
        time.sleep(0.02)
        return found_work

    monkeypatch.setitem(PERIODIC, "poll", replace(PERIODIC["poll"], run=poll, seconds=interval))
    run_periodic(stack.deployment, "poll", source=stack.index)
    assert polled == [stack.index]
    assert stack.deployment.broker.queued() == queued
