"""Checks what callers pass to the targets' public methods."""

from operator import index

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.memoryview cimport PyMemoryView_GET_BUFFER


cdef extent_t check_size(object size) except -1:
    """The bytes to allocate for a request: at least one, so that each block has an address."""
    if index(size) < 0:
        raise ValueError(f"cannot allocate {size} bytes")
    if size >> 62:
        raise MemoryError(f"cannot allocate {size} bytes")
    return max(size, 1)


cdef void* address_in(object memory, object offset, object size, bint written) except? NULL:
    """`memory` is an address, or a buffer that must hold `size` bytes from `offset` on."""
    if index(offset) < 0 or index(size) < 0:
        raise ValueError(f"cannot copy {size} bytes at offset {offset}")
    if not PyObject_CheckBuffer(memory):
        return <void*><size_t>(index(memory) + offset)
    buffer = memoryview(memory)
    if not buffer.c_contiguous or written and buffer.readonly:
        raise ValueError("host memory must be contiguous, and writable if it is the destination")
    if offset + size > buffer.nbytes:
        raise ValueError(f"{size} bytes at offset {offset} leave a buffer of {buffer.nbytes} bytes")
    return <char*>PyMemoryView_GET_BUFFER(buffer).buf + <size_t>offset
