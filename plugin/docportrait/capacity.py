"""How many worker processes fit, also where a container or a systemd unit has only a share of the machine."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

PROCESS_KB = 1_000_000  # a process that has grown past this is replaced
_MOST_CORES = 16
# Processes beyond the number of cores, so that live scoring finds a free one during a fit and a long assessment.
_SPARE = 2


def default_processes(root: Path = Path("/"), spare: int = _SPARE) -> int:
    cores = [len(os.sched_getaffinity(0)), _MOST_CORES]
    fitting = []
    for group in _control_groups(root):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if quota:
            cores.append(math.ceil(quota[0] / quota[1]))
        for limit in _numbers(group / "memory.max") or _numbers(group / "memory.limit_in_bytes"):
            fitting.append(limit // 1024 // PROCESS_KB)
    return max(min([min(cores) + spare, *fitting]), 1 + spare)


def _control_groups(root: Path) -> Iterator[Path]:
    """Yields the folders of this process's cgroups and of those above them, in version 1 or 2."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        group = Path(path.lstrip("/"))
        yield from (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """Reads cgroup limits. Empty if a file is missing or sets no limit ("max" or -1)."""
    try:
        words = [word for file in files for word in file.read_text().split()]
    except OSError:
        return []
    return list(map(int, words)) if all(map(str.isdigit, words)) else []
