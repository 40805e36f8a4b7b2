"""What tests/test_faults.py runs, each in a process of its own."""

import _testcapi
import gc
import os
import resource
import signal
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np

import restride as rs


def status(name):
    """A figure of this process from the kernel: a count, or bytes."""
    with open("/proc/self/status") as file:
        value, *unit = file.read().partition(f"\n{name}:")[2].partition("\n")[0].split()
    return int(value) << (10 if unit else 0)


@contextmanager
def room_for(size):
    """Lets the address space grow by only so many bytes."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def fails_for_memory(call):
    try:
        call()
    except MemoryError:
        return True
    return False


def no_room_for_a_result():
    a = np.arange(4e6).reshape(2000, 2000)
    expected = a.copy()
    calls = [
        lambda: rs.copy(a.T, "C"),
        lambda: rs.concatenate([a, a], 1),
        lambda: rs.split_copy(a, 8),  # the first piece fits
        lambda: rs.copyto(a, a.T),  # this needs a temporary
        lambda: rs.copyto_many([a[0], a], [a[1], a[::-1]]),
    ]
    with room_for(8 << 20):
        assert all(map(fails_for_memory, calls))
    assert np.array_equal(a, expected) and rs.memory_stats()["live_bytes"] == 0
    assert np.array_equal(rs.copy(a.T, "C"), a.T)


def the_cache_gives_way(size):
    rs.empty(64 << 20, "u1")
    assert rs.memory_stats()["cached_bytes"] >= 64 << 20
    with room_for(1 << 20):
        arrays = [rs.empty(size, "u1") for _ in range((32 << 20) // size)]
    assert rs.memory_stats()["live_bytes"] == size * len(arrays)


def no_room_for_a_workspace():
    a, out = np.arange(1e6).reshape(1000, 1000), np.zeros((1000, 1000))
    with room_for(0):
        ballast = []
        while not fails_for_memory(lambda: ballast.append(np.empty(100_000, "u1"))):
            pass  # until malloc has nothing left over
        del ballast[-1:]  # room for the exception
        failed = fails_for_memory(lambda: rs.copyto(out, a.T))
    assert failed and not out.any()
    rs.copyto(out, a.T)
    assert np.array_equal(out, a.T)


def no_room_for_a_thread():
    """A thread's stack is a mapping of its own, so the system really refuses it."""
    a, out = np.arange(4e6).reshape(2000, 2000), np.zeros((2000, 2000))
    rs.set_num_threads(1)
    rs.copyto(out, a)
    rs.set_num_threads(4)
    before = status("Threads")
    with room_for(1 << 20):
        rs.copyto(out, a.T)
    assert status("Threads") == before and np.array_equal(out, a.T)
    rs.copyto(out, a[::-1])
    assert status("Threads") == before + 3 and np.array_equal(out, a[::-1])


class Producer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


A = np.arange(1200, dtype="f4").reshape(30, 40)
OUT, ROWS, FLIPPED = np.zeros_like(A), np.array([3, 0, 29]), A[::-1]
RECORDS = np.zeros(5, "i2,f4,u1")[["f0", "f2"]]
OBJECTS = np.array([A, ROWS, None], object)
SHARED = [A, OUT, ROWS, FLIPPED, RECORDS, OBJECTS, A.dtype, RECORDS.dtype, ROWS.dtype]


def into_out(write):
    def call():
        write()
        return OUT

    return call


