// Streams are queues that run late (only when a wait forces it), eagerly, or in random order.
// Events and graph capture are here too. Nothing is ever deleted, so stale handles are noticed.

#include <random>

#include "standin.h"

struct CUevent_st {
    int device;
    bool timed;
    Point point;
    Graph* capture = nullptr;
    int refusals = 0;
    bool destroyed = false;
};

namespace {

enum Schedule { LATE, EAGER, RANDOM };
constexpr int PATIENCE = 200;  // queries of one event, after which it is clearly being polled

Schedule schedule = Schedule(setting("STANDIN_SCHEDULE", LATE));
std::mt19937 chance;
std::vector<cudaStream_t> busy;
std::map<int, cudaStream_t> legacy_streams;
thread_local std::map<int, cudaStream_t> per_thread_streams;
std::vector<Graph*> captures;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

bool is_done(Point point) { return !point.stream || point.stream->done >= point.count; }
Point end_of(cudaStream_t stream) { return {stream, stream->done + stream->queued.size()}; }

void run_to(Point point) {
    while (!is_done(point)) {
        cudaStream_t stream = point.stream;
        auto [after, work] = std::move(stream->queued.front());
        run_to(after);
        if (work) work();
        stream->queued.pop_front();
        ++stream->done;
        if (stream->queued.empty()) std::erase(busy, stream);
    }
}

cudaError_t spoil(Graph* capture, cudaError_t error) {
    capture->spoiled = true;
    return failed(error);
}

cudaError_t check_waitable(cudaEvent_t event) {
    REQUIRE(event && !event->destroyed, cudaErrorInvalidResourceHandle);
    return event->capture ? spoil(event->capture, cudaErrorCapturedEvent) : refuse_during_capture();
}

}  // namespace

