"""What the imitations of PyTorch and CuPy share: a current stream, and a caching allocator."""

from contextlib import contextmanager

import numpy as np
from producers import DEFAULT_KIND, Block, pinned_like
from raw_cuda import call, create

import restride as rs


class Library:
    def __init__(self):
        self.current, self.spare = None, {}

    @property
    def handle(self):
        return self.current.handle if self.current else 0

    @contextmanager
    def using(self, stream):
        previous, self.current = self.current, stream
        yield stream
        self.current = previous

    def empty(self, shape, dtype, strides=None, memory=None):
        memory = memory or Memory(self, np.prod(shape, dtype=int) * np.dtype(dtype).itemsize)
        return rs.Array.from_pointer(memory.ptr, shape, dtype, strides, device="cuda", owner=memory)

    def copy(self, dst, src, size):
        call("cudaMemcpyAsync", dst, src, size, DEFAULT_KIND, self.handle)

    def upload(self, values):
        view, values = self.empty(values.shape, values.dtype), np.ascontiguousarray(values)
        self.copy(view.pointer, values.ctypes.data, values.nbytes)
        return view

    def download(self, view):
        """Of an array that has no gaps and no flips."""
        stored = pinned_like(np.zeros(view.size, view.dtype))
        self.copy(stored.ctypes.data, view.pointer, view.nbytes)
        call("cudaStreamSynchronize", self.handle)
        return np.ndarray(view.shape, view.dtype, stored, 0, view.strides).copy()

    def adopt(self, producer):
        """Import through DLPack, on the current stream."""

        class Ordered:
            def __dlpack__(_, **options):
                return producer.__dlpack__(stream=self.handle or 1)

        return rs.asarray(Ordered())


class Memory:
    """Once dropped, it is at once given to the next request of its size on the same stream."""

    device_id = 0

    def __init__(self, library, size):
        self.spare = library.spare.setdefault((library.handle, int(size)), [])
        self.block = self.spare.pop() if self.spare else Block(size)
        self.ptr = self.block.address

    def __del__(self):
        self.spare.append(self.block)


class Stream:
    """It is never destroyed."""

    def __init__(self, non_blocking=True):
        self.handle = create("cudaStreamCreateWithFlags", 1)

    def __cuda_stream__(self):
        return 0, self.handle

    def synchronize(self):
        call("cudaStreamSynchronize", self.handle)
