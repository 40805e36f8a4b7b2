"""The host as a target. Its copies are done on return, so its streams are always empty."""

from operator import index

from restride.runtime.enums import IoDirection
from restride.runtime.target import API_VERSION

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo, PyObject_CheckBuffer
from libc.string cimport memmove

from restride.host.allocator cimport allocate, release
from restride.runtime.target cimport TargetWrapper


@cython.final
cdef class HostBuffer:
    """Bytes from the host's `malloc`. Views that were taken before `free` stay valid."""

    cdef void* data
    cdef Py_ssize_t size
    cdef Py_ssize_t views
    cdef bint freed

    def __dealloc__(self):
        release(self.data)

    def __len__(self):
        return self.size

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        if self.freed or not self.data:
            raise ValueError(f"this buffer of {self.size} bytes is used after it was freed")
        PyBuffer_FillInfo(buffer, self, self.data, self.size, False, flags)
        self.views += 1

    def __releasebuffer__(self, Py_buffer* buffer):
        self.views -= 1
        self.release_if_unused()

    cdef void release_if_unused(self) noexcept:
        if self.freed and not self.views:
            release(self.data)
            self.data = NULL


cdef object bytes_of(object memory, str name, object offset, object size):
    if not PyObject_CheckBuffer(memory):
        raise ValueError(f"the direction is HtoH, but {name} is not host memory: {memory!r}")
    whole = memoryview(memory)
    if not 0 <= index(offset) <= index(offset) + index(size) <= whole.nbytes:
        raise ValueError(f"{size} bytes at offset {offset} leave {name}, of {whole.nbytes} bytes")
    return whole.cast("B")[offset:offset + size] if whole.nbytes else bytearray()


cdef class HostTarget(TargetWrapper):
    name = "cpu"
    api_version = API_VERSION
    dlpack_device_type = 1
    survives_fork = True

    def num_devices(self):
        return 1

    def malloc(self, size, device=0):
        """A writable buffer that starts on a multiple of 64 bytes."""
        cdef HostBuffer buffer = HostBuffer()
        if index(size) < 0 or device != 0:
            raise ValueError(f"cannot allocate {size} bytes on cpu:{device}")
        buffer.data = NULL if size >> 62 else allocate(size)
        if not buffer.data:
            raise MemoryError(f"cannot allocate {size} bytes on the host")
        buffer.size = size
        return buffer

    def free(self, HostBuffer handle not None):
        if handle.freed:
            raise ValueError(f"this buffer of {handle.size} bytes was freed already")
        handle.freed = True
        handle.release_if_unused()

    def memcpy_sync(self, dst, dst_offset, src, src_offset, size, direction):
        if direction != IoDirection.HtoH:
            raise ValueError(f"the host copies only HtoH, not {IoDirection(direction)}")
        cdef unsigned char[::1] to = bytes_of(dst, "dst", dst_offset, size)
        cdef const unsigned char[::1] source = bytes_of(src, "src", src_offset, size)
        if to.shape[0]:
            with nogil:
                memmove(&to[0], &source[0], to.shape[0])
