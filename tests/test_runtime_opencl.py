"""Real queues and events, held shut by OpenCL user events."""

import numpy as np
import pyopencl as cl
import pytest
from support import assert_same, run_python

import restride as rs

VALUES = np.arange(64 * 80, dtype="f4").reshape(64, 80)


@pytest.fixture
def shut():
    """Holds a stream's later work back. Returns the function that lets it go."""
    gates = []

    def hold(stream):
        gates.append(cl.UserEvent(stream.handle.context))
        cl.enqueue_barrier(stream.handle, wait_for=gates[-1:])
        return lambda: gates.pop().set_status(cl.command_execution_status.COMPLETE)

    yield hold
    for gate in gates:
        gate.set_status(cl.command_execution_status.COMPLETE)


def peek(array):
    """Reads the buffer on a queue of its own, with no help from restride."""
    values = np.empty(array.shape, array.dtype)
    cl.enqueue_copy(cl.CommandQueue(array.handle.context), values, array.handle)
    return values


def test_device_copies_return_while_the_queue_is_shut(shut):
    context = rs.DeviceContext("opencl")
    source, target = rs.to(VALUES, "opencl"), rs.to(VALUES * 0, "opencl")
    let_go = shut(context.stream)
    rs.copyto(target, source, stream=context)
    padded = rs.pad(source[:, ::2], 2, constant_values=5, stream=context)
    event = context.stream.record()
    del source
    assert not context.stream.query() and not event.query() and not peek(target).any()
    let_go()
    context.wait()
    assert context.stream.query() and event.query()
    assert_same(peek(target), VALUES)
    assert_same(peek(padded), np.pad(VALUES[:, ::2], 2, constant_values=5))


def test_an_event_orders_two_streams(shut):
    first, second = rs.Stream("opencl"), rs.Stream("opencl")
    source, middle, last = (rs.to(VALUES * n, "opencl") for n in (1, 0, 0))
    start, let_go = first.record(), shut(first)
    rs.copyto(middle, source, stream=first)
    second.wait(first.record())
    rs.copyto(last, middle, stream=second)
    assert not second.query()
    let_go()
    assert start.elapsed_time(second.record()) > 0
    assert_same(peek(last), VALUES)


def test_query_sees_an_idle_queue_and_work_that_is_not_ours(shut):
    stream = rs.Stream("opencl")
    assert all(stream.query() for _ in range(20))
    shut(stream)
    assert not stream.query()


def test_a_pyopencl_queue_is_a_stream(shut):
    source = rs.to(VALUES, "opencl")
    queue = cl.CommandQueue(rs.runtime.get_target("opencl").context(0))
    let_go = shut(rs.Stream.wrap(queue))
    result = rs.copy(source, stream=queue)
    assert not rs.Stream.wrap(queue).query()
    let_go()
    queue.finish()
    assert_same(peek(result), VALUES)
    with pytest.raises(ValueError, match="another context"):
        rs.Stream.wrap(cl.CommandQueue(cl.Context(queue.context.devices)))


def test_a_forked_child_gets_a_clear_error_and_keeps_the_host():
    code = """
        import os, sys
        import numpy as np
        import restride as rs
        array = rs.to(np.ones((3, 4)).T, "opencl")
        if os.fork() == 0:
            try:
                rs.to(array, "cpu")
            except rs.DeviceUnavailable as error:
                del array
                rs.empty_cache()
                print("forked" in str(error), rs.copy([1]), flush=True)
            os._exit(0)
        os.wait()
        print(np.asarray(rs.to(array, "cpu")).sum())
    """
    assert run_python(code).split() == ["True", "[1]", "12.0"]


def test_without_pyopencl_the_error_says_what_to_install():
    code = """
        import sys
        sys.modules["pyopencl"] = None
        import restride as rs
        try:
            rs.Device("opencl")
        except rs.DeviceUnavailable as error:
            print(error)
    """
    assert "restride[opencl]" in run_python(code)
