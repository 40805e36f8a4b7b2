"""Move N-dimensional arrays between layouts, dtypes and devices at the speed of the memory."""

from typing import TYPE_CHECKING

from restride.host.pool import get_num_threads, set_num_threads
from restride.interop.array import Array
from restride.interop.reading import asarray
from restride.lazy import offer
from restride.ops.copying import copyto, copyto_many, explain
from restride.ops.creating import ascontiguousarray, asfortranarray, copy, empty
from restride.runtime.devices import Device, devices
from restride.runtime.dispatch import empty_cache, memory_stats

if TYPE_CHECKING:
    from restride import runtime as runtime
    from restride import testing as testing
    from restride.ops.converting import to
    from restride.ops.gathering import copy_blocks, take
    from restride.ops.joining import concatenate, split_copy, stack
    from restride.ops.padding import pad
    from restride.runtime.contexts import DeviceContext, DeviceGuard
    from restride.runtime.errors import DeviceError, DeviceUnavailable
    from restride.runtime.places import Place
    from restride.runtime.streams import Event, Stream
    from restride.workload.steps import MemoryType
    from restride.workload.tensors import TensorInfo
    from restride.workload.workloads import Workload, WorkloadContext

__version__ = "0.1.0"
__all__ = [
    "Array",
    "Device",
    "DeviceContext",
    "DeviceError",
    "DeviceGuard",
    "DeviceUnavailable",
    "Event",
    "MemoryType",
    "Place",
    "Stream",
    "TensorInfo",
    "Workload",
    "WorkloadContext",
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

offer("restride", "restride.ops.converting", "to")
offer("restride", "restride.ops.gathering", "copy_blocks", "take")
offer("restride", "restride.ops.joining", "concatenate", "split_copy", "stack")
offer("restride", "restride.ops.padding", "pad")
offer("restride", "restride.runtime.contexts", "DeviceContext", "DeviceGuard")
offer("restride", "restride.runtime.errors", "DeviceError", "DeviceUnavailable")
offer("restride", "restride.runtime.places", "Place")
offer("restride", "restride.runtime.streams", "Event", "Stream")
offer("restride", "restride.testing", "testing")
offer("restride", "restride.workload.steps", "MemoryType")
offer("restride", "restride.workload.tensors", "TensorInfo")
offer("restride", "restride.workload.workloads", "Workload", "WorkloadContext")
# It takes any library's arrays, so it is built above the runtime, which cannot offer it itself.
offer("restride.runtime", "restride.ops.boxes", "strided_memcpy")
