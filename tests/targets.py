"""Plug-in devices for tests, and the list of devices that every operation is tried on."""

import itertools
from collections import Counter, deque

import restride as rs
from restride.runtime import TargetWrapper, register_target

_names = itertools.count()


class Minimal(TargetWrapper):
    """Only the required methods. It counts its calls, and checks every one."""

    name = "minimal"
    api_version = 1
    capacity = 1 << 30

    def __init__(self):
        self.calls, self.blocks = Counter(), {}

    def num_devices(self):
        return 2

    def malloc(self, size, device):
        if size + sum(len(block) for block, _ in self.blocks.values()) > self.capacity:
            raise MemoryError(f"no room for {size} bytes")
        handle = object()
        self.blocks[handle] = bytearray(b"\xa5" * size), device
        return handle

    def free(self, handle):
        del self.blocks[handle]

    def memcpy_sync(self, dst, dst_offset, src, src_offset, size, direction):
        self.calls[str(direction)] += 1
        to = memoryview(self.blocks[dst][0] if direction & 1 else dst)
        source = memoryview(self.blocks[src][0] if direction & 2 else src)
        assert 0 <= dst_offset <= len(to) - size and 0 <= src_offset <= len(source) - size
        assert dst is not src or abs(dst_offset - src_offset) >= size
        assert direction != 3 or self.blocks[dst][1] == self.blocks[src][1]
        to[dst_offset : dst_offset + size] = source[src_offset : src_offset + size]


class Queue:
    def __init__(self, device):
        self.device, self.work, self.done, self.failure = device, deque(), 0, None

    def run_until(self, position):
        while self.done < position:
            self.done += 1
            try:
                self.work.popleft()()
            except rs.DeviceError as error:
                self.failure = error

    def raise_failure(self):
        failure, self.failure = self.failure, None
        if failure:
            raise failure

    @property
    def end(self):
        return self.done + len(self.work)


class Late(Minimal):
    """Its streams run nothing until a wait forces them to, so a missing wait gives wrong data."""

    name = "late"

    def maximum_stream(self):
        return 4

    def create_stream(self, device):
        assert self.get_device() == device
        self.calls["create_stream"] += 1
        return Queue(device)

    def destroy_stream(self, stream):
        self.calls["destroy_stream"] += 1

    def stream_sync(self, stream):
        stream.run_until(stream.end)
        stream.raise_failure()

    def create_event(self, device):
        self.calls["create_event"] += 1
        return []

    def destroy_event(self, event):
        self.calls["destroy_event"] += 1

    def record_event(self, event, stream):
        event[:] = stream, stream.end

    def query_event(self, event):
        if event[0].done < event[1]:
            return False
        event[0].raise_failure()
        return True

    def sync_event(self, event):
        event[0].run_until(event[1])
        event[0].raise_failure()

    def stream_wait_event(self, stream, event):
        other, position = event
        if other.done < position:
            stream.work.append(lambda: other.run_until(position))

    def memcpy_async(self, *arguments):
        *copy, stream = arguments
        assert self.get_device() == stream.device
        stream.work.append(lambda: self.memcpy_sync(*copy))

    def malloc_pinned(self, size):
        self.calls["malloc_pinned"] += 1
        return bytearray(size)

    def free_pinned(self, buffer):
        self.calls["free_pinned"] += 1


def fresh(kind):
    """A registered target of this class, under a name of its own."""
    target = kind()
    target.name = f"{kind.name}{next(_names)}"
    return register_target(target)


register_target(Minimal())
register_target(Late())

# To have tests/test_devices.py cover another device, add its name.
DEVICES = ["cpu", "opencl:0", "minimal:1", "late:1"]
