"""What this machine offers, and what the environment asks for."""

import math
import os

MOST_THREADS = 1024


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read().strip()
    except OSError:
        return ""


def integer_setting(name: str, least: int) -> int | None:
    """The value of an environment variable, if it is set."""
    text = os.environ.get(name, "").strip()
    if not text:
        return None
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {text!r}")
    return int(text)


def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """How many CPUs' worth of time the tightest enclosing cgroup allows."""
    limits = [f"{_read(f'{root}/cpu/cpu.cfs_quota_us')} {_read(f'{root}/cpu/cpu.cfs_period_us')}"]
    parts = _read(membership).rpartition("0::")[2].split("/")
    limits += [_read(f"{root}{'/'.join(parts[:n])}/cpu.max") for n in range(1, len(parts) + 1)]
    pairs = (limit.split() for limit in limits)
    return min((int(p[0]) / int(p[1]) for p in pairs if p and p[0].isdecimal()), default=math.inf)


def default_threads() -> int:
    asked = integer_setting("RESTRIDE_NUM_THREADS", 1)
    # OpenMP's variable may list a count for each level of nesting, and is not ours to reject.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if not asked and outermost.isdecimal():
        asked = int(outermost)
    if not asked:
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        asked = math.ceil(min(cpus or 1, cpu_quota()))
    return min(asked, MOST_THREADS)


def cache_bytes(level: int) -> int:
    """The size of the second or third level of cache, or 0 if the system does not say."""
    size = _read(f"/sys/devices/system/cpu/cpu0/cache/index{level}/size")
    return int(size.removesuffix("K") or 0) << 10
