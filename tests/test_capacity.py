import os

import pytest

from docportrait.capacity import default_processes

GB = 1 << 30


@pytest.mark.parametrize(
    ("cores", "group", "files", "processes"),
    [
        (4, None, {}, 6),
        (64, "0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 18),
        (64, "0::/", {"cpu.max": "250000 100000"}, 5),
        (2, "0::/", {"cpu.max": "800000 100000"}, 4),
        (64, "0::/system.slice/a.service", {"system.slice/cpu.max": "200000 100000"}, 4),
        (64, "0::/", {"memory.max": 6 * GB}, 6),
        (64, "0::/", {"memory.max": GB // 2}, 3),
        (64, "3:cpu,cpuacct:/docker/1", {"cpu,cpuacct/cpu.cfs_quota_us": 300, "cpu,cpuacct/cpu.cfs_period_us": 100}, 5),
        (8, "3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 10),
        (64, "4:memory:/", {"memory/memory.limit_in_bytes": 4 * GB}, 4),
    ],
)
def test_the_default_pool_fits_the_container(tmp_path, monkeypatch, cores, group, files, processes):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": group} if group else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert default_processes(tmp_path) == processes
