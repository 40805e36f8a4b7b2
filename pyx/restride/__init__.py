"""Move N-dimensional arrays between layouts, dtypes and devices at the speed of the memory."""

from restride.host.allocator import empty_cache, memory_stats
from restride.host.pool import get_num_threads, set_num_threads
from restride.interop.array import Array
from restride.interop.reading import asarray
from restride.ops.converting import to
from restride.ops.copying import copyto, copyto_many, explain
from restride.ops.creating import ascontiguousarray, asfortranarray, copy, empty
from restride.ops.gathering import copy_blocks, take
from restride.ops.joining import concatenate, split_copy, stack
from restride.ops.padding import pad
from restride.runtime.devices import devices

__all__ = [
    "Array",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "concatenate",
    "copy",
    "copy_blocks",
    "copyto",
    "copyto_many",
    "devices",
    "empty",
    "empty_cache",
    "explain",
    "get_num_threads",
    "memory_stats",
    "pad",
    "set_num_threads",
    "split_copy",
    "stack",
    "take",
    "to",
]
