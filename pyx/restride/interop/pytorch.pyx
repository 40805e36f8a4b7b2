"""PyTorch tensors. This module is imported only once the user has passed one."""

import torch

from restride.runtime.errors import DeviceError

from cpython.object cimport PyObject

from restride.host.allocator cimport advise_huge_pages
from restride.interop.dlpack cimport (
    exchange_api, producer_of, read_dl_tensor, read_dlpack, work_stream,
)
from restride.interop.dlpack_abi cimport DLExchangeApi, DLTensor
from restride.interop.library cimport Library
from restride.plan.element cimport BOOL, dtype_name, is_complex, is_integer
from restride.plan.view cimport (
    HOST, NEGATED_IMAG, NEGATED_REAL, PINNED, DeviceId, View, shape_of, size_of,
)
from restride.runtime.devices cimport CUDA


cdef enum:
    HUGE_BYTES = 4 << 20  # from here NumPy too advises huge pages on what malloc gives it

cdef const DLExchangeApi* api = exchange_api(torch.Tensor)
cdef object is_neg = torch.Tensor.is_neg, is_conj = torch.Tensor.is_conj
# The public wrapper of this would add a quarter to a small call.
cdef object increment_version = torch._C._increment_version
cdef dict torch_dtypes = {}


cdef object torch_dtype(const View* view):
    """None if PyTorch has no such dtype."""
    key = <int>view.element.scalar
    if key not in torch_dtypes:
        torch_dtypes[key] = getattr(torch, dtype_name(<object>view.dtype), None)
    return torch_dtypes[key]


cdef object read_storage(object tensor, View* view):
    """The stored values, whatever signs the tensor's flags put on them."""
    cdef DLTensor described
    if not api or not api.export_borrowed:
        tensor = tensor.detach()
        return read_dlpack(tensor.conj() if is_conj(tensor) else tensor, view, False)
    api.export_borrowed(<void*>tensor, &described)
    read_dl_tensor(&described, view)
    view.at.owner = <PyObject*>tensor
    return tensor


cdef class PyTorch(Library):
    cdef object read(self, object tensor, View* view):
        if tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                "the tensor requires grad, and restride is invisible to autograd: "
                "pass tensor.detach(), or call it under torch.no_grad()"
            )
        try:
            owner = read_storage(tensor, view)
        except DeviceError:
            raise
        except (RuntimeError, BufferError) as error:
            raise TypeError(
                f"a {type(tensor).__name__} with layout {tensor.layout} and dtype {tensor.dtype} "
                f"on {tensor.device} is not a strided array of plain values"
            ) from error
        if is_neg(tensor):
            if is_integer(view.element.scalar):
                raise TypeError("an integer tensor has its neg bit set: pass tensor.resolve_neg()")
            view.negated = NEGATED_REAL | (NEGATED_IMAG if is_complex(view.element.scalar) else 0)
        if is_complex(view.element.scalar) and is_conj(tensor):
            view.negated ^= NEGATED_IMAG
        return owner

    cdef object lasting_owner(self, object owner):
        """A tensor lets go of its storage on `set_`, and a parameter on `module.to`."""
        return owner.detach() if isinstance(owner, torch.Tensor) else owner

    cdef int mark_written(self, object tensor) except -1:
        increment_version((tensor,))
        return 0

    cdef object current_stream(self, object owner, DeviceId device):
        if device.target != CUDA:
            return None
        if api and api.current_stream:
            return self.stream_with(device, work_stream(api, device), None)
        return self.stream_with(device, torch.cuda.current_stream(device.index).cuda_stream, None)

    cdef bint holds(self, const View* view) except -1:
        if view.at.device.target > CUDA or view.element.scalar < BOOL or torch_dtype(view) is None:
            return False
        return view.at.device.target == HOST or bool(torch.version.cuda)

    cdef object allocate(self, View* view, object stream):
        cdef size_t size = size_of(view) * view.element.size
        steps = [view.strides[axis] // view.element.size for axis in range(view.rank)]
        cdef DeviceId device = view.at.device
        try:
            tensor = torch.empty_strided(
                shape_of(view), steps, dtype=torch_dtype(view), pin_memory=device.target == PINNED,
                device=f"cuda:{device.index}" if device.target == CUDA else "cpu",
            )
        except RuntimeError as error:
            if device.target != HOST and "out of memory" not in str(error):
                raise DeviceError(f"PyTorch cannot allocate a tensor: {error}") from error
            raise MemoryError(f"PyTorch cannot allocate {size} bytes") from error
        read_storage(tensor, view)
        view.at.device, view.at.owner = device, <PyObject*>tensor
        if device.target == HOST and size >= HUGE_BYTES:
            advise_huge_pages(<void*>view.at.offset, size)
        return tensor


def record_stream(owner, stream):
    """Holding a tensor does not hold a storage that is swapped or resized, but this does.

    PyTorch will use the stream when the storage is freed, so it must be one that lasts for good.
    """
    if type(stream) is torch.cuda.Stream and stream.stream_id % 2:  # even: from another library
        producer_of(owner).record_stream(stream)


LIBRARY = PyTorch(keeps_byte_order=False, lent=record_stream)
