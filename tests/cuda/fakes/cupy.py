"""As much of CuPy as restride and test_cuda_frameworks.py use."""

from contextlib import nullcontext
from types import SimpleNamespace

import caching

__version__ = "14.0.0"
_library = caching.Library()
_NULL_STREAM = SimpleNamespace(ptr=0)


class _Stream(caching.Stream):
    device_id = 0
    ptr = property(lambda self: self.handle)

    def __enter__(self):
        self.use = _library.using(self)
        return self.use.__enter__()

    def __exit__(self, *error):
        self.use.__exit__(None, None, None)


cuda = SimpleNamespace(
    Stream=_Stream,
    Device=nullcontext,
    get_current_stream=lambda device_id=-1: _library.current or _NULL_STREAM,
    alloc=lambda size: caching.Memory(_library, size),
)


class ndarray:
    __dlpack__ = None

    def __init__(self, shape, dtype, memptr=None, strides=None, view=None):
        self.view = view = _library.empty(shape, dtype, strides, memptr) if view is None else view
        self.shape, self.dtype, self.strides = view.shape, view.dtype, view.strides
        self.data = SimpleNamespace(ptr=view.pointer, device_id=0)

    @property
    def T(self):
        return _wrap(self.view.T)

    def get(self):
        return _library.download(self.view)

    def copy(self):
        copied = ndarray(self.shape, self.dtype)
        copyto(copied, self)
        return copied


def _wrap(view):
    return ndarray(None, None, view=view)


def asarray(values):
    return _wrap(_library.upload(values))


def copyto(dst, src):
    _library.copy(dst.data.ptr, src.data.ptr, dst.view.nbytes)


def from_dlpack(producer):
    return _wrap(_library.adopt(producer))
