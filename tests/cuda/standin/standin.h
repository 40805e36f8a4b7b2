// A stand-in for libcudart, for testing with no GPU. It is stricter than the real one wherever
// that shows up a fault, and says nothing about speed or about the real driver.

#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

using Work = std::function<void()>;

// calls.cpp: errors, devices, and what tests set and read

extern std::recursive_mutex big_lock;
extern std::map<std::string, long> counters;
extern thread_local int current_device;

long setting(const char* name, long fallback);
int device_count();
[[noreturn]] void fatal(const std::string& message);
cudaError_t begin_call(const char* name);
cudaError_t failed(cudaError_t error);

#define CALL                                 \
    std::lock_guard guard(big_lock);         \
    if (cudaError_t e = begin_call(__func__)) return e
#define REQUIRE(condition, error) \
    if (!(condition)) return failed(error)
#define TRY(call) \
    if (cudaError_t e = (call)) return e

// streams.cpp

struct Graph {
    std::vector<Work> work;
    std::vector<std::shared_ptr<void>> user_objects;
    std::vector<CUstream_st*> streams;  // that are capturing it, its origin first
    bool spoiled = false;
};

struct Point {  // in a stream: after so many items of work
    CUstream_st* stream = nullptr;
    size_t count = 0;
};

struct CUstream_st {
    int device;
    std::deque<std::pair<Point, Work>> queued;  // each waits for its Point
    size_t done = 0;
    Graph* capture = nullptr;
    bool destroyed = false;
    enum { NON_BLOCKING, LEGACY, PER_THREAD } kind = NON_BLOCKING;
};

cudaError_t find_stream(cudaStream_t& stream);
void enqueue(cudaStream_t stream, Work work, Point after = {});
void make_progress();
void finish(cudaStream_t stream);
void finish_device(int device);
cudaError_t refuse_during_capture();

// memory.cpp

struct OpenDevice {  // device memory can be touched only while one of these exists
    OpenDevice();
    ~OpenDevice();
};

bool is_reachable(const void* address, int device);
