"""One job, spelled for restride and for each peer that is installed and can do it."""

import importlib
import importlib.util
import time
from functools import partial

import numpy as np
import pytest

import restride as rs

MODULES = {"numpy": "numpy", "torch": "torch", "jax": "jax", "opencv": "cv2"}
INSTALLED = {
    library: importlib.import_module(module)
    for library, module in MODULES.items()
    if importlib.util.find_spec(module)
}
torch, jax, cv2 = map(INSTALLED.get, ("torch", "jax", "opencv"))


def noise(shape, dtype):
    return np.resize(np.random.default_rng(0).integers(100, size=99_991).astype(dtype), shape)


def contests(cases):
    """Parameters for each case and library. A case is (name, inputs, {library: function})."""
    return pytest.mark.parametrize(
        ("name", "inputs", "spellings", "library"),
        [
            pytest.param(name, inputs, spellings, library, id=f"{name}-{library}")
            for name, inputs, spellings in cases
            for library in [*spellings, "plain copy"]
            if library in INSTALLED or library in ("restride", "plain copy")
        ],
    )


def job_for(library, function, arrays):
    """Inputs are handed to a library beforehand, and JAX's function is compiled."""
    if library == "torch":
        return partial(function, *map(torch.from_numpy, arrays))
    if library == "jax":
        compiled, held = jax.jit(function), [jax.numpy.array(array) for array in arrays]
        return lambda: jax.block_until_ready(compiled(*held))
    return partial(function, *arrays)


def measure(benchmark, group, job):
    job()
    time.sleep(0.05)  # the previous library's threads may still be spinning
    benchmark.group = group
    benchmark(job)


def compete(benchmark, name, inputs, spellings, library):
    """The plain copy is restride's, contiguous, and writes as many bytes as the job does."""
    arrays = [noise(*described) for described in inputs]
    expected = spellings["numpy"](*arrays)
    if library == "plain copy":
        size = sum(piece.nbytes for piece in (expected if type(expected) is list else [expected]))
        job = partial(rs.copyto, np.ones(size, "u1"), np.ones(size, "u1"))
    else:
        job = job_for(library, spellings[library], arrays)
        np.testing.assert_allclose(np.asarray(job()).ravel()[::97], np.ravel(expected)[::97], 1e-3)
    measure(benchmark, name, job)
