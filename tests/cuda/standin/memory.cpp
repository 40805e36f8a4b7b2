// Memory and copies. Addresses are never reused, and ASan knows each block to the byte and from
// the moment in its stream's order at which it exists. The host cannot touch device memory.

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstring>

#include "standin.h"

// They are null when ASan is not loaded.
#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region

struct CUmemPoolHandle_st {
    int device;
};

namespace {

constexpr int HOST = -1, PAGEABLE = -2;
constexpr size_t PAGE = 4096, ARENA = size_t(1) << 40;

struct Arena {
    char* start = static_cast<char*>(
        mmap(nullptr, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
    );
    size_t used = 0;

    bool holds(const void* address) const { return address >= start && address < start + used; }
    void protect(int access) const { mprotect(start, used, access); }
} device_arena, pinned_arena;

struct Block {
    size_t size;
    int place;  // a device, or HOST
};

std::map<const char*, Block> blocks;  // that have not been given back
std::map<const char*, int> places;    // of every block there has been

size_t whole_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }
long& bytes_in(int place) { return counters[place == HOST ? "pinned bytes" : "device bytes"]; }

void poison(const char* start, size_t size, bool poisoned = true) {
    auto mark = poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region;
    if (mark) mark(start, size);
}

cudaError_t reserve(void** address, size_t size, int place) {
    size_t room = setting("STANDIN_MEMORY", 1L << 30) - bytes_in(place);
    REQUIRE(size <= room, cudaErrorMemoryAllocation);
    Arena& arena = place == HOST ? pinned_arena : device_arena;
    char* start = arena.start + arena.used;
    size_t taken = PAGE + whole_pages(size) + PAGE;
    if (place == HOST) mprotect(start, taken, PROT_READ | PROT_WRITE);
    poison(start, taken);
    arena.used += taken;
    bytes_in(place) += size;
    places[start] = place;
    blocks[start + PAGE] = {size, place};
    *address = start + PAGE;
    return cudaSuccess;
}

Work creation_of(void* address, size_t size) {
    return [=] {
        OpenDevice open;
        poison(static_cast<char*>(address), size, false);
        memset(address, 0xA5, size);
    };
}

cudaError_t give_back(void* address, bool pinned, Work& removal) {
    auto found = blocks.find(static_cast<char*>(address));
    REQUIRE(found != blocks.end(), cudaErrorInvalidValue);
    REQUIRE((found->second.place == HOST) == pinned, cudaErrorInvalidValue);
    size_t size = whole_pages(found->second.size);
    bytes_in(found->second.place) -= found->second.size;
    blocks.erase(found);
    removal = [=] {
        poison(static_cast<char*>(address), size);
        madvise(address, size, MADV_DONTNEED);
    };
    return cudaSuccess;
}

cudaError_t allocate_now(void** address, size_t size, int place) {
    TRY(refuse_during_capture());
    TRY(reserve(address, size, place));
    creation_of(*address, size)();
    return cudaSuccess;
}

cudaError_t free_now(void* address, bool pinned) {
    Work removal;
    TRY(refuse_during_capture());
    TRY(give_back(address, pinned, removal));
    finish_device(pinned ? -1 : current_device);
    removal();
    return cudaSuccess;
}

// The block that holds all of a range, or null.
const Block* block_of(const void* address, size_t size) {
    const char* start = static_cast<const char*>(address);
    auto after = blocks.upper_bound(start);
    if (after == blocks.begin()) return nullptr;
    auto& [first, block] = *--after;
    return start + size <= first + block.size ? &block : nullptr;
}

cudaError_t find_place(const void* address, size_t size, int& place) {
    const Block* block = block_of(address, size);
    place = block ? block->place : PAGEABLE;
    bool ours = device_arena.holds(address) || pinned_arena.holds(address);
    REQUIRE(block || !ours, cudaErrorInvalidValue);
    return cudaSuccess;
}

cudaError_t copy_rows(
    void* dst, size_t dst_pitch, const void* src, size_t src_pitch, size_t width, size_t height,
    cudaStream_t stream, bool between_peers = false
) {
    int to, from;
    TRY(find_stream(stream));
    TRY(find_place(dst, (height - 1) * dst_pitch + width, to));
    TRY(find_place(src, (height - 1) * src_pitch + width, from));
    for (int place : {to, from})
        REQUIRE(place < 0 || place == stream->device || between_peers, cudaErrorInvalidValue);
    bool pageable = to == PAGEABLE || from == PAGEABLE;
    if (pageable && stream->capture) return refuse_during_capture();
    enqueue(stream, [=] {
        OpenDevice open;
        for (size_t row = 0; row < height; ++row)  // ASan refuses an overlap
            memcpy((char*)dst + row * dst_pitch, (const char*)src + row * src_pitch, width);
    });
    counters["copied bytes"] += width * height;
    counters["pageable copies"] += pageable;
    if (pageable) finish(stream);
    return cudaSuccess;
}

}  // namespace

