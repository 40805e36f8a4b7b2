"""Threads, forks, memory and settings: how restride behaves in a process."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, linux_only, run_python

import restride as rs
from restride.host import machine


@linux_only
def test_threads_start_on_first_need_and_then_sleep():
    code = """
        import os, time, numpy as np
        tasks = lambda: set(os.listdir("/proc/self/task"))
        before = tasks()
        import restride as rs
        small, large = np.ones((20, 20)), np.ones((2000, 2000))
        rs.copy(small.T, "C")
        rs.copy(np.ones((300, 300)).T, "C")  # by itself, this does not repay starting a thread
        assert tasks() == before
        rs.copy(large.T, "C")
        workers = tasks() - before
        status = lambda worker: open(f"/proc/self/task/{worker}/status").read()
        state = lambda: [status(worker).split("State:")[1] for worker in workers]
        switches = lambda: [text.split("voluntary_ctxt_switches:", 1)[1] for text in state()]
        time.sleep(0.1)
        while not all(text.split()[0] == "S" for text in state()):
            time.sleep(0.1)
        asleep = switches()
        for _ in range(50):
            rs.copy(small.T, "C")
            time.sleep(0.001)
        print(len(workers), switches() == asleep)
    """
    assert run_python(code, RESTRIDE_NUM_THREADS="4") == "3 True"


def test_a_forked_child_works():
    code = """
        import os, numpy as np, restride as rs
        a = np.arange(4e6).reshape(2000, 2000)
        rs.copy(a.T, "C")
        assert rs.memory_stats()["cached_bytes"]
        if os.fork() == 0:
            fresh = rs.get_num_threads(), rs.memory_stats()["cached_bytes"]
            alone = np.array_equal(rs.copy(a.T, "C"), a.T)
            rs.set_num_threads(3)
            print(fresh, alone, np.array_equal(rs.copy(a.T, "C"), a.T), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code, RESTRIDE_NUM_THREADS="4") == "(1, 0) True True"


def test_workers_do_not_keep_a_flush_to_zero_mode():
    code = """
        import numpy as np, torch, restride as rs
        tiny = np.full(10_000_000, 1e-40)
        torch.set_flush_denormal(True)
        rs.copy(tiny)
        torch.set_flush_denormal(False)
        print(all(rs.to(tiny, dtype="f4").all() for _ in range(5)))
    """
    assert run_python(code, RESTRIDE_NUM_THREADS="4") == "True"


def test_calls_from_many_threads(threads):
    threads(3)

    def transpose(side):
        a = np.arange(side * side, dtype="i4").reshape(side, side)
        for _ in range(10):
            assert_same(rs.copy(a.T, "C"), a.T)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(transpose, range(20, 900, 40)))


@linux_only
@pytest.mark.parametrize("imports", ["restride, threadpoolctl", "threadpoolctl, restride"])
def test_threadpoolctl_lists_and_limits_the_pool(imports):
    code = f"""
        import os, numpy as np, {imports}
        tasks = lambda: len(os.listdir("/proc/self/task"))
        (pool,) = [p for p in threadpoolctl.threadpool_info() if p["user_api"] == "restride"]
        assert pool["version"] == restride.__version__
        assert type(threadpoolctl.__loader__) is type(np.__loader__)
        seen = [pool["num_threads"]]
        for limit in (1, {{"restride": 3}}):
            with threadpoolctl.threadpool_limits(limit):
                before = tasks()
                restride.copy(np.ones((2000, 2000)).T, "C")
                seen += [tasks() - before]
        with threadpoolctl.threadpool_limits(5000, "restride"):
            seen += [restride.get_num_threads()]
        print(*seen, restride.get_num_threads())
    """
    assert run_python(code, RESTRIDE_NUM_THREADS="4") == "4 0 2 1024 4"


