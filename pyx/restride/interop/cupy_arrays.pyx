"""CuPy arrays. This module is imported only once the user has passed one."""

import cupy

from cpython.object cimport PyObject

from restride.interop.addresses cimport set_address, set_layout
from restride.interop.library cimport Library
from restride.plan.element cimport BFLOAT16, BOOL, needs_ml_dtypes
from restride.plan.view cimport DeviceId, View, shape_of, size_of, strides_of
from restride.runtime.devices cimport CUDA, cuda_device

cdef bint HAS_BFLOAT16 = int(cupy.__version__.split(".")[0]) >= 14


cdef class CuPy(Library):
    cdef object read(self, object array, View* view):
        """Its attributes say more than DLPack can, and reading them queues nothing."""
        memory = array.data
        set_layout(view, array.shape, array.dtype, array.strides)
        set_address(view, memory.ptr)
        view.at.device = cuda_device(max(memory.device_id, 0))  # foreign empty memory has -1
        view.at.owner, view.writable = <PyObject*>array, True
        return array

    cdef object current_stream(self, object owner, DeviceId device):
        stream = cupy.cuda.get_current_stream(device.index)
        return self.stream_with(device, stream.ptr, stream)

    cdef bint holds(self, const View* view) except -1:
        if view.at.device.target != CUDA or view.element.scalar < BOOL:
            return False
        if view.element.scalar == BFLOAT16:
            return HAS_BFLOAT16 and not (<object>view.dtype).names
        return not needs_ml_dtypes(view.element.scalar)

    cdef object allocate(self, View* view, object stream):
        size, dtype = size_of(view) * view.element.size, <object>view.dtype
        with cupy.cuda.Device(view.at.device.index):
            if size:
                array = cupy.ndarray(shape_of(view), dtype, cupy.cuda.alloc(size), strides_of(view))
            else:
                array = cupy.ndarray(shape_of(view), dtype)
        return self.read(array, view)


LIBRARY = CuPy(keeps_byte_order=False)
