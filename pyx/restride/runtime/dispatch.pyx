"""The runtime's front door. Host work goes straight to the engine; the rest loads on first use."""

from importlib import import_module

from restride.host import allocator

cimport numpy as cnp
from cpython.object cimport PyObject

from restride.host.allocator cimport new_ndarray
from restride.host.engine cimport describe_move, run_batch
from restride.plan.batch cimport Batch, new_batch
from restride.plan.element cimport UINT8, dtype_of
from restride.plan.view cimport HOST, Span, on_host, span_of
from restride.runtime.devices cimport public_device

cnp.import_array()

cdef object loaded_calls = None
UNKNOWN_STREAM = Ellipsis


cdef object calls():
    global loaded_calls
    if loaded_calls is None:
        loaded_calls = import_module("restride.runtime.calls")
    return loaded_calls


cdef object allocate_at(Location* at, extent_t size, object stream):
    """Allocate on `at.device` and point `at` there. Returns the memory's owner."""
    if at.device.target == HOST:
        owner = new_ndarray(dtype_of(UINT8), 1, &size, NULL, True)
        at.handle, at.offset = NULL, <size_t>cnp.PyArray_DATA(owner)
    else:
        owner, address = calls().allocate(public_device(at.device), size, stream)
        at.handle, at.offset = <PyObject*>owner if address is None else NULL, address or 0
    at.owner = <PyObject*>owner
    return owner


cdef object library_stream(DeviceId device, size_t handle, object foreign):
    """A Stream for another library's handle. `foreign` keeps the handle valid, or is None."""
    return calls().borrow(public_device(device), handle, foreign)


cdef tuple use_of(const Location* at, object current, object lent=None):
    """Describes an array on a device for `run_batches`.

    `current` is the Stream on which its library orders both its work and the reuse of its memory,
    or None for the device's default stream, or UNKNOWN_STREAM if the library does not say. If the
    caller gives another library's stream, `lent` is called with the array and that stream.
    """
    return public_device(at.device), <object>at.owner, current, lent


cdef size_t hand_to_consumer(tuple use, object consumer) except? 0:
    """Have an array ready on a DLPack consumer's stream. Returns the stream's handle.

    `consumer` may be UNKNOWN_STREAM, to have it ready on its own current stream.
    """
    return calls().hand_to_consumer(use, consumer)


cdef int run_batches(list batches, object stream, list uses) except -1:
    """Run sealed Batches one after the other.

    `stream` is the caller's `stream=`. `uses` has a `use_of` each array on a device, or is None.
    """
    if stream is not None or uses is not None:
        calls().run(batches, stream, uses or [])
        return 0
    for batch in batches:
        run_batch(<Batch>batch)
    return 0


cdef int await_stream(object stream) except -1:
    """Let the caller's `stream=` finish, before the host touches an array outside a Move."""
    if stream is not None:
        calls().await_stream(stream)
    return 0


cdef int await_writes(const View* view) except -1:
    """Let restride's own queued downloads into a host view finish."""
    cdef Span span
    if loaded_calls is not None:
        span = span_of(view)
        loaded_calls.await_writes(span.start, span.stop)
    return 0


cdef str describe_route(const Move* move):
    if on_host(move.dst.at.device) and on_host(move.src.at.device):
        return f"route: on the host\n{describe_move(move)}"
    cdef Batch batch = new_batch(True)
    batch.add(move)
    return calls().describe(batch)


def empty_cache():
    """Give back the memory that restride keeps for reuse, on the host and on every device."""
    if loaded_calls is not None:
        loaded_calls.empty_cache()
    allocator.empty_cache()


def memory_stats():
    """Counters of the host's memory, and under "targets" those of each other target in use."""
    targets = {} if loaded_calls is None else loaded_calls.memory_stats()
    return allocator.memory_stats() | {"targets": targets}
