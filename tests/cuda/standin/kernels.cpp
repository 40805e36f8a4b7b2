// Kernels. The cubin that NVRTC made is only checked. What runs is a g++ build of the same source
// for the same template arguments, with a fiber for each thread and `__syncthreads` as a yield.

#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <spawn.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <utility>

#include "standin.h"
#include "thread.h"

struct CUlib_st {
    std::string image;
};

struct CUkern_st {
    std::string family;
    void (*run)(const void* argument, const Thread* thread);
    size_t argument_size;
};

namespace {

constexpr unsigned THREADS = 256, WARP = 32, SECTOR = 32;

struct Fiber {
    ucontext_t context;
    Thread thread;
    bool finished;
    std::array<std::vector<size_t>, 2> sectors;  // read and written, in order
    std::array<char, 64 << 10> stack;
};

std::array<Fiber, THREADS> fibers;
ucontext_t scheduler;
Fiber* running;
bool on_fiber, traces;
std::function<void()> run_thread;
int running_device;

void fiber_main() {
    run_thread();
    running->finished = true;
}

void barrier() {
    if (!on_fiber) fatal("only some threads of a block reached a barrier");
    swapcontext(&running->context, &scheduler);
}

void touch(const void* address, bool writes) {
    if (!is_reachable(address, running_device)) fatal("a kernel used memory that it cannot reach");
    if (traces) running->sectors[writes].push_back(size_t(address) / SECTOR);
}

// A warp's threads make their n-th access together, and it costs a sector for each that they span.
void count_sectors() {
    for (unsigned first = 0; first < THREADS; first += WARP) {
        for (bool writes : {false, true}) {
            std::set<std::pair<size_t, size_t>> requests;
            for (unsigned lane = first; lane < first + WARP; ++lane) {
                size_t turn = 0;
                for (size_t sector : std::exchange(fibers[lane].sectors[writes], {}))
                    requests.emplace(turn++, sector);
            }
            counters[writes ? "sectors written" : "sectors read"] += requests.size();
        }
    }
}

void start(Fiber& fiber) {
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
    fiber.context.uc_link = &scheduler;
    makecontext(&fiber.context, fiber_main, 0);
}

// Neighbouring blocks run their threads in opposite orders, so a missing barrier shows either way.
void run_block(unsigned block) {
    unsigned unfinished = THREADS;
    on_fiber = true;
    for (bool starts = true; unfinished; starts = false) {
        for (unsigned turn = 0; turn < THREADS; ++turn) {
            unsigned index = block % 2 ? turn : THREADS - 1 - turn;
            running = &fibers[index];
            running->thread = {index, block, barrier, touch};
            running->finished = false;
            if (on_fiber && starts) start(*running);
            if (on_fiber) swapcontext(&scheduler, &running->context);
            else fiber_main();
            unfinished -= running->finished;
            on_fiber &= !(starts && !turn && running->finished);  // it has no barrier
        }
        if (unfinished % THREADS) fatal("only some threads of a block reached a barrier");
    }
    if (traces) count_sectors();
}

// Returns the path of a shared object for a kernel that is named in C++.
std::string build(const std::string& name, const std::string& symbol) {
    std::string path = std::string(getenv("STANDIN_KERNELS")) + "/" + symbol + ".so";
    std::string script = std::string(getenv("STANDIN_KERNELS")) + "/build";
    const char* command[] = {script.c_str(), name.c_str(), path.c_str(), nullptr};
    std::string search = std::string("PATH=") + getenv("PATH");
    const char* environment[] = {search.c_str(), nullptr};  // which has no LD_PRELOAD
    pid_t child;
    int status = 0;
    if (access(path.c_str(), R_OK) == 0) return path;
    if (posix_spawn(&child, command[0], nullptr, nullptr, (char**)command, (char**)environment)
        || waitpid(child, &status, 0) < 0 || status)
        fatal("cannot build " + name);
    return path;
}

}  // namespace

extern "C" {

void standin_trace(bool on) { traces = on; }

cudaError_t cudaLibraryLoadData(
    cudaLibrary_t* library, const void* code, cudaJitOption*, void**, unsigned, cudaLibraryOption*,
    void**, unsigned
) {
    CALL;
    auto* header = static_cast<const Elf64_Ehdr*>(code);
    TRY(refuse_during_capture());
    REQUIRE(!memcmp(code, ELFMAG, SELFMAG), cudaErrorInvalidKernelImage);
    REQUIRE(header->e_machine == EM_CUDA, cudaErrorInvalidKernelImage);
    *library = new CUlib_st{std::string(static_cast<const char*>(code), header->e_shoff)};
    return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* symbol) {
    CALL;
    REQUIRE(library->image.find(symbol) != std::string::npos, cudaErrorSymbolNotFound);
    std::string name = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    name = name.substr(strlen("void "), name.find('(') - strlen("void "));
    void* built = dlopen(build(name, symbol).c_str(), RTLD_NOW);
    if (!built) fatal(dlerror());
    *kernel = new CUkern_st{
        name.substr(0, name.find('<')),
        reinterpret_cast<decltype(CUkern_st::run)>(dlsym(built, "run_thread")),
        *static_cast<size_t*>(dlsym(built, "argument_size")),
    };
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(
    const void* function, dim3 grid, dim3 block, void** arguments, size_t shared,
    cudaStream_t stream
) {
    CALL;
    auto* kernel = static_cast<const CUkern_st*>(function);
    TRY(find_stream(stream));
    REQUIRE(stream->device == current_device, cudaErrorInvalidResourceHandle);
    REQUIRE(int(grid.x) > 0 && grid.y * grid.z == 1, cudaErrorInvalidConfiguration);
    REQUIRE(block.x == THREADS && block.y * block.z == 1 && !shared, cudaErrorInvalidConfiguration);
    const char* given = static_cast<const char*>(arguments[0]);
    ++counters[kernel->family];
    enqueue(stream, [=, argument = std::vector(given, given + kernel->argument_size)] {
        OpenDevice open;
        running_device = stream->device;
        run_thread = [&] { kernel->run(argument.data(), &running->thread); };
        for (unsigned index = grid.x; index-- > 0;) run_block(index);
    });
    return cudaSuccess;
}

}
