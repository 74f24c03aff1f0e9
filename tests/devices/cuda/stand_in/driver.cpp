// The driver: contexts, memory, streams, events, modules and graphs.

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "devices/cuda/stand_in/stand_in.h"

#undef cuEventElapsedTime  // the back end asks for its first version

using Work = std::function<void()>;
using Blocks = std::map<char*, size_t>;

struct CUctx_st {
  Blocks memory;
  std::set<const void*> objects;
  std::deque<Work> queue;  // the back end has one stream
  CUgraph capture = nullptr;
  bool has_faulted = false;
};
struct CUstream_st {};
struct CUevent_st {
  bool has_timing;
  std::shared_ptr<double> time;  // of the latest record, in milliseconds; negative until reached
};
struct CUfunc_st : stand_in::Kernel {
  using Kernel::Kernel;
};
struct CUmod_st {
  CUfunc_st function;
};
struct CUgraphNode_st {
  Work work;
  CUfunction function = nullptr;
};
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
  CUgraphNode last = nullptr;
};
struct CUgraphExec_st {
  CUgraph graph;
  std::deque<CUgraphNode_st> nodes;
};

namespace stand_in {
namespace {

thread_local CUcontext current = nullptr;
auto& counts = *new std::map<std::string, int>;
auto& pinned = *new Blocks;

CUctx_st& context() {
  require(current != nullptr, "a context must be current on the calling thread");
  return *current;
}

template <class Object>
CUresult create(Object** handle, Object object) {
  context().objects.insert(*handle = new Object(std::move(object)));
  return CUDA_SUCCESS;
}

template <class Object>
Object& alive(Object* object) {
  require(context().objects.contains(object), "a handle must be alive and of the current context");
  return *object;
}

template <class Object>
CUresult destroy(Object* object) {
  context().objects.erase(&alive(object));
  delete object;
  return CUDA_SUCCESS;
}

bool holds(const Blocks& blocks, const void* address, size_t bytes) {
  return std::ranges::any_of(blocks, [&](const auto& block) {
    const char* start = static_cast<const char*>(address);
    return start >= block.first && start + bytes <= block.first + block.second;
  });
}

CUresult lasting_status() { return has_faulted() ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS; }

CUresult run_until(const std::function<bool()>& is_done) {
  CUctx_st& gpu = context();
  require(gpu.capture == nullptr, "the host must not wait during a capture");
  if (gpu.queue.empty()) return lasting_status();
  for (const auto& [data, bytes] : gpu.memory) mprotect(data, bytes, PROT_READ | PROT_WRITE);
  for (; !gpu.queue.empty() && !is_done(); gpu.queue.pop_front()) {
    if (!gpu.has_faulted) gpu.queue.front()();
  }
  if (setting("STAND_IN_IDLE", 0) != 0) return lasting_status();
  for (const auto& [data, bytes] : gpu.memory) mprotect(data, bytes, PROT_NONE);
  return lasting_status();
}

CUresult run_all() {
  return run_until([] { return false; });
}

Work launch_of(const CUDA_KERNEL_NODE_PARAMS& launch) {
  alive(reinterpret_cast<CUmodule>(launch.func));
  require(launch.gridDimX > 0 && launch.gridDimX <= INT32_MAX && launch.blockDimX <= 1024 &&
              launch.gridDimY * launch.gridDimZ * launch.blockDimY * launch.blockDimZ == 1 &&
              launch.extra == nullptr && launch.kern == nullptr && launch.ctx == nullptr,
          "a launch must have one dimension, within the limits");
  return [run = launch.func->bind(launch.gridDimX, launch.blockDimX, launch.kernelParams)] {
    context().has_faulted = setting("STAND_IN_FAULT", 0) != 0;
    run();
  };
}

size_t total_bytes() { return size_t{1 << 20} * setting("STAND_IN_MEGABYTES", 1024); }

size_t free_bytes() {
  size_t bytes = total_bytes();
  for (const auto& block : context().memory) bytes -= block.second;
  return bytes;
}

bool is_reached(const CUevent_st& event) { return !event.time || *event.time >= 0; }

}  // namespace

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "the stand-in for CUDA: %s\n", rule);
  std::abort();
}

int setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : usual;
}

int note_call(const char* function) {
  ++counts[function];
  const char* failure = std::getenv("STAND_IN_FAIL");
  const std::string start = std::string(function) + ":";
  const bool fails = failure != nullptr && std::string_view(failure).starts_with(start);
  return fails ? std::stoi(failure + start.size()) : 0;
}

bool has_faulted() { return context().has_faulted; }

bool is_full() { return free_bytes() == 0; }

void enqueue(CUstream stream, Work work) {
  alive(stream);
  if (CUgraph graph = context().capture) {
    graph->last = &graph->nodes.emplace_back(std::move(work));
  } else {
    context().queue.push_back(std::move(work));
  }
}

void require_on_device(const void* address, int64_t bytes) {
  require(holds(context().memory, address, bytes), "an address must be in the device's memory");
}

}  // namespace stand_in

using namespace stand_in;

#define NOTE_USE()     \
  NOTE_CALL(CUresult); \
  if (has_faulted()) return lasting_status()

