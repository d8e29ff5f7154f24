"""The memory and cores that this process may use: in a container or a job, far fewer than the host has."""

import math
import os
import resource
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")


@dataclass(frozen=True)
class Ram:
    total: int
    free: int
    """With the file cache, which the kernel gives back."""

    @property
    def used(self) -> int:
        return self.total - self.free


def ram() -> Ram:
    """The host's memory, or that of the tightest control group around this process."""
    import psutil

    host = psutil.virtual_memory()
    total, free = host.total, host.available
    for group in _groups("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            if (limit := _number(group / limit_file)) is None:
                continue
            words = _words(group / "memory.stat")
            counts = dict(zip(words[::2], words[1::2], strict=False))
            cache = sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
            total = min(total, limit)
            free = min(free, limit, limit - (_number(group / usage_file) or 0) + cache)
    return Ram(total, max(free, 0))


def free_memory() -> int:
    """Bytes that this process can still allocate, under `ulimit` too."""
    import psutil

    free, held = ram().free, psutil.Process().memory_info()
    for kind, used in ((resource.RLIMIT_AS, held.vms), (resource.RLIMIT_DATA, getattr(held, "data", 0))):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free = min(free, limit - used)
    return max(free, 0)


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def usable_cores() -> int:
    cores = len(allowed_cores())
    for group in _groups("cpu"):
        words = _words(group / "cpu.max")
        words = words or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return max(cores, 1)


def kernel_kills() -> int:
    """How many processes the kernel has killed for memory since it booted."""
    words = _words(ROOT / "proc/vmstat")
    return int(words[words.index("oom_kill") + 1]) if "oom_kill" in words else 0


# Control groups of version 2, then of version 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def _groups(controller: str) -> Iterator[Path]:
    """This process's control group and those around it, each of which may set a limit."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            inner = Path(name.lstrip("/"))
            yield from (ROOT / "sys/fs/cgroup" / controllers / part for part in (inner, *inner.parents))


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _number(file: Path) -> int | None:
    text = _text(file).strip()
    return int(text) if text.isdigit() else None
