"""JAX arrays. This module is imported only once the user has passed one."""

import jax
import jax.dlpack
import numpy as np

from restride.interop.array cimport ARRAYS, Array
from restride.interop.dlpack cimport read_dlpack
from restride.interop.library cimport Library
from restride.plan.element cimport BOOL
from restride.plan.view cimport HOST, View, is_dense
from restride.runtime.devices cimport CUDA


cdef object jax_device(int index):
    """JAX's name for a GPU, or None if JAX does not use it."""
    try:
        devices = jax.local_devices(backend="cuda")
    except RuntimeError:
        return None
    return {device.local_hardware_id: device for device in devices}.get(index)


cdef object on_cpu():
    return jax.sharding.SingleDeviceSharding(jax.local_devices(backend="cpu")[0])


cdef class Jax(Library):
    cdef object read(self, object array, View* view):
        if isinstance(array, jax.core.Tracer):
            raise TypeError("a traced JAX value has no memory: call restride outside jax.jit")
        if len(array.devices()) > 1:  # only JAX can put the shards together
            owner = Library.read(self, np.asarray(array), view)
        else:
            owner = read_dlpack(array, view)
        view.writable = False  # its capsules do not say so
        return owner

    cdef bint holds(self, const View* view) except -1:
        if view.at.device.target not in (HOST, CUDA) or view.element.scalar < BOOL:
            return False
        if view.at.device.target == CUDA and jax_device(view.at.device.index) is None:
            return False
        # Unless 64-bit types are enabled, JAX would narrow them without a word.
        dtype = (<object>view.dtype).newbyteorder("=")
        return is_dense(view, False) and jax.dtypes.canonicalize_dtype(dtype) == dtype

    cdef object allocate(self, View* view, object stream):
        if view.at.device.target == HOST:
            return Library.allocate(self, view, stream)
        return ARRAYS.allocate(view, stream)

    cdef object finish(self, object allocated):
        """JAX adopts an aligned array without copying it."""
        if type(allocated) is not Array:
            # In half the time of `device_put`.
            return jax.make_array_from_callback(allocated.shape, on_cpu(), lambda _: allocated)
        if not allocated.size:
            empty = np.empty(allocated.shape, allocated.dtype)
            return jax.device_put(empty, jax_device(allocated.device.index))
        return jax.dlpack.from_dlpack(allocated)


LIBRARY = Jax(keeps_byte_order=False)
