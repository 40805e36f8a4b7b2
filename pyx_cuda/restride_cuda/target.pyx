"""The target "cuda". Its handles are addresses, `cudaStream_t`s and `cudaEvent_t`s as integers."""

from operator import index

from restride.runtime.enums import IoDirection
from restride.runtime.registry import get_target
from restride.runtime.target import API_VERSION
from restride_cuda import cudart
from restride_cuda.kernels import compiler
from restride_cuda.libraries import check_against_driver
from restride_cuda.pinned import PinnedTarget

from cpython.buffer cimport PyBUF_WRITE, PyObject_CheckBuffer
from cpython.memoryview cimport PyMemoryView_FromMemory

from restride.plan.batch cimport Batch
from restride.plan.move cimport Move, copy_move, traffic_of
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport Location, on_host
from restride.runtime.devices cimport CUDA, DLPACK_CUDA, LEGACY_STREAM
from restride.runtime.legs cimport is_constant
from restride.runtime.target cimport Queue, Rows, TargetWrapper
from restride_cuda cimport graphs, pinned
from restride_cuda.arguments cimport address_in, check_size
from restride_cuda.cudart cimport (
    PER_THREAD_STREAM, api, check, check_release, cudaDevAttrMaxPitch, cudaErrorNotReady,
    cudaEventDefault, cudaEventDisableTiming, cudaMemoryTypeUnregistered, cudaPointerAttributes,
    cudaStreamCaptureStatusNone, cudaStreamNonBlocking, current_device, device_attribute,
    relax_capture, restore_capture, switch_device,
)
from restride_cuda.kernels.launching cimport describe_kernel, launch_moves
from restride_cuda.kernels.variants cimport architecture_of
from restride_cuda.memory cimport (
    allocate_now, allocate_on, release_now, release_on, reserved_bytes, trim_pools,
)
from restride_cuda.transfers cimport (
    copy_dense, copy_from_peer, copy_pitched, is_one_run, suits_a_kernel,
)


cdef enum:
    HARDWARE_QUEUES = 8  # the default of CUDA_DEVICE_MAX_CONNECTIONS
    WIDE_ROW_BYTES = 512  # the copy engines are slow on narrower rows


cdef inline void* pointer(object handle) except? NULL:
    return <void*><size_t>handle


