import numpy as np

import jax
import restride as rs


def from_dlpack(producer):
    array = jax.Array(np.zeros(0))

    class Ordered:
        def __dlpack__(self, **options):
            return producer.__dlpack__(stream=array.handle)

    array.view = rs.asarray(Ordered())
    return array
