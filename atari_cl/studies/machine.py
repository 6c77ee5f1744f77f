"""How many runs this machine takes at once, and on which GPUs."""

import os
from itertools import cycle, islice
from pathlib import Path

CORES_PER_GPU_RUN = 2
RUNS_PER_GPU = 8
MEMORY_SHARE = 0.85  # the rest is for the system and the study's own process
CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The process's own allocation."""
    quotas = [int(quota) // int(period) for quota, period in _cgroup_limits("cpu.max")]
    return max(1, min([os.process_cpu_count() or 1, *quotas]))


def usable_memory() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [int(limit) for (limit,) in _cgroup_limits("memory.max")]
    return int(MEMORY_SHARE * min([installed, *limits]))


def gpu_names(count: int) -> list[str]:
    """What CUDA_VISIBLE_DEVICES must say to give a process each of the GPUs that we see."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else map(str, range(count))
    return [name.strip() for name in names][:count]


def cores_per_run(threads: int, on_gpu: bool) -> int:
    return max(threads, CORES_PER_GPU_RUN if on_gpu else 1)


def runs_at_once(gpus: int, threads: int, memory_per_run: int) -> int:
    limits = [usable_cores() // cores_per_run(threads, gpus > 0), usable_memory() // memory_per_run]
    if gpus:
        limits.append(gpus * RUNS_PER_GPU)
    return max(1, min(limits))


def share_out(gpus: list[str], runs: int) -> list[str | None]:
    """One slot per run: the GPUs in turn, or None for the CPU."""
    return list(islice(cycle(gpus), runs)) if gpus else [None] * runs


def _cgroup_limits(name: str) -> list[list[str]]:
    """What a container or a Slurm job allows, at each level from this process's group up."""
    membership = Path("/proc/self/cgroup")
    group = Path(
        membership.read_text().rpartition("0::/")[2].strip() if membership.exists() else ""
    )
    files = [CGROUPS / level / name for level in [group, *group.parents]]
    limits = [file.read_text().split() for file in files if file.exists()]
    return [limit for limit in limits if limit[0] != "max"]
