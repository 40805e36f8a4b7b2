"""Between Moves and Steps. Whatever a Move reads outside a traced tensor becomes a constant."""

import numpy as np

from restride.workload.steps import Access, Conversion, Step, Tensor, dense_strides

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.string cimport memcpy, memset

from restride.interop.array cimport new_array
from restride.interop.reading cimport device_use, read_source
from restride.plan.batch cimport Batch, new_batch
from restride.plan.element cimport (
    BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT64, OPAQUE, UINT8, Element, Scalar, dtype_of,
    element_of, is_integer,
)
from restride.plan.move cimport Axis, Side, copy_move, footprint, plain_axis, simplify
from restride.plan.sizes cimport extent_t, gcd, stride_t
from restride.plan.view cimport HOST, DeviceId, on_host, set_dtype, shape_of, strides_of
from restride.runtime.devices cimport Device, public_device, target_at
from restride.runtime.dispatch cimport allocate_at, run_batches
from restride.runtime.streams cimport default_stream
from restride.runtime.target cimport TargetWrapper

cnp.import_array()

cdef DeviceId CPU = DeviceId(HOST, 0)
cdef object new_tuple = tuple.__new__  # a third of the cost of calling a NamedTuple


cdef tuple as_tuple(Element element):
    return <int>element.scalar, element.swapped, element.size


cdef Element as_element(tuple element) except *:
    return Element(<Scalar><int>element[0], element[1], element[2])


def element_for(dtype):
    cdef View view
    set_dtype(&view, dtype)
    return as_tuple(view.element)


cdef object tensor_of(const Location* at):
    """None for real memory."""
    return <object>at.handle if at.handle and type(<object>at.handle) is Tensor else None


cdef object access_of(const View* view):
    return Access(
        tensor_of(&view.at), view.at.offset, shape_of(view), strides_of(view),
        as_tuple(view.element),
    )


cdef object stride_of(stride_t stride, const stride_t* table, extent_t extent):
    if not table:
        return stride
    cdef cnp.ndarray offsets = np.empty(extent, np.int64)
    memcpy(offsets.data, table, extent * sizeof(stride_t))
    return offsets


cdef tuple extents_of(const Move* move):
    return tuple([move.axes[axis].extent for axis in range(move.rank)])


cdef object traced_side(const Move* move, bint written, tuple shape):
    cdef const Side* side = &move.dst if written else &move.src
    cdef const Axis* axis
    cdef list strides = []
    cdef int position
    for position in range(move.rank):
        axis = &move.axes[position]
        strides.append(
            stride_of(axis.dst, axis.dst_table, axis.extent) if written
            else stride_of(axis.src, axis.src_table, axis.extent)
        )
    return new_tuple(
        Access,
        (<object>side.at.handle, side.at.offset, shape, tuple(strides), as_tuple(side.element)),
    )


cdef object new_constant(Location* at, extent_t size, bint scalar):
    cdef View view
    tensor = Tensor.of_bytes(size, public_device(at.device))
    if on_host(at.device):  # a device's kernels take a fill value of rank 0 as an argument
        tensor.values = np.empty((), f"V{size}") if scalar else np.empty(size, np.uint8)
    else:
        _owner = allocate_at(at, size, None)
        view.at, view.rank, view.shape[0], view.strides[0] = at[0], 1, size, 1
        view.writable, view.negated = True, 0
        set_dtype(&view, dtype_of(UINT8))
        tensor.values = new_array(&view)
    locate_constant(at, tensor)
    return tensor


cdef int locate_constant(Location* at, object tensor) except -1:
    cdef View view
    read_source(tensor.values, &view)
    at[0] = view.at
    return 0


cdef object evaluate(const Move* move, DeviceId device, bint expands):
    """Run a Move from real memory into a new constant. Returns the Access that stands for it."""
    cdef Move storing
    cdef Axis* axis
    cdef Batch batch = new_batch(False)
    cdef extent_t size = move.dst.element.size
    cdef list varying = []
    cdef int position
    copy_move(&storing, move)
    for position in range(move.rank):
        axis = &storing.axes[position]
        varying.append(expands or axis.src_table != NULL or axis.src | axis.scale | axis.shift != 0)
        axis.extent, axis.dst, axis.dst_table = axis.extent if varying[position] else 1, size, NULL
        size *= axis.extent
    storing.dst.at.device = device
    tensor = new_constant(&storing.dst.at, size, not any(varying))
    simplify(&storing)
    batch.add(&storing)
    batch.seal()
    uses = [] if on_host(move.src.at.device) else [device_use(&move.src.at)]
    uses += [] if on_host(device) else [device_use(&storing.dst.at)]
    run_batches([batch], None, uses or None)
    if not on_host(device):  # a captured run cannot wait for it
        default_stream(device).drain()
    shape = extents_of(move)
    strides = dense_strides(shape, varying, move.dst.element.size)
    return Access(tensor, 0, shape, strides, as_tuple(move.dst.element))


cdef object copy_operand(const Move* move, const char* values, bint is_shift):
    cdef Move reading
    cdef const Axis* axis
    cdef int position
    if not values:
        return None
    memset(&reading, 0, sizeof(Move))
    reading.src = Side(Location(CPU, NULL, <size_t>values, NULL), element_of(move.conversion.work))
    reading.dst, reading.rank = reading.src, move.rank
    for position in range(move.rank):
        axis = &move.axes[position]
        reading.axes[position] = plain_axis(axis.extent, 0, axis.shift if is_shift else axis.scale)
    return evaluate(&reading, CPU, False)


