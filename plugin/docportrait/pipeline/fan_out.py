"""Runs many calls of one task as a Celery group, and gathers their results.

Celery alone recovers too slowly. It sends a killed worker's task again only after the visibility timeout, which must
be longer than the longest task, and a chord never ends once Redis has lost its counter. So each call runs under a
lease, and the caller runs whichever call has neither a result nor a lease. That takes over from a dead worker within
seconds, and lets a task wait for a group without a deadlock when every other process is busy.
"""

import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from docportrait.cache import workers
from docportrait.cache.broker import BULK, Arguments
from docportrait.cache.lease import is_held, lease
from docportrait.pipeline.deployment import Deployment

_GIVING_WAY = "giving-way"
_CALLS_FOR_A_PROCESS = 16  # in one group; live scoring may begin before the next


def task_name(function: Callable[..., object]) -> str:
    return f"docportrait.{function.__name__}"


def fan_out[R](
    deployment: Deployment, task: Callable[..., R], calls: Sequence[Arguments], queue: str = BULK
) -> list[R]:
    """Runs the calls and returns their results.

    `task` takes the deployment and a call's arguments, and may run twice. Arguments and results are sent as JSON.
    """
    results, started = list[R](), time.monotonic()
    while left := calls[len(results) :]:
        some = left[: _at_once(deployment, queue, len(left))]
        results += _as_group(deployment, task, some, queue) if len(some) > 1 else [task(deployment, **some[0])]
    deployment.shared_seconds += (time.monotonic() - started) * (len(calls) > 1)
    return results


def give_way(deployment: Deployment) -> None:
    """Live scoring calls this when it finds work. For some seconds, bulk jobs then run only a few calls at a time."""
    deployment.cache.put({_GIVING_WAY: b""}, 10)


def is_giving_way(deployment: Deployment) -> bool:
    return deployment.cache.has(_GIVING_WAY)


def _at_once(deployment: Deployment, queue: str, calls: int) -> int:
    """Priorities and niceness do not reach the cluster, whose write threads a bulk job would otherwise fill."""
    if calls == 1 or not (processes := workers.processes(deployment.cache, queue)):
        return 1
    return max(processes // 3, 1) if queue == BULK and is_giving_way(deployment) else _CALLS_FOR_A_PROCESS * processes


def run_member(deployment: Deployment, task: Callable[..., object], call: Arguments, task_id: str, group: str) -> None:
    """Runs one call on a worker. Skips it if its caller has gone, or has another config or cluster."""
    if is_held(deployment.cache, _group_lease(deployment, group)):
        _run_once(deployment, task, call, task_id)


def _as_group[R](deployment: Deployment, task: Callable[..., R], calls: Sequence[Arguments], queue: str) -> list[R]:
    group, by_id = str(uuid.uuid4()), {str(uuid.uuid4()): call for call in calls}
    results: dict[str, R] = {}
    deployment.model_store.flush()
    with lease(deployment.cache, _group_lease(deployment, group)):
        deployment.broker.send_group(task_name(task), by_id, group, queue)
        while left := [task_id for task_id in by_id if task_id not in results]:
            for task_id in reversed(left):  # the workers start from the other end
                found = deployment.broker.result(task_id) or _run_once(deployment, task, by_id[task_id], task_id)
                results.update((task_id, result) for result in found)
            time.sleep(0.02 * (len(results) < len(by_id)))
    deployment.broker.forget(list(by_id))
    return [results[task_id] for task_id in by_id]


def _run_once(deployment: Deployment, task: Callable[..., Any], call: Arguments, task_id: str) -> list[Any]:
    """Returns a list with the call's result, or an empty list while another process is running it."""
    with lease(deployment.cache, task_id) as mine:
        if not mine or (found := deployment.broker.result(task_id)):
            return found if mine else []
        result = task(deployment, **call)
        deployment.broker.store_result(task_id, result)
        return [result]


def _group_lease(deployment: Deployment, group: str) -> str:
    return f"{group}:{deployment.state.get().installation}:{deployment.digest}"
