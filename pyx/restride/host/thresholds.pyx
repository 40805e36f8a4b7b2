"""The sizes at which the engine changes its ways."""

from restride.host.machine import last_level_cache_bytes


def swap_thresholds(streaming, per_thread):
    """Set the sizes at which streaming and each further thread start. Returns the old ones."""
    previous = thresholds.streaming, thresholds.per_thread
    thresholds.streaming, thresholds.per_thread = streaming, per_thread
    thresholds.fetching = streaming // 3
    return previous


thresholds.paging = 128 << 20
# A larger last-level cache serves so many cores that a copy cannot count on all of it.
swap_thresholds(min(last_level_cache_bytes(), 64 << 20), 256 << 10)