extern "C" {

int stand_in_calls(const char* function) { return counts[function]; }

CUresult cuInit(unsigned /*flags*/) {
  NOTE_CALL(CUresult);
  return setting("STAND_IN_GPUS", 1) > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("STAND_IN_DRIVER", 13000);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char** name) {
  *name = status == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char** text) {
  *text = status == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal memory access" : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = setting("STAND_IN_GPUS", 1);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  *device = index;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Stand-in %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const int capability = setting("STAND_IN_CAPABILITY", 80);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 108; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = capability / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = capability % 10; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* retained, CUdevice /*device*/) {
  NOTE_CALL(CUresult);
  *retained = new CUctx_st;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  require(context().memory.empty() && context().objects.empty() && context().queue.empty(),
          "everything must be given back before the context");
  delete std::exchange(current, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext chosen) {
  current = chosen;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  NOTE_USE();
  *free = free_bytes();
  *total = total_bytes();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  NOTE_USE();
  require(context().capture == nullptr, "memory must not be allocated during a capture");
  if (bytes > free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  void* data = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  context().memory[static_cast<char*>(data)] = bytes;
  *address = reinterpret_cast<CUdeviceptr>(data);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  NOTE_CALL(CUresult);
  require(context().queue.empty(), "memory must not be freed under queued work");
  const auto block = context().memory.extract(reinterpret_cast<char*>(address));
  require(!block.empty(), "only allocated memory can be freed");
  munmap(block.key(), block.mapped());
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  NOTE_USE();
  *data = std::malloc(bytes);
  pinned[static_cast<char*>(*data)] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* data) {
  require(context().queue.empty() && pinned.erase(static_cast<char*>(data)) == 1,
          "pinned memory must be freed once, and not under queued work");
  std::free(data);
  return CUDA_SUCCESS;
}

// Pinned memory is read when the copy runs, and other memory at once.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  NOTE_USE();
  void* destination = reinterpret_cast<void*>(to);
  require_on_device(destination, static_cast<int64_t>(bytes));
  enqueue(stream, [=] { std::memcpy(destination, from, bytes); });
  return holds(pinned, from, bytes) ? CUDA_SUCCESS : run_all();
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  NOTE_USE();
  const void* source = reinterpret_cast<void*>(from);
  require_on_device(source, static_cast<int64_t>(bytes));
  enqueue(stream, [=] { std::memcpy(to, source, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  NOTE_USE();
  return create(stream, {});
}

CUresult cuStreamSynchronize(CUstream stream) {
  NOTE_CALL(CUresult);
  alive(stream);
  return run_all();
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  NOTE_USE();
  return create(event, {(flags & CU_EVENT_DISABLE_TIMING) == 0});
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  NOTE_USE();
  enqueue(stream, [time = alive(event).time = std::make_shared<double>(-1)] {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    *time = std::chrono::duration<double, std::milli>(now).count();
  });
  return CUDA_SUCCESS;
}

// Each question lets one piece of work run, so that a program that polls comes to an end.
CUresult cuEventQuery(CUevent event) {
  NOTE_USE();
  if (is_reached(alive(event))) return CUDA_SUCCESS;
  run_until([asked = 0]() mutable { return asked++ > 0; });
  return CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  NOTE_USE();
  return run_until([&] { return is_reached(alive(event)); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  NOTE_USE();
  for (CUevent event : {start, end}) {
    require(alive(event).has_timing && event->time && is_reached(*event),
            "an event with a time must have been reached");
  }
  *milliseconds = static_cast<float>(*end->time - *start->time);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  NOTE_USE();
  if (is_full()) return CUDA_ERROR_OUT_OF_MEMORY;
  const std::string source = static_cast<const char*>(image);
  if (source.find("__global__") == source.npos) return CUDA_ERROR_INVALID_IMAGE;
  return create(module, {CUfunc_st(source)});
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  NOTE_USE();
  *function = &alive(module).function;
  return name == std::string_view("run") ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule module) {
  require(context().queue.empty(), "a module must not be unloaded under queued work");
  return destroy(module);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  NOTE_USE();
  enqueue(stream, launch_of({function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                             shared_bytes, arguments, extra}));
  if (CUgraph graph = context().capture) graph->last->function = function;
  return setting("CUDA_LAUNCH_BLOCKING", 0) == 1 ? run_all() : CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream /*stream*/, CUstreamCaptureMode /*mode*/) {
  NOTE_USE();
  require(context().capture == nullptr, "captures must not nest");
  return create(&context().capture, {});
}

CUresult cuStreamGetCaptureInfo(CUstream /*stream*/, CUstreamCaptureStatus* state, uint64_t* /*id*/,
                                CUgraph* /*graph*/, const CUgraphNode** last_nodes,
                                const CUgraphEdgeData** /*edges*/, size_t* count) {
  NOTE_USE();
  *state = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  *last_nodes = &alive(context().capture).last;
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream /*stream*/, CUgraph* graph) {
  *graph = &alive(std::exchange(context().capture, nullptr));
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  NOTE_USE();
  return create(executable, {graph, alive(graph).nodes});
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  NOTE_USE();
  const auto& originals = alive(alive(executable).graph).nodes;
  const auto found =
      std::ranges::find(originals, node, [](const CUgraphNode_st& each) { return &each; });
  require(found != originals.end() && node->function == parameters->func,
          "a node must be that kernel's, in the executable's graph");
  executable->nodes[found - originals.begin()].work = launch_of(*parameters);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  NOTE_USE();
  for (const CUgraphNode_st& node : alive(executable).nodes) enqueue(stream, node.work);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  NOTE_CALL(CUresult);
  return destroy(executable);
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }

}  // extern "C"
