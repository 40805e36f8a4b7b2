"""Brings small arguments, such as indices and scales, to the host, where the call needs them."""

from restride.interop.library cimport NUMPY
from restride.interop.reading cimport is_array, read_source
from restride.interop.recording cimport Recorder, current_recorder, swap_recorder
from restride.interop.results cimport new_result
from restride.ops.by_numpy cimport values_of
from restride.ops.job cimport transfer
from restride.plan.element cimport FLOAT32, dtype_of, needs_ml_dtypes
from restride.plan.view cimport HOST, DeviceId, copy_view
from restride.runtime.dispatch cimport await_stream

cnp.import_array()


cdef object read_argument(object argument, View* view, object stream):
    """As `read_source`. Off the plain host `stream` may still be writing it, so this waits."""
    owner = read_source(argument, view)
    if view.at.device.target != HOST:
        await_stream(stream)
    return owner


cdef cnp.ndarray host_copy(const View* source, object dtype):
    cdef View view
    cdef Recorder recorder = current_recorder()
    if recorder is not None:  # a build needs these values now
        recorder.check_readable(source)
        swap_recorder(None)
        try:
            return host_copy(source, dtype)
        finally:
            swap_recorder(recorder)
    copy_view(&view, source)
    copy = new_result(&view, dtype, NULL, DeviceId(HOST, 0), NUMPY, None).finish()
    transfer(&view, source, NULL, None, True, None)
    return copy


cdef cnp.ndarray fetch(object array, object stream):
    """The values of a small argument on the host, waiting for its device if need be."""
    cdef View view
    _owner = read_argument(array, &view, stream)
    if needs_ml_dtypes(view.element.scalar):
        return host_copy(&view, dtype_of(FLOAT32))
    if view.at.device.target == HOST and not view.negated:
        return values_of(&view)
    return host_copy(&view, <object>view.dtype)


cdef object on_the_host(object argument, object stream):
    """Fetch an array of any library; leave Python's own values for NumPy to interpret."""
    return fetch(argument, stream) if is_array(argument) else argument