OpenDevice::OpenDevice() { device_arena.protect(PROT_READ | PROT_WRITE); }
OpenDevice::~OpenDevice() { device_arena.protect(PROT_NONE); }

// Whether an address is in or near memory that a kernel may use. ASan does the exact check.
bool is_reachable(const void* address, int device) {
    if (!device_arena.holds(address)) return pinned_arena.holds(address);
    return (--places.upper_bound(static_cast<const char*>(address)))->second == device;
}

extern "C" {

cudaError_t cudaMalloc(void** address, size_t size) {
    CALL;
    return allocate_now(address, size, current_device);
}

cudaError_t cudaHostAlloc(void** address, size_t size, unsigned) {
    CALL;
    return allocate_now(address, size, HOST);
}

cudaError_t cudaFree(void* address) {
    CALL;
    return free_now(address, false);
}

cudaError_t cudaFreeHost(void* address) {
    CALL;
    return free_now(address, true);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
    CALL;
    cudaMemPoolProps plain{};
    plain.allocType = cudaMemAllocationTypePinned;
    plain.location = {cudaMemLocationTypeDevice, properties->location.id};
    REQUIRE(setting("STANDIN_POOLS", 1), cudaErrorNotSupported);
    REQUIRE(!memcmp(&plain, properties, sizeof plain), cudaErrorInvalidValue);
    TRY(refuse_during_capture());
    *pool = new CUmemPoolHandle_st{properties->location.id};
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr attribute, void* value) {
    CALL;
    REQUIRE(attribute == cudaMemPoolAttrReleaseThreshold, cudaErrorInvalidValue);
    counters["release threshold"] = *static_cast<long*>(value);
    return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
    CALL;
    REQUIRE(attribute == cudaMemPoolAttrReservedMemCurrent, cudaErrorInvalidValue);
    size_t& reserved = *static_cast<size_t*>(value) = 0;
    for (auto& [start, block] : blocks) reserved += block.place == pool->device ? block.size : 0;
    return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) {
    CALL;
    return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(
    void** at, size_t size, cudaMemPool_t pool, cudaStream_t stream
) {
    CALL;
    TRY(find_stream(stream));
    REQUIRE(pool->device == stream->device && !stream->capture, cudaErrorInvalidValue);
    TRY(refuse_during_capture());
    TRY(reserve(at, size, pool->device));
    enqueue(stream, creation_of(*at, size));
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
    CALL;
    Work removal;
    TRY(find_stream(stream));
    REQUIRE(is_reachable(address, stream->device) && !stream->capture, cudaErrorInvalidValue);
    TRY(refuse_during_capture());
    TRY(give_back(address, false, removal));
    enqueue(stream, removal);
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address) {
    CALL;
    const Block* block = block_of(address, 1);
    *found = {.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
    if (block) {
        found->type = block->place == HOST ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
        found->device = std::max(block->place, 0);
        found->devicePointer = const_cast<void*>(address);
    }
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(
    void* dst, const void* src, size_t size, cudaMemcpyKind kind, cudaStream_t stream
) {
    CALL;
    REQUIRE(kind == cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    return copy_rows(dst, size, src, size, size, 1, stream);
}

cudaError_t cudaMemcpy2DAsync(
    void* dst, size_t dst_pitch, const void* src, size_t src_pitch, size_t width, size_t height,
    cudaMemcpyKind kind, cudaStream_t stream
) {
    CALL;
    int widest;
    cudaDeviceGetAttribute(&widest, cudaDevAttrMaxPitch, 0);
    REQUIRE(kind == cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    for (size_t pitch : {dst_pitch, src_pitch})
        REQUIRE(width <= pitch && pitch <= size_t(widest), cudaErrorInvalidPitchValue);
    return copy_rows(dst, dst_pitch, src, src_pitch, width, height, stream);
}

cudaError_t cudaMemcpyPeerAsync(
    void* dst, int dst_device, const void* src, int src_device, size_t size, cudaStream_t stream
) {
    CALL;
    REQUIRE(is_reachable(dst, dst_device) && is_reachable(src, src_device), cudaErrorInvalidValue);
    return copy_rows(dst, size, src, size, size, 1, stream, true);
}

}