def test_threadpoolctl_is_never_imported_and_may_be_old_or_missing(tmp_path):
    (tmp_path / "threadpoolctl.py").write_text("__version__ = '3.1.0'")
    code = """
        import sys, restride
        from importlib import invalidate_caches, util
        assert "threadpoolctl" not in sys.modules
        sys.path[:] = []
        assert util.find_spec("threadpoolctl") is None
        sys.path.append(sys.argv[1])
        invalidate_caches()
        import threadpoolctl
        print(threadpoolctl.__version__)
    """
    assert run_python(code, tmp_path) == "3.1.0"


def test_memmap_to_memmap(tmp_path):
    src = np.memmap(tmp_path / "src", "i4", "w+", shape=(1500, 9000))
    src[...] = np.arange(src.size).reshape(src.shape)
    dst = np.memmap(tmp_path / "dst", "i4", "w+", shape=src.shape[::-1])
    before = rs.memory_stats()["allocations"]
    rs.copyto(dst, src.T)
    assert rs.memory_stats()["allocations"] == before
    assert np.array_equal(dst, src.T)


@pytest.mark.parametrize("size", [1, 1000, 200_000, 5_000_000])
def test_results_are_aligned_ordinary_arrays(size):
    a = rs.empty(size, "u1")
    assert a.ctypes.data % 64 == 0 and a.flags.owndata and a.base is None
    a[...] = 7
    a.resize(2 * size, refcheck=False)
    assert a[:size].min() == 7 and a[size:].max() == 0
    assert np._core.multiarray.get_handler_name() == "default_allocator"


def test_freed_results_are_reused_until_the_cache_is_emptied():
    rs.empty_cache()
    before = rs.memory_stats()
    address = rs.empty(3_000_000, "u1").ctypes.data
    assert rs.memory_stats()["cached_bytes"] >= 3_000_000
    kept = rs.empty(2_900_000, "u1")
    assert kept.ctypes.data == address
    assert rs.memory_stats()["live_bytes"] == before["live_bytes"] + 2_900_000
    del kept
    rs.empty_cache()
    assert rs.memory_stats()["cached_bytes"] == 0


@pytest.mark.parametrize("limit", [0, 5_000_000])
def test_the_cache_is_bounded(limit):
    code = """
        import restride as rs
        arrays = [rs.empty(1 << 20, "u1") for _ in range(20)]
        del arrays
        print(rs.memory_stats()["cached_bytes"])
    """
    assert limit * 0.7 <= int(run_python(code, RESTRIDE_CACHE_BYTES=str(limit))) <= limit


@pytest.mark.parametrize(("ours", "openmp", "expected"), [("5", "3", 5), ("", "3,2", 3)])
def test_thread_count_from_the_environment(ours, openmp, expected, monkeypatch):
    monkeypatch.setenv("RESTRIDE_NUM_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert machine.default_threads() == expected


def test_the_tightest_cgroup_quota_counts(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "membership").write_text("0::/a/b\n")
    (tmp_path / "a/cpu.max").write_text("250000 100000\n")
    (tmp_path / "a/b/cpu.max").write_text("max 100000\n")
    assert machine.cpu_quota(str(tmp_path), str(tmp_path / "membership")) == 2.5


@pytest.mark.parametrize("name", ["RESTRIDE_NUM_THREADS", "RESTRIDE_CACHE_BYTES", "RESTRIDE_SIMD"])
def test_a_bad_setting_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "lots")
    done = subprocess.run([sys.executable, "-c", "import restride"], capture_output=True, text=True)
    assert name in done.stderr and "'lots'" in done.stderr


def test_the_instruction_set_can_be_chosen():
    code = "import numpy as np, restride as rs; print(rs.explain(np.ones(9), np.ones(9)))"
    assert "instructions: baseline" in run_python(code, RESTRIDE_SIMD="baseline")


@pytest.mark.parametrize("count", [0, -1, 10**6])
def test_a_bad_thread_count(count):
    with pytest.raises(ValueError, match=str(count)):
        rs.set_num_threads(count)