cdef object step_of(const Move* move):
    """The destination is traced."""
    cdef tuple shape = extents_of(move)
    dst = traced_side(move, True, shape)
    if tensor_of(&move.src.at) is None:
        return Step(dst, evaluate(move, CPU, False))
    src = traced_side(move, False, shape)
    if not move.conversion.active:
        return new_tuple(Step, (dst, src, None, None, None))
    conversion = Conversion(
        <int>move.conversion.work, move.conversion.rounds, move.conversion.clips,
        move.conversion.low.unsigned_integer, move.conversion.high.unsigned_integer,
    )
    return Step(
        dst, src, conversion, copy_operand(move, move.conversion.scale, False),
        copy_operand(move, move.conversion.shift, True),
    )


cdef stride_t read_stride(object stride, const stride_t** table) except? -1:
    """Beside a table, the stride is the step that all its offsets share."""
    cdef stride_t shared = 0
    cdef Py_ssize_t step
    if type(stride) is int:
        table[0] = NULL
        return stride
    table[0] = <const stride_t*>cnp.PyArray_DATA(<cnp.ndarray?>stride)
    for step in range(len(stride)):
        shared = gcd(abs(table[0][step] - table[0][0]), shared)
    return max(shared, 1)


cdef int fill_side(Side* side, object access) except -1:
    tensor, offset, _, _, element = <tuple>access
    side.at = Location((<Device>tensor.device).id, NULL, offset, NULL)
    side.element = as_element(element)
    return 0


cdef const char* address_of(object operand) except? NULL:
    cdef Location at
    if operand is None:
        return NULL
    locate_constant(&at, operand.tensor)
    return <const char*>at.offset + <stride_t>operand.offset


cdef int fill_move(Move* move, object step) except -1:
    """Its offsets count from the start of each tensor, it points into `step`, and it is not
    simplified."""
    cdef Axis* axis
    cdef int position
    dst, src, conversion, scale, shift = step
    cdef tuple shape = dst.shape, dst_strides = dst.strides, src_strides = src.strides
    fill_side(&move.dst, dst)
    fill_side(&move.src, src)
    memset(&move.conversion, 0, sizeof(move.conversion))
    move.rank = len(shape)
    for position in range(move.rank):
        axis = &move.axes[position]
        axis.extent = shape[position]
        axis.dst = read_stride(dst_strides[position], &axis.dst_table)
        axis.src = read_stride(src_strides[position], &axis.src_table)
        axis.scale = 0 if scale is None else scale.strides[position]
        axis.shift = 0 if shift is None else shift.strides[position]
    if conversion is not None:
        move.conversion.active, move.conversion.work = True, <Scalar><int>conversion.work
        move.conversion.rounds, move.conversion.clips = conversion.rounds, conversion.clips
        move.conversion.low.unsigned_integer = conversion.low
        move.conversion.high.unsigned_integer = conversion.high
        move.conversion.scale, move.conversion.shift = address_of(scale), address_of(shift)
    return 0


cdef int fill_footprint(View* view, object access) except -1:
    """All that an Access touches, and more where it has tables."""
    cdef Move move
    cdef int position
    cdef tuple shape = access.shape, strides = access.strides
    fill_side(&move.src, access)
    move.src.at.handle, move.rank = <PyObject*>access.tensor, len(shape)
    for position in range(move.rank):
        move.axes[position].extent = shape[position]
        move.axes[position].src = read_stride(strides[position], &move.axes[position].src_table)
    footprint(&move, False, view)
    return 0


cdef object precompute(object step, DeviceId device, bint expands):
    cdef Move move
    fill_move(&move, step)
    locate_constant(&move.src.at, step.src.tensor)
    move.src.at.offset += <stride_t>step.src.offset
    return Step(step.dst, evaluate(&move, device, expands))


def converted_now(step):
    """A Step from a constant as a plain copy from another, which holds the converted values."""
    return precompute(step, CPU, False)


def uploaded_now(step):
    """A plain Step from a constant, with that on the destination's device where it helps."""
    cdef DeviceId device = (<Device>step.dst.tensor.device).id
    if on_host(device) or not any(step.src.varying):
        return step
    return precompute(step, device, not (<TargetWrapper>target_at(device.target)).has_kernels)


cdef bint loses_nothing(Element before, Element after) noexcept:
    if before.size >= after.size:
        return False
    if after.scalar in (FLOAT32, FLOAT64):
        return is_integer(before.scalar) or before.scalar in (FLOAT16, BFLOAT16, FLOAT32)
    return is_integer(before.scalar) and is_integer(after.scalar) and (
        after.scalar <= INT64 or before.scalar >= UINT8
    )


def join_conversions(writer, reader):
    """One conversion with exactly the effect of both Steps' in a row, or None if there is none."""
    first, second = writer.conversion, reader.conversion
    cdef Element between = as_element(writer.dst.element)
    if writer.dst.element != reader.src.element:
        return None
    if first.work == OPAQUE and second.work in (FLOAT32, FLOAT64):
        return second if loses_nothing(as_element(writer.src.element), between) else None
    if first.work == between.scalar and first.work in (FLOAT32, FLOAT64) and second.work == OPAQUE:
        return first._replace(rounds=second.rounds)  # the first rounded nothing as it stored
    return None
