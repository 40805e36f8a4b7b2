from libc.stdint cimport int64_t


cdef extern from "restride/host/primitives.h" nogil:
    int64_t atomic_get(const int64_t* p)
    void atomic_set(int64_t* p, int64_t value)
    int64_t atomic_add(int64_t* p, int64_t value)  # these two return the old value
    char atomic_add_byte "atomic_add"(char* p, char value)
    int64_t atomic_swap(int64_t* p, int64_t value)
    bint atomic_replace(int64_t* p, int64_t old, int64_t value)
    void cpu_relax()
