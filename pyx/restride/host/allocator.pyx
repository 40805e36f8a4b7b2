"""Memory for results: 64-byte aligned, on huge pages when large, and reused after it is freed.

A fresh mapping costs as much in page faults as the copy that fills it, hence the cache.
"""

from restride.host.machine import integer_setting

cimport numpy as cnp
from cpython.contextvars cimport PyContext_Copy, PyContext_Enter, PyContext_Exit, PyContext_New
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove, memset, strcpy
from posix.mman cimport (
    MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, madvise, mmap, munmap,
)

from restride.host.pthread cimport (
    pthread_atfork, pthread_mutex_init, pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock,
)
from restride.plan.sizes cimport CACHE_LINE, mul_overflows, round_up

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    """
    #include <sys/mman.h>
    #ifndef MADV_HUGEPAGE
    #define MADV_HUGEPAGE MADV_NORMAL
    #endif
    """
    enum: MADV_HUGEPAGE

    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void*, size_t) noexcept nogil
        void* (*calloc)(void*, size_t, size_t) noexcept nogil
        void* (*realloc)(void*, void*, size_t) noexcept nogil
        void (*free)(void*, void*, size_t) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char name[127]
        uint8_t version
        PyDataMemAllocator allocator

    object PyDataMem_SetHandler(object handler)
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, const cnp.npy_intp*, const cnp.npy_intp*, void*, int, void*
    )

cdef enum:
    OWN_BYTES = 4 << 10
    MAPPED_BYTES = 128 << 10  # malloc reuses smaller blocks well by itself
    PAGE_BYTES = 64 << 10  # a multiple of every page size in use
    HUGE_PAGE_BYTES = 2 << 20
    MOST_CACHED = 256

cdef struct Header:  # fills the cache line before the data
    size_t size
    size_t mapped  # the mapping's length; 0 for a block from malloc
    void* allocated  # what malloc gave

cdef struct Heap:
    pthread_mutex_t mutex
    size_t cache_limit
    size_t cached_bytes
    size_t live_bytes
    size_t peak_bytes
    size_t allocations
    size_t cache_hits
    int count
    Header* cached[MOST_CACHED]  # oldest first

cdef Heap heap


cdef void lock() noexcept nogil:
    pthread_mutex_lock(&heap.mutex)


cdef void unlock() noexcept nogil:
    pthread_mutex_unlock(&heap.mutex)


cdef void advise_huge_pages(void* data, size_t size) noexcept nogil:
    cdef size_t skipped = -<size_t>data % HUGE_PAGE_BYTES
    if size >= skipped + HUGE_PAGE_BYTES:
        madvise(<char*>data + skipped, size - skipped, MADV_HUGEPAGE)


cdef Header* map_block(size_t length) noexcept nogil:
    cdef size_t slack = HUGE_PAGE_BYTES if length >= HUGE_PAGE_BYTES else 0, skipped = 0
    cdef char* start = <char*>mmap(
        NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0
    )
    if start == MAP_FAILED:
        return NULL
    if slack:
        skipped = -<size_t>start % HUGE_PAGE_BYTES
        if skipped:
            munmap(start, skipped)
        munmap(start + skipped + length, slack - skipped)
        advise_huge_pages(start + skipped, length)
    (<Header*>(start + skipped)).mapped = length
    return <Header*>(start + skipped)


cdef Header* uncache(int position) noexcept nogil:
    cdef Header* block = heap.cached[position]
    heap.count -= 1
    heap.cached_bytes -= block.mapped
    memmove(
        &heap.cached[position], &heap.cached[position + 1], (heap.count - position) * sizeof(block)
    )
    return block


cdef void trim_cache(size_t most_bytes, int most_blocks) noexcept nogil:
    cdef Header* block
    while heap.cached_bytes > most_bytes or heap.count > most_blocks:
        block = uncache(0)
        munmap(block, block.mapped)


cdef Header* find_block(size_t size) noexcept nogil:
    """The most recently freed block that wastes under a quarter, else a new one."""
    cdef size_t length = round_up(size + CACHE_LINE, PAGE_BYTES)
    cdef int position
    cdef Header* block
    cdef char* allocated
    if size < MAPPED_BYTES:  # posix_memalign takes several times as long
        allocated = <char*>malloc(size + 2 * CACHE_LINE)
        if not allocated:
            return NULL
        block = <Header*>(allocated + -<size_t>allocated % CACHE_LINE)
        block.mapped, block.allocated = 0, allocated
        return block
    for position in reversed(range(heap.count)):
        if length <= heap.cached[position].mapped <= length + length // 4:
            heap.cache_hits += 1
            return uncache(position)
    return map_block(length)