cudaError_t find_stream(cudaStream_t& stream) {
    if (stream <= cudaStreamPerThread) {
        bool own = stream == cudaStreamPerThread;
        cudaStream_t& found = (own ? per_thread_streams : legacy_streams)[current_device];
        stream = found = found ? found : new CUstream_st{current_device};
        stream->kind = own ? CUstream_st::PER_THREAD : CUstream_st::LEGACY;
    }
    REQUIRE(!stream->destroyed, cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

void enqueue(cudaStream_t stream, Work work, Point after) {
    if (stream->capture) return stream->capture->work.push_back(work);
    if (stream->queued.empty()) busy.push_back(stream);
    for (cudaStream_t other : busy)  // the legacy stream and the per-thread ones block each other
        if (stream->kind && other->kind && other->kind != stream->kind && other->device == stream->device)
            stream->queued.emplace_back(end_of(other), nullptr);
    stream->queued.emplace_back(after, work);
    if (schedule == EAGER) finish(stream);
}

void make_progress() {
    while (schedule == RANDOM && !busy.empty() && chance() % 8 == 0) {
        cudaStream_t stream = busy[chance() % busy.size()];
        if (is_done(stream->queued.front().first)) run_to({stream, stream->done + 1});
    }
}

void finish(cudaStream_t stream) { run_to(end_of(stream)); }

// The newest streams go first, which is the likeliest order to show a missing wait. -1 is all.
void finish_device(int device) {
    for (cudaStream_t stream : std::vector(busy.rbegin(), busy.rend()))
        if (device < 0 || stream->device == device) finish(stream);
}

cudaError_t refuse_during_capture() {
    if (captures.empty() || capture_mode == cudaStreamCaptureModeRelaxed) return cudaSuccess;
    return spoil(captures[0], cudaErrorStreamCaptureUnsupported);
}

extern "C" {

void standin_schedule(int kind, unsigned seed) {
    std::lock_guard guard(big_lock);
    finish_device(-1);
    schedule = Schedule(kind);
    chance.seed(seed);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    CALL;
    REQUIRE(flags == cudaStreamNonBlocking, cudaErrorInvalidValue);
    *stream = new CUstream_st{current_device};
    ++counters["streams"];
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    CALL;
    REQUIRE(stream > cudaStreamPerThread && !stream->destroyed, cudaErrorInvalidResourceHandle);
    stream->destroyed = true;
    --counters["streams"];
    return cudaSuccess;
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
    CALL;
    TRY(find_stream(stream));
    if (stream->capture) return spoil(stream->capture, cudaErrorStreamCaptureUnsupported);
    *device = stream->device;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    CALL;
    TRY(find_stream(stream));
    if (stream->capture) return spoil(stream->capture, cudaErrorStreamCaptureUnsupported);
    TRY(refuse_during_capture());
    finish(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    CALL;
    TRY(find_stream(stream));
    if (stream->capture) return spoil(stream->capture, cudaErrorStreamCaptureUnsupported);
    TRY(refuse_during_capture());
    REQUIRE(stream->queued.empty(), cudaErrorNotReady);
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
    CALL;
    if (!captures.empty()) return spoil(captures[0], cudaErrorStreamCaptureUnsupported);
    finish_device(current_device);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    CALL;
    *event = new CUevent_st{current_device, !(flags & cudaEventDisableTiming)};
    ++counters["events"];
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    CALL;
    REQUIRE(event && !event->destroyed, cudaErrorInvalidResourceHandle);
    event->destroyed = true;
    --counters["events"];
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    CALL;
    TRY(find_stream(stream));
    REQUIRE(!event->destroyed && event->device == stream->device, cudaErrorInvalidResourceHandle);
    event->point = end_of(stream), event->capture = stream->capture, event->refusals = 0;
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    CALL;
    TRY(check_waitable(event));
    if (++event->refusals > PATIENCE) run_to(event->point);
    REQUIRE(is_done(event->point), cudaErrorNotReady);
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    CALL;
    TRY(check_waitable(event));
    run_to(event->point);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    CALL;
    REQUIRE(start->timed && end->timed, cudaErrorInvalidResourceHandle);
    REQUIRE(is_done(start->point) && is_done(end->point), cudaErrorNotReady);
    *milliseconds = float(end->point.count) - float(start->point.count);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    CALL;
    TRY(find_stream(stream));
    REQUIRE(!event->destroyed, cudaErrorInvalidResourceHandle);
    if (stream->capture && stream->capture != event->capture)
        return spoil(stream->capture, cudaErrorStreamCaptureIsolation);
    if (!event->capture) {
        if (setting("STANDIN_FORGET_WAITS", 0)) return cudaSuccess;
        enqueue(stream, nullptr, event->point);
    } else if (stream == legacy_streams[stream->device]) {
        return spoil(event->capture, cudaErrorStreamCaptureUnsupported);
    } else if (!stream->capture) {
        (stream->capture = event->capture)->streams.push_back(stream);
    }
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    std::swap(*mode, capture_mode);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    CALL;
    REQUIRE(stream > cudaStreamPerThread && !stream->capture, cudaErrorStreamCaptureUnsupported);
    captures.push_back(stream->capture = new Graph{.streams = {stream}});
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* captured) {
    CALL;
    Graph* graph = stream->capture;
    for (cudaStream_t member : graph->streams) member->capture = nullptr;
    std::erase(captures, graph);
    REQUIRE(!graph->spoiled, cudaErrorStreamCaptureInvalidated);
    *captured = reinterpret_cast<cudaGraph_t>(graph);
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaStreamGetCaptureInfo(
    cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long*, cudaGraph_t* graph,
    const cudaGraphNode_t**, const cudaGraphEdgeData**, size_t*
) {
    CALL;
    TRY(find_stream(stream));
    *status = stream->capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    if (graph) *graph = reinterpret_cast<cudaGraph_t>(stream->capture);
    return cudaSuccess;
}

cudaError_t cudaUserObjectCreate(
    cudaUserObject_t* object, void* data, cudaHostFn_t destroy, unsigned references, unsigned flags
) {
    CALL;
    REQUIRE(references == 1 && flags == cudaUserObjectNoDestructorSync, cudaErrorInvalidValue);
    *object = reinterpret_cast<cudaUserObject_t>(new std::shared_ptr<void>(data, destroy));
    return cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(
    cudaGraph_t graph, cudaUserObject_t object, unsigned references, unsigned flags
) {
    CALL;
    REQUIRE(references == 1 && flags == cudaGraphUserObjectMove, cudaErrorInvalidValue);
    auto* owned = reinterpret_cast<std::shared_ptr<void>*>(object);
    reinterpret_cast<Graph*>(graph)->user_objects.push_back(std::move(*owned));
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
    CALL;
    *ready = reinterpret_cast<cudaGraphExec_t>(new Graph(*reinterpret_cast<Graph*>(graph)));
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
    CALL;
    TRY(find_stream(stream));
    enqueue(stream, [graph = *reinterpret_cast<Graph*>(ready)] {
        for (const Work& work : graph.work) work();
    });
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    CALL;
    reinterpret_cast<Graph*>(graph)->user_objects.clear();
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
    return cudaGraphDestroy(reinterpret_cast<cudaGraph_t>(ready));
}

}
