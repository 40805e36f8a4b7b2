from restride.runtime import strided_memcpy as strided_memcpy
