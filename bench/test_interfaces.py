"""What it costs to come in through tensors, JAX arrays or `Array`, beside ndarrays."""

from functools import partial

import pytest
from peers import INSTALLED, jax, measure, noise, torch

import restride as rs

SIDES = {"64 bytes": 4, "1 MB": 500, "16 MB": 2000, "100 MB": 5000}
FORMS = {"restride": lambda a: a, "restride, Array": rs.asarray}
if torch:
    FORMS |= {"restride, tensor": torch.from_numpy, "torch": torch.from_numpy}
SOURCE_FORMS = FORMS | ({"restride, JAX": jax.numpy.array} if "jax" in INSTALLED else {})


@pytest.mark.parametrize("library", FORMS)
@pytest.mark.parametrize("size", SIDES)
def test_into(benchmark, size, library):
    dst, src = (FORMS[library](noise((SIDES[size],) * 2, "f4")) for _ in range(2))
    job = partial(dst.copy_, src) if library == "torch" else partial(rs.copyto, dst, src)
    measure(benchmark, f"copyto, {size}", job)


@pytest.mark.parametrize("library", SOURCE_FORMS)
@pytest.mark.parametrize("size", SIDES)
def test_fresh(benchmark, size, library):
    src = SOURCE_FORMS[library](noise((SIDES[size],) * 2, "f4"))
    measure(benchmark, f"copy, {size}", src.clone if library == "torch" else partial(rs.copy, src))
