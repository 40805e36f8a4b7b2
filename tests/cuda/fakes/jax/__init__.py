"""As much of JAX on a GPU as restride and test_cuda_frameworks.py use."""

from types import SimpleNamespace

import numpy as np
from producers import WithDLPack

_GPU = SimpleNamespace(local_hardware_id=0)
core = SimpleNamespace(Tracer=type("Tracer", (), {}))
dtypes = SimpleNamespace(canonicalize_dtype=lambda d: np.dtype("f4") if d == "f8" else d)


class Array(WithDLPack):
    def devices(self):
        return {id(_GPU)}

    def __array__(self, dtype=None, copy=None):
        return self.read()


def local_devices(backend):
    return [_GPU]


def device_put(values, device=None):
    return Array(values)
