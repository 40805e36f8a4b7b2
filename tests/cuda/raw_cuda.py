"""CUDA as another library in the same process would use it, on the stand-in or on a GPU."""

import os
from collections import Counter
from contextlib import contextmanager
from ctypes import byref, c_long, c_size_t, c_ulonglong, c_void_p

import pytest

from restride_cuda.libraries import open_library

ON_STANDIN = "STANDIN_KERNELS" in os.environ
cudart = open_library("cudart")

standin_only = pytest.mark.standin


def call(function, *arguments):
    """Integers are passed as 64 bits, which suits pointers, sizes and flags alike."""
    status = cudart[function](*(c_size_t(a) if type(a) is int else a for a in arguments))
    assert status == 0, f"{function} gave error {status}"


def create(function, *arguments):
    """Calls a function whose first argument receives a handle."""
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle.value


def count(name):
    """One of the stand-in's counters: a function's calls, a kernel's launches, or live objects."""
    cudart.standin_count.restype = c_long
    return cudart.standin_count(name.encode())


WORK = ("rows", "tiles", "shuffle", "deposit", "cudaMemcpyAsync", "cudaMemcpy2DAsync")
WAITS = ("cudaStreamSynchronize", "cudaEventSynchronize", "cudaDeviceSynchronize", "cudaFree")


@contextmanager
def counting(names=(*WORK, "cudaMemcpyPeerAsync", *WAITS)):
    """Afterwards, the Counter has what grew meanwhile."""
    before, grown = {name: count(name) for name in names}, Counter()
    yield grown
    grown.update(
        {name: count(name) - before[name] for name in names if count(name) != before[name]}
    )


class ForeignStream:
    """Another library's stream."""

    def __init__(self):
        self.handle = create("cudaStreamCreateWithFlags", 1)

    def __del__(self):
        call("cudaStreamDestroy", self.handle)

    def __cuda_stream__(self):
        return 0, self.handle

    def synchronize(self):
        call("cudaStreamSynchronize", self.handle)


def order(later, earlier):
    """Have one stream's handle wait for another's."""
    event = create("cudaEventCreateWithFlags", 2)
    call("cudaEventRecord", event, earlier)
    call("cudaStreamWaitEvent", later, event, 0)
    call("cudaEventDestroy", event)


class Graph:
    """Captures what its `with` block queues on a stream, in the strictest mode."""

    def __init__(self, stream):
        self.stream, self.ready = stream.handle, None

    def __enter__(self):
        call("cudaStreamBeginCapture", self.stream, 0)
        return self

    def __exit__(self, *error):
        graph = c_void_p()
        call("cudaStreamEndCapture", self.stream, byref(graph))
        self.ready = create("cudaGraphInstantiate", graph, c_ulonglong(0))
        call("cudaGraphDestroy", graph)

    def __del__(self):
        if self.ready:
            call("cudaGraphExecDestroy", self.ready)

    def run(self):
        call("cudaGraphLaunch", self.ready, self.stream)
        call("cudaStreamSynchronize", self.stream)
