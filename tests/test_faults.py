"""Running out of memory or threads, forking, leaving, Ctrl-C and leaks. See scenarios.py."""

import pytest
from support import linux_only, run_python

pytestmark = linux_only


def run(call, **environment):
    return run_python(f"import scenarios; scenarios.{call}", **environment)


def test_no_room_for_a_result_or_a_temporary_writes_nothing():
    run("no_room_for_a_result()", RESTRIDE_NUM_THREADS="1")


@pytest.mark.parametrize("size", [50_000, 16 << 20])
def test_the_cache_gives_way_when_memory_runs_out(size):
    run(f"the_cache_gives_way({size})")


def test_no_room_for_a_workspace_writes_nothing():
    run("no_room_for_a_workspace()")


def test_any_small_allocation_may_fail():
    run("each_python_allocation_fails()")


def test_a_copy_goes_on_without_the_threads_that_cannot_start():
    run("no_room_for_a_thread()")


def test_fork_while_other_threads_copy():
    run("fork_while_others_copy()", RESTRIDE_NUM_THREADS="3")


@pytest.mark.parametrize("device", ["cpu", "late:1"])
def test_exit_with_work_queued(device):
    code = f"""
        import sys, scenarios, targets
        sys.stderr = sys.stdout  # where an error in a destructor would show
        scenarios.exit_with_work_queued({device!r})
    """
    assert run_python(code, RESTRIDE_NUM_THREADS="3") == "leaving"


@pytest.mark.parametrize("name", ["one copy", "many copies"])
def test_ctrl_c_stops_a_long_call_within_a_second(name):
    run(f"interrupted({name!r})", RESTRIDE_NUM_THREADS="2")


@pytest.mark.parametrize(
    "name", ["a_million_calls", "many_calls_on_a_plug_in", "threads_that_come_and_go"]
)
def test_nothing_grows(name):
    run(f"{name}()")
