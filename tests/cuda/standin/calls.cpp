// Errors, devices, and the controls that tests use.

#include <cstdio>
#include <cstdlib>

#include <unistd.h>

#include "standin.h"

std::recursive_mutex big_lock;
std::map<std::string, long> counters;
thread_local int current_device;

namespace {

thread_local cudaError_t last_error;
std::map<std::string, cudaError_t> planned_failures;
cudaError_t sticky_error;
pid_t owner;

}  // namespace

long setting(const char* name, long fallback) {
    const char* text = getenv(name);
    return text ? atol(text) : fallback;
}

int device_count() {
    static int count = setting("STANDIN_DEVICES", 2);
    return count;
}

void fatal(const std::string& message) {
    fprintf(stderr, "stand-in: %s\n", message.c_str());
    abort();
}

cudaError_t failed(cudaError_t error) { return last_error = error; }

cudaError_t begin_call(const char* name) {
    owner = owner ? owner : getpid();
    if (owner != getpid()) fatal(std::string(name) + " was called in a forked child");
    ++counters[name];
    REQUIRE(!sticky_error, sticky_error);
    if (auto planned = planned_failures.extract(name)) {
        if (planned.mapped() == cudaErrorIllegalAddress) sticky_error = planned.mapped();
        return failed(planned.mapped());
    }
    make_progress();
    return cudaSuccess;
}

extern "C" {

long standin_count(const char* name) {
    std::lock_guard guard(big_lock);
    return counters[name];
}

// The next call of this function fails. After an illegal address, so does every other.
void standin_fail(const char* name, cudaError_t error) { planned_failures[name] = error; }

cudaError_t cudaGetLastError() {
    cudaError_t error = last_error;
    last_error = sticky_error;
    return error;
}

const char* cudaGetErrorName(cudaError_t error) {
#define NAME(known) \
    if (error == known) return #known
    NAME(cudaErrorInvalidValue);
    NAME(cudaErrorMemoryAllocation);
    NAME(cudaErrorInvalidPitchValue);
    NAME(cudaErrorInsufficientDriver);
    NAME(cudaErrorNoDevice);
    NAME(cudaErrorInvalidDevice);
    NAME(cudaErrorInvalidKernelImage);
    NAME(cudaErrorInvalidResourceHandle);
    NAME(cudaErrorIllegalAddress);
    NAME(cudaErrorLaunchOutOfResources);
    NAME(cudaErrorStreamCaptureUnsupported);
    NAME(cudaErrorStreamCaptureIsolation);
    NAME(cudaErrorCapturedEvent);
    return "cudaErrorUnknown";
}

const char* cudaGetErrorString(cudaError_t) { return "from the stand-in"; }

cudaError_t cudaRuntimeGetVersion(int* version) {
    *version = setting("STANDIN_RUNTIME", CUDART_VERSION);
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
    *version = setting("STANDIN_DRIVER", CUDART_VERSION);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    CALL;
    REQUIRE(setting("STANDIN_DRIVER", CUDART_VERSION) >= 13000, cudaErrorInsufficientDriver);
    REQUIRE(*count = device_count(), cudaErrorNoDevice);
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
    *device = current_device;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    CALL;
    REQUIRE(0 <= device && device < device_count(), cudaErrorInvalidDevice);
    current_device = device;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
    CALL;
    REQUIRE(0 <= device && device < device_count(), cudaErrorInvalidDevice);
    switch (attribute) {
        case cudaDevAttrComputeCapabilityMajor: *value = setting("STANDIN_MAJOR", 9); break;
        case cudaDevAttrComputeCapabilityMinor: *value = 0; break;
        case cudaDevAttrMaxPitch: *value = 1 << 20; break;  // low, so that tests can pass it
        case cudaDevAttrMemoryPoolsSupported: *value = setting("STANDIN_POOLS", 1); break;
        default: return failed(cudaErrorInvalidValue);
    }
    return cudaSuccess;
}

}