# Each gives an array, and makes no use of what an earlier one left in OUT.
HOST_CALLS = [
    lambda: rs.empty((0, 3), "f4"),
    lambda: rs.copy(A.T, "C"),
    lambda: rs.ascontiguousarray(FLIPPED, "c8"),
    lambda: rs.asfortranarray(A),
    lambda: rs.to(A, dtype="u1", layout="HC->CH", scale=A[0], shift=1, clip=(3, 200)),
    lambda: rs.concatenate([A, A, FLIPPED, A], 1),
    lambda: rs.stack([A[0], A[1, :7]], fill=2),
    lambda: rs.split_copy(A, [7], 1)[1],
    lambda: rs.pad(ROWS, 2, "reflect"),
    lambda: rs.pad(ROWS, 1, constant_values=4),
    lambda: rs.take(FLIPPED, ROWS, 0),
    lambda: rs.take(A.T, ROWS),
    lambda: rs.copy(Producer(FLIPPED)),
    lambda: rs.copy(memoryview(ROWS)),
    lambda: rs.asarray(A)[::2, None].T.view("i4").reshape(40, 15),
    lambda: np.from_dlpack(rs.asarray(FLIPPED)),
    lambda: np.from_dlpack(rs.asarray(FLIPPED), copy=True),
    lambda: rs.asarray(A).__dlpack__() and A,
    lambda: rs.copy(OBJECTS[::-1])[1],
    lambda: rs.copyto(RECORDS, RECORDS[::-1]) or RECORDS["f0"],
    into_out(lambda: rs.copyto(OUT, 2.5)),
    into_out(lambda: rs.copyto(Producer(OUT), FLIPPED)),
    into_out(lambda: rs.copyto_many([OUT, OUT[1:], OUT[0]], [A, OUT[:-1], OUT[5]])),
    into_out(lambda: rs.copyto(OUT, A) or rs.copy_blocks([OUT] * 2, [A] * 2, ROWS, ROWS[::-1])),
]
REFUSED_CALLS = [
    lambda: rs.copyto(OUT, ROWS),
    lambda: rs.copyto(Producer(ROWS), Producer(A)),
    lambda: rs.copyto_many([OUT, OUT], [A, A.T]),
    lambda: rs.concatenate([A, ROWS]),
    lambda: rs.take(ROWS, ROWS),
    lambda: rs.to(A, scale=1j),
    lambda: rs.asarray(RECORDS).__dlpack__(),
]


def each_python_allocation_fails():
    """Every allocation that a call makes through Python fails in turn."""
    failures = 0
    for number, call in enumerate(HOST_CALLS):
        expected = np.array(call())
        for position in count():
            result, spare = None, []
            _testcapi.set_nomemory(position, position + 1)
            try:
                result = call()
                spare.append(0)  # if this fails, the call has made fewer allocations
            except MemoryError:
                _testcapi.remove_mem_hooks()
                if result is not None:
                    break
                failures += 1
            _testcapi.remove_mem_hooks()
            assert result is None or np.array_equal(result, expected), (number, position)
        del result
        _sizes = [bytes(size) for size in range(480) for _ in range(30)]  # finds a damaged heap
        gc.collect()
        assert rs.memory_stats()["live_bytes"] == 0, number
    assert failures > 5 * len(HOST_CALLS)


def keep_copying():
    """Starts threads that copy for good, and returns once each has finished one copy."""
    started = threading.Barrier(3)

    def copy_for_good(side):
        a = np.ones((side, side))
        rs.copy(a.T, "C")
        started.wait()
        while True:
            rs.copy(a.T, "C")

    for side in (300, 2000):
        threading.Thread(target=copy_for_good, args=[side], daemon=True).start()
    started.wait()


def fork_while_others_copy():
    a = np.arange(490_000).reshape(700, 700)
    keep_copying()
    for _ in range(40):
        if os.fork() == 0:
            alone, before = np.array_equal(rs.copy(a.T, "C"), a.T), status("Threads")
            rs.set_num_threads(3)
            together = np.array_equal(rs.copy(a.T, "C"), a.T)
            os._exit(not (alone and together and status("Threads") == before + 2))
        assert os.wait()[1] == 0
    assert np.array_equal(rs.copy(a.T, "C"), a.T)


def exit_with_work_queued(device):
    """With threads still copying, and exports that outlive restride's modules."""
    stream = rs.Stream(device)
    arrays = [rs.to(A.T, device, stream=stream) for _ in range(3)]
    arrays += [rs.copy(arrays[0][::-1], stream=stream)]
    assert device == "cpu" or not stream.query()
    sys.left_over = [stream, stream.record(), arrays, np.from_dlpack(rs.asarray(A))]
    sys.left_over += [sys.left_over, rs.asarray(A).__dlpack__(), rs.asarray(Producer(A))]
    keep_copying()
    print("leaving")


