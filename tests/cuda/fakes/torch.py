"""As much of a CUDA build of PyTorch as restride and test_cuda_frameworks.py use."""

from types import SimpleNamespace

import caching
import numpy as np
from producers import exchange_api, pinned_like

import restride as rs

_library = caching.Library()
uint8, int32, float16, float32 = map(np.dtype, ("u1", "i4", "f2", "f4"))
version = SimpleNamespace(cuda="13.0")
_C = SimpleNamespace(_increment_version=lambda tensors: None)


class _Stream(caching.Stream):
    stream_id, device_index = 3, 0


cuda = SimpleNamespace(Stream=_Stream, stream=_library.using, _sleep=lambda cycles: None)


class Tensor:
    __dlpack_c_exchange_api__ = exchange_api(lambda: _library.handle)
    __dlpack__ = None
    requires_grad = False

    def __init__(self, view, pinned=False):
        self.view, self.recorded = view, []
        self.is_pinned, self.is_cuda = lambda: pinned, view.device.type == "cuda"

    def is_neg(self):
        return False

    is_conj = is_neg

    def detach(self):
        return Tensor(self.view, self.is_pinned())

    @property
    def T(self):
        return Tensor(self.view.T)

    def record_stream(self, stream):
        self.recorded.append(stream)

    def cuda(self):
        return Tensor(_library.upload(self.numpy()))

    def cpu(self):
        return from_numpy(_library.download(self.view)) if self.is_cuda else self

    def numpy(self):
        return np.asarray(self.view)

    def copy_(self, other):
        _library.copy(self.view.pointer, other.view.pointer, self.view.nbytes)
        return self

    def clone(self):
        return Tensor(_library.empty(self.view.shape, self.view.dtype)).copy_(self)


def from_numpy(values):
    return Tensor(rs.asarray(values))


def from_dlpack(producer):
    return Tensor(_library.adopt(producer))


def empty_strided(shape, steps, *, dtype, device, pin_memory):
    strides = [step * dtype.itemsize for step in steps]
    if device == "cuda:0":
        return Tensor(_library.empty(shape, dtype, strides))
    memory = np.zeros(np.prod(shape, dtype=int), dtype)
    memory = pinned_like(memory) if pin_memory else memory
    return Tensor(rs.asarray(np.ndarray(shape, dtype, memory, 0, strides)), pin_memory)
