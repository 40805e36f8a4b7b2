"""JAX arrays. This module is imported only once the user has passed one."""

import jax
import numpy as np

from restride.interop.dlpack cimport read_dlpack
from restride.interop.library cimport Library
from restride.plan.element cimport BOOL
from restride.plan.view cimport HOST, View, is_dense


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
        if view.at.device.target != HOST or view.element.scalar < BOOL or not is_dense(view, False):
            return False
        # Unless 64-bit types are enabled, JAX would narrow them without a word.
        dtype = (<object>view.dtype).newbyteorder("=")
        return jax.dtypes.canonicalize_dtype(dtype) == dtype

    cdef object finish(self, object allocated):
        """JAX adopts a 64-byte-aligned host array without copying it."""
        return jax.device_put(allocated, jax.local_devices(backend="cpu")[0], may_alias=True)


LIBRARY = Jax(keeps_byte_order=False)
