"""Arrays of imagined CUDA libraries, which have memory and streams of their own."""

import ctypes
from ctypes import c_int, c_void_p, py_object

import numpy as np
from handmade import EXPORT, STREAM, Tensor, Versioned, exchange_capsule, python_function
from raw_cuda import ForeignStream, call, create, order

import restride as rs

DEFAULT_KIND = 4  # of a copy


class Block:
    """Pinned or device memory."""

    def __init__(self, size, pinned=False):
        self.pinned = pinned
        size = max(int(size), 1)
        self.address = create("cudaHostAlloc", size, 0) if pinned else create("cudaMalloc", size)

    def __del__(self):
        call("cudaFreeHost" if self.pinned else "cudaFree", self.address)


def pinned_like(values):
    """An ndarray in memory that another library has pinned."""
    block = Block(values.nbytes, pinned=True)
    array = np.asarray(
        rs.Array.from_pointer(block.address, values.shape, values.dtype, owner=block)
    )
    array[...] = values
    return array


class Foreign:
    """A dense array on the device. Its own work is only queued, on the stream `handle`."""

    def __init__(self, values):
        self.stream, self.kept = ForeignStream(), []
        self.handle, block = self.stream.handle, Block(values.nbytes)
        self.view = rs.Array.from_pointer(
            block.address, values.shape, values.dtype, device="cuda", owner=block
        )
        self.write(values)

    def write(self, values):
        self.kept.append(pinned_like(values))
        self.queue_copy(self.view.pointer, self.kept[-1].ctypes.data)

    def read(self):
        values = pinned_like(np.zeros(self.view.shape, self.view.dtype))
        self.queue_copy(values.ctypes.data, self.view.pointer)
        self.stream.synchronize()
        return values.copy()

    def queue_copy(self, dst, src):
        call("cudaMemcpyAsync", dst, src, self.view.nbytes, DEFAULT_KIND, self.handle)


class WithDLPack(Foreign):
    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream not in (0, 2)
        if stream != -1:
            order(stream or 1, self.handle)
        return self.view.__dlpack__(stream=-1, max_version=max_version)


class WithInterface(Foreign):
    changes = ()

    @property
    def __cuda_array_interface__(self):
        view = self.view
        return {
            "version": 3,
            "shape": view.shape,
            "typestr": view.dtype.str,
            "data": (view.pointer, False),
            "stream": self.handle,
        } | dict(self.changes)


_open_capsule = python_function("PyCapsule_GetPointer", c_void_p, py_object, ctypes.c_char_p)
_rename_capsule = python_function("PyCapsule_SetName", c_int, py_object, ctypes.c_char_p)


def exchange_api(current_stream):
    """DLPack's table of C functions, for objects that have a `view`. It orders nothing."""

    def export_managed(array, out):
        capsule = array.view.__dlpack__(max_version=(1, 0), **unordered(array.view))
        c_void_p.from_address(out).value = _open_capsule(capsule, b"dltensor_versioned")
        return _rename_capsule(capsule, b"used_dltensor_versioned")

    def export_borrowed(array, out):
        array.lent = array.view.__dlpack__(max_version=(1, 0), **unordered(array.view))
        managed = _open_capsule(array.lent, b"dltensor_versioned")
        ctypes.memmove(out, managed + Versioned.tensor.offset, ctypes.sizeof(Tensor))
        return 0

    def stream(kind, index, out):
        c_void_p.from_address(out).value = current_stream()
        return 0

    return exchange_capsule(
        export_managed=EXPORT(export_managed),
        export_borrowed=EXPORT(export_borrowed),
        current_stream=STREAM(stream),
    )


def unordered(view):
    return {"stream": -1} if view.device.type == "cuda" else {}


class WithExchangeApi(WithDLPack):
    """The library's current stream is that of its newest array."""

    __dlpack_c_exchange_api__ = exchange_api(lambda: WithExchangeApi.current)

    def __init__(self, values):
        super().__init__(values)
        WithExchangeApi.current = self.handle
