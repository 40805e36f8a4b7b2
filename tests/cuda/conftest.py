import os

import pytest

# The tests in suite/ need a process of their own, with "standin" or "gpu" in this variable.
collect_ignore = [] if os.environ.get("RESTRIDE_TEST_CUDA") else ["suite"]


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    """The environment variables that put a new process on the stand-in."""
    import standin

    return standin.build(tmp_path_factory.mktemp("standin"))
