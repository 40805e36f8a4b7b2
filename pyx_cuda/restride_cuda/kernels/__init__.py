"""The CUDA C++ kernels, and what it takes to compile and launch them."""