def interrupted(name):
    """The clock is the CPU's, so that a busy machine makes no difference."""
    dst = np.zeros(4 << 30, "u1")
    ones, part = np.broadcast_to(np.float64(1), dst.shape), dst[: 4 << 20]
    calls = {
        "one copy": lambda: rs.copyto(dst, ones, "unsafe"),
        # Each pair needs the one before it, and is too short to be paused.
        "many copies": lambda: rs.copyto_many(
            [part] * 20_000 + [dst[-1:]], [ones[: part.size]] * 20_000 + [1], "unsafe"
        ),
    }

    def press_once_under_way():
        while not dst[0]:
            time.sleep(0.001)
        pressed.append(time.clock_gettime(clock))
        os.kill(os.getpid(), signal.SIGINT)

    pressed, clock = [], time.pthread_getcpuclockid(threading.get_ident())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has it ignored
    threading.Thread(target=press_once_under_way).start()
    with suppress(KeyboardInterrupt):
        calls[name]()
    assert time.clock_gettime(clock) - pressed[0] < 1 and not dst[-1]
    assert np.array_equal(rs.copy(np.broadcast_to(A, (999, 30, 40)).T, "C")[..., -1], A.T)


def assert_no_growth(calls, total, handles=list):
    """`handles` counts whatever else the calls may leave behind."""

    def run(times):
        for _ in range(times // len(calls)):
            for call in calls:
                call()
        gc.collect()
        rs.empty_cache()
        exact = [
            *map(sys.getrefcount, SHARED),
            *handles(),
            rs.memory_stats()["live_bytes"],
            len(os.listdir("/proc/self/fd")),
            status("Threads"),
        ]
        return exact, [sys.getallocatedblocks(), status("RssAnon"), status("VmSize")]

    for _ in range(2):  # malloc settles on where large blocks go once it has seen one freed
        exact, rough = run(total // 40)
    exact_after, rough_after = run(total)
    assert exact_after == exact, (exact, exact_after)
    # Each call runs thousands of times, so one block lost by any of them is far above this.
    growth = np.subtract(rough_after, rough)
    assert all(growth < [300, 512 << 10, 2 << 20]), growth


def refused(call):
    def attempt():
        with suppress(ValueError, TypeError, IndexError, BufferError):
            call()
            raise AssertionError("it was accepted")

    return attempt


def a_million_calls():
    import torch

    tensor = torch.from_numpy(A)
    chain = rs.WorkloadContext("cpu").build(lambda a, out: rs.to(rs.copy(a), out=out), A, OUT)
    calls = [*HOST_CALLS, *map(refused, REFUSED_CALLS), lambda: chain(FLIPPED, OUT)]
    calls += [lambda: rs.copy(tensor), lambda: torch.from_dlpack(rs.asarray(tensor))]
    assert_no_growth(calls, 1_000_000, lambda: [sys.getrefcount(tensor), tensor._use_count()])


def device_calls(device):
    def on_a_new_stream():
        stream = rs.Stream(device)
        there = rs.to(FLIPPED[:2], device, stream=stream)
        rs.copyto(OUT[:2], there, stream=stream)
        stream.record().synchronize()

    return [on_a_new_stream, lambda: rs.to(rs.to(ROWS, device), "cpu")]


def many_calls_on_a_plug_in():
    from targets import Late, fresh

    target = fresh(Late)

    def handles():
        made, kinds = target.calls, ("stream", "event")
        live = [made[f"create_{kind}"] - made[f"destroy_{kind}"] for kind in kinds]
        return [*live, made["malloc_pinned"] - made["free_pinned"], len(target.blocks)]

    assert_no_growth(device_calls(f"{target.name}:0"), 10_000, handles)


def threads_that_come_and_go():
    def on_a_new_thread():
        thread = threading.Thread(target=HOST_CALLS[1])
        thread.start()
        thread.join()
        while status("Threads") > before:  # it frees its workspace after `join` returns
            time.sleep(0)

    before = status("Threads")
    assert_no_growth([on_a_new_thread], 400)