cdef class CudaTarget(TargetWrapper):
    cdef int count
    cdef dict allocated  # the device of each handle that `malloc` has given out
    cdef dict staging  # the address of each buffer from `malloc_pinned`, by its identity

    name = "cuda"
    api_version = API_VERSION
    language = "cuda"
    dlpack_device_type = DLPACK_CUDA

    def __cinit__(self, int count):
        self.count, self.allocated, self.staging = count, {}, {}
        self.has_kernels = self.frees_in_order = self.stages_pageable = True

    def num_devices(self):
        return self.count

    def architecture(self, device):
        return f"sm_{architecture_of(self.checked(device))}"

    cpdef int get_device(self) except -1:
        return current_device()

    cpdef set_device(self, int device):
        switch_device(self.checked(device))

    cdef int checked(self, int device) except -1:
        if not 0 <= device < self.count:
            raise ValueError(f"there is no device cuda:{device}; cuda has {self.count}")
        return device

    def device_of(self, address):
        """The index of the device that an address belongs to."""
        cdef cudaPointerAttributes found
        check(api.cudaPointerGetAttributes(&found, pointer(address)), "cudaPointerGetAttributes")
        if found.type == cudaMemoryTypeUnregistered:
            raise ValueError(f"{address:#x} is not memory that CUDA knows")
        return found.device

    def malloc(self, size, device):
        cdef extent_t checked = check_size(size)
        previous = switch_device(self.checked(device))
        try:
            address = allocate_now(checked)
        finally:
            switch_device(previous)
        self.allocated[address] = device
        return address

    def free(self, handle):
        if handle not in self.allocated:
            raise ValueError(f"{index(handle):#x} is not device memory that is in use")
        previous = switch_device(self.allocated.pop(handle))
        try:
            release_now(handle)
        finally:
            switch_device(previous)

    cdef object allocate(self, extent_t size, Queue stream):
        return allocate_on(size, stream)

    cdef int await_device(self, int device) except -1:
        with nogil:
            check_release(api.cudaDeviceSynchronize(), "cudaDeviceSynchronize")
        return 0

    cdef int release(self, object handle, Queue stream) except -1:
        return release_on(handle, stream)

    def malloc_pinned(self, size):
        cdef size_t address = pinned.pin(check_size(size))
        buffer = PyMemoryView_FromMemory(<char*>address, size, PyBUF_WRITE)
        self.staging[id(buffer)] = address, buffer
        return buffer

    def free_pinned(self, buffer):
        if id(buffer) not in self.staging:
            raise ValueError("this is not a buffer from malloc_pinned that is in use")
        buffer.release()
        pinned.unpin(self.staging.pop(id(buffer))[0])

    def empty_cache(self):
        trim_pools()

    def memory_stats(self):
        return {"reserved_bytes": reserved_bytes(), **compiler.counters}

    def maximum_stream(self):
        return HARDWARE_QUEUES

    def create_stream(self, device):
        cdef void* stream = NULL
        previous = switch_device(self.checked(device))
        try:
            with nogil:
                status = api.cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)
            check(status, "cudaStreamCreateWithFlags")
        finally:
            switch_device(previous)
        return <size_t>stream

    def destroy_stream(self, stream):
        check_release(api.cudaStreamDestroy(pointer(stream)), "cudaStreamDestroy")

    cpdef stream_sync(self, stream):
        cdef void* handle = pointer(stream)
        with nogil:
            check(api.cudaStreamSynchronize(handle), "cudaStreamSynchronize")

    def query_stream(self, stream):
        return is_done(api.cudaStreamQuery, pointer(stream), "cudaStreamQuery")

    cdef object default_stream(self, int device):
        return 0

    def wrap_stream(self, foreign):
        if hasattr(foreign, "__cuda_stream__"):
            protocol = foreign.__cuda_stream__
            version, handle = protocol() if callable(protocol) else protocol
            if version != 0:
                raise TypeError(f"{foreign!r} speaks version {version} of __cuda_stream__, not 0")
        elif hasattr(foreign, "cuda_stream"):  # PyTorch, before it had the protocol
            handle = foreign.cuda_stream
        else:
            return None
        if not 0 <= index(handle) < 1 << 64:
            raise ValueError(f"{handle} is not the handle of a stream")
        handle = 0 if handle == LEGACY_STREAM else index(handle)
        return self.checked(device_of_stream(foreign, handle)), handle

    cdef bint is_capturing(self, Queue stream) except -1:
        return graphs.is_capturing(stream)

    cpdef create_event(self, int device):
        return new_event(self.checked(device), cudaEventDefault)

    cdef object create_marker(self, int device):
        return new_event(device, cudaEventDisableTiming)

    cpdef destroy_event(self, event):
        check_release(api.cudaEventDestroy(pointer(event)), "cudaEventDestroy")

    cpdef record_event(self, event, stream):
        cdef void* handle = pointer(event)
        cdef void* queue = pointer(stream)
        with nogil:
            check(api.cudaEventRecord(handle, queue), "cudaEventRecord")

    cpdef bint query_event(self, event) except -1:
        return is_done(api.cudaEventQuery, pointer(event), "cudaEventQuery")

    cpdef sync_event(self, event):
        cdef void* handle = pointer(event)
        with nogil:
            check(api.cudaEventSynchronize(handle), "cudaEventSynchronize")

    cpdef stream_wait_event(self, stream, event):
        cdef void* handle = pointer(event)
        cdef void* queue = pointer(stream)
        with nogil:
            check(api.cudaStreamWaitEvent(queue, handle, 0), "cudaStreamWaitEvent")

    def elapsed_time(self, start, end):
        cdef float milliseconds = 0
        status = api.cudaEventElapsedTime(&milliseconds, pointer(start), pointer(end))
        check(status, "cudaEventElapsedTime")
        return milliseconds

    def memcpy_sync(self, dst, dst_offset, src, src_offset, size, direction):
        self.memcpy_async(dst, dst_offset, src, src_offset, size, direction, 0)
        self.stream_sync(0)

    def memcpy_async(self, dst, dst_offset, src, src_offset, size, direction, stream):
        cdef void* to = address_in(dst, dst_offset, size, True)
        cdef void* source = address_in(src, src_offset, size, False)
        check_direction(dst, src, direction)
        if size:
            copy_dense(to, source, size, pointer(stream))

    def memcpy_2d(
        self, dst, dst_offset, dst_pitch, src, src_offset, src_pitch, width, height, direction,
        stream,
    ):
        check_direction(dst, src, direction)
        if not 0 <= width <= min(dst_pitch, src_pitch):
            raise ValueError(
                f"rows of {width} bytes do not fit pitches {dst_pitch} and {src_pitch}"
            )
        if width and height:
            copy_pitched(
                address_in(dst, dst_offset, (height - 1) * dst_pitch + width, True),
                address_in(src, src_offset, (height - 1) * src_pitch + width, False),
                Rows(width, height, dst_pitch, src_pitch),
                pointer(stream),
            )

    cdef int copy_bytes(
        self, const Location* dst, const Location* src, extent_t size, Queue stream
    ) except -1:
        return copy_dense(<void*>dst.offset, <void*>src.offset, size, <void*>stream.raw)

    cdef bint can_pitch(self, const Rows* rows, int device) except -1:
        return rows.width >= WIDE_ROW_BYTES and (
            max(rows.dst_pitch, rows.src_pitch) <= device_attribute(cudaDevAttrMaxPitch, device)
        )

    cdef int copy_rows(
        self, const Location* dst, const Location* src, const Rows* rows, Queue stream
    ) except -1:
        return copy_pitched(<void*>dst.offset, <void*>src.offset, rows[0], <void*>stream.raw)

    cdef bint is_pinned(self, const Move* move, bint written) except -1:
        return pinned.is_pinned(move, written)

    cdef int run_batch(self, Batch batch, Queue stream) except -1:
        cdef Batch free = batch.unordered() if batch.count > 1 else batch
        cdef const Move* first = batch.moves[0]
        if batch.count == 1 and is_one_run(first):
            return self.copy_bytes(&first.dst.at, &first.src.at, traffic_of(first) // 2, stream)
        if free is None:
            return launch_moves(batch.moves, batch.count, True, stream)
        return launch_moves(free.moves, free.count, False, stream)

    cdef bint wants_move(self, const Move* move) except -1:
        return is_one_run(move) if is_between_devices(move) else suits_a_kernel(move)

    cdef int take_move(self, const Move* move, Queue stream) except -1:
        cdef Move reached
        cdef Move* moves = &reached
        if is_between_devices(move):
            return copy_from_peer(move, stream)
        copy_move(&reached, move)
        reached.src.at.device = stream.where  # pinned memory is no constant: it is read in order
        return launch_moves(&moves, 1, False, stream)

    cdef str describe_move(self, const Move* move):
        cdef Move reached
        copy_move(&reached, move)
        if not is_constant(move):
            reached.src.at.device.target = CUDA
        if is_between_devices(move) and is_one_run(move):
            return "copy: cudaMemcpyAsync"
        return describe_kernel(&reached)


cdef inline bint is_between_devices(const Move* move) noexcept:
    """Or within one."""
    return not on_host(move.dst.at.device) and not on_host(move.src.at.device)


cdef int check_direction(object dst, object src, object direction) except -1:
    actual = IoDirection(2 * (not PyObject_CheckBuffer(src)) + (not PyObject_CheckBuffer(dst)))
    if direction != actual:
        raise ValueError(f"the direction is {IoDirection(direction)}, but the buffers are {actual}")
    return 0


cdef bint is_done(int (*query)(void*) noexcept nogil, void* handle, const char* call) except -1:
    cdef int mode = relax_capture(), status = query(handle)
    restore_capture(mode)
    if status == cudaErrorNotReady:
        api.cudaGetLastError()
        return False
    check(status, call)
    return True


cdef object new_event(int device, unsigned flags):
    cdef void* event = NULL
    cdef int previous = switch_device(device)
    try:
        check(api.cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags")
    finally:
        switch_device(previous)
    return <size_t>event


cdef int device_of_stream(object foreign, size_t handle) except -1:
    """Every device has a stream 0, and CUDA does not tell the device of one that is capturing."""
    cdef int device = -1, capture = cudaStreamCaptureStatusNone
    named = getattr(foreign, "device_index", getattr(foreign, "device_id", -1))  # PyTorch, CuPy
    if type(named) is int and named >= 0:
        return named
    if handle > PER_THREAD_STREAM:
        check(api.cudaStreamIsCapturing(<void*>handle, &capture), "cudaStreamIsCapturing")
        if capture == cudaStreamCaptureStatusNone:
            check(api.cudaStreamGetDevice(<void*>handle, &device), "cudaStreamGetDevice")
    return current_device() if device < 0 else device


def create_target(str name):
    """The TargetWrapper for "cuda" or "pinned". Raises DeviceUnavailable if CUDA cannot work."""
    if name == "pinned":
        get_target("cuda")
        return PinnedTarget()
    count, driver = cudart.load()
    check_against_driver("nvrtc", compiler.version()[0], driver)
    return CudaTarget(count)
