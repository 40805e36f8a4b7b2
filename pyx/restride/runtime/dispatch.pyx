"""Sends Moves to the target that can run them."""

cimport numpy as cnp
from cpython.object cimport PyObject

from restride.host.allocator cimport new_ndarray
from restride.host.engine cimport describe_move, run_batch
from restride.plan.element cimport UINT8, dtype_of

cnp.import_array()


cdef object allocate_at(Location* at, extent_t size, object stream):
    """Allocate on `at.device` and point `at` there. Returns the memory's owner."""
    owner = new_ndarray(dtype_of(UINT8), 1, &size, NULL, True)
    at.handle, at.offset, at.owner = NULL, <size_t>cnp.PyArray_DATA(owner), <PyObject*>owner
    return owner


cdef int run_batches(list batches, object stream) except -1:
    """Run sealed Batches one after the other."""
    if stream is not None:
        raise TypeError(f"{stream!r} is not a stream")
    for batch in batches:
        run_batch(<Batch>batch)
    return 0


cdef str describe_route(const Move* move):
    return f"route: on the host\n{describe_move(move)}"