cdef void* allocate(size_t size) noexcept nogil:
    """NULL when there is no memory."""
    if size >> 62:
        return NULL
    lock()
    cdef Header* block = find_block(size)
    if not block:
        trim_cache(0, 0)
        block = find_block(size)
    if block:
        block.size = size
        heap.allocations += 1
        heap.live_bytes += size
        heap.peak_bytes = max(heap.peak_bytes, heap.live_bytes)
    unlock()
    return <char*>block + CACHE_LINE if block else NULL


cdef inline Header* header_of(void* data) noexcept nogil:
    return <Header*>(<char*>data - CACHE_LINE)


cdef void release(void* data) noexcept nogil:
    if not data:
        return
    cdef Header* block = header_of(data)
    lock()
    heap.live_bytes -= block.size
    if not block.mapped:
        free(block.allocated)
    elif block.mapped > heap.cache_limit:
        munmap(block, block.mapped)
    else:
        trim_cache(heap.cache_limit - block.mapped, MOST_CACHED - 1)
        heap.cached[heap.count] = block
        heap.count += 1
        heap.cached_bytes += block.mapped
    unlock()


cdef void* numpy_malloc(void* _, size_t size) noexcept nogil:
    return allocate(size)


cdef void* numpy_calloc(void* _, size_t count, size_t size) noexcept nogil:
    cdef extent_t total
    cdef void* data = NULL if mul_overflows(count, size, &total) else allocate(total)
    return memset(data, 0, total) if data else NULL


cdef void* numpy_realloc(void* _, void* old, size_t size) noexcept nogil:
    cdef void* data = allocate(size)
    if data and old:
        memcpy(data, old, min(size, header_of(old).size))
        release(old)
    return data


cdef void numpy_free(void* _, void* data, size_t size) noexcept nogil:
    release(data)


cdef PyDataMem_Handler handler
strcpy(handler.name, b"restride")
handler.version = 1
handler.allocator = PyDataMemAllocator(NULL, numpy_malloc, numpy_calloc, numpy_realloc, numpy_free)

# NumPy keeps its handler in a context variable. Setting that back after each array could run out
# of memory, and leave the caller with ours; leaving a context cannot.
cdef object handled_context = PyContext_New()
PyContext_Enter(handled_context)
PyDataMem_SetHandler(PyCapsule_New(&handler, "mem_handler", NULL))
PyContext_Exit(handled_context)


cdef object new_plain_ndarray(
    object dtype, int rank, const extent_t* shape, const stride_t* strides
):
    Py_INCREF(dtype)  # NumPy takes this reference over
    return PyArray_NewFromDescr(
        cnp.ndarray, dtype, rank, <cnp.npy_intp*>shape, <cnp.npy_intp*>strides, NULL, 0, NULL
    )


cdef object new_aligned_ndarray(
    object dtype, int rank, const extent_t* shape, const stride_t* strides
):
    context = PyContext_Copy(handled_context)  # only one thread at a time can be in a context
    PyContext_Enter(context)
    try:
        return new_plain_ndarray(dtype, rank, shape, strides)
    finally:
        PyContext_Exit(context)


cdef object new_ndarray(
    object dtype, int rank, const extent_t* shape, const stride_t* strides, bint aligned
):
    """An array that owns its memory. That is ours if `aligned`, and if the array is large enough
    to repay switching NumPy's allocator. Its size must not overflow."""
    cdef extent_t size = (<cnp.dtype>dtype).itemsize
    cdef int axis
    for axis in range(rank):
        size *= shape[axis]
    if aligned and size >= OWN_BYTES:
        return new_aligned_ndarray(dtype, rank, shape, strides)
    return new_plain_ndarray(dtype, rank, shape, strides)


def empty_cache():
    lock()
    trim_cache(0, 0)
    unlock()


def memory_stats():
    lock()
    cdef Heap now = heap
    unlock()
    return {
        "live_bytes": now.live_bytes,
        "peak_bytes": now.peak_bytes,
        "cached_bytes": now.cached_bytes,
        "cache_limit": now.cache_limit,
        "allocations": now.allocations,
        "cache_hits": now.cache_hits,
    }


cdef void drop_cache_in_child() noexcept nogil:
    """Writing to an inherited block would copy each of its pages first."""
    trim_cache(0, 0)
    unlock()


pthread_mutex_init(&heap.mutex, NULL)
pthread_atfork(lock, unlock, drop_cache_in_child)
_limit = integer_setting("RESTRIDE_CACHE_BYTES", 0)
heap.cache_limit = 256 << 20 if _limit is None else min(_limit, 1 << 62)
