#include "devices/cuda/queue.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/shape.h"

namespace trivet::cuda {
namespace {

// A graph's launch costs about as much as this many of kernels.
constexpr size_t kShortestGraph = 4;
// Capturing costs several launches, so it waits until the allocator's addresses have settled.
constexpr int64_t kSightingsToCapture = 3;
constexpr size_t kMostReplays = 256;

void append(std::string& key, std::span<const int64_t> words) {
  key.append(reinterpret_cast<const char*>(words.data()), words.size_bytes());
}

bool names_address_in(const std::string& key, std::span<const std::byte> memory) {
  for (size_t at = 0; at < key.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &key[at], sizeof(word));
    if (word - reinterpret_cast<uint64_t>(memory.data()) < memory.size()) return true;
  }
  return false;
}

}  // namespace

Queue::Queue()
    : makes_graphs_(variable("TRIVET_CUDA_GRAPHS") != "0" &&
                    variable("CUDA_LAUNCH_BLOCKING") != "1") {
  TRIVET_CUDA_CHECK(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

void Queue::launch(CUfunction function, int64_t groups, std::span<const gpu::Argument> arguments) {
  held_.work.push_back(
      {function, static_cast<unsigned>(groups), held_.starts.size() - 1, arguments.size()});
  for (const auto& [bytes, is_address] : arguments) {
    const size_t start = held_.words.size();
    held_.words.resize(start + ceil_div(std::ssize(bytes), sizeof(uint64_t)));
    std::memcpy(&held_.words[start], bytes.data(), bytes.size());
    held_.starts.push_back(held_.words.size());
  }
  if (is_holding_) {
    append(key_, std::array{reinterpret_cast<int64_t>(function), groups});
  } else {
    caught_up();
  }
}

void Queue::call_library(std::span<const int64_t> identity, std::function<void()> call) {
  if (!is_holding_) return call();
  held_.work.push_back({.call = std::move(call)});
  append(key_, std::array<int64_t, 2>{0, std::ssize(identity)});
  append(key_, identity);
}

CUstream Queue::caught_up() {
  const auto forget = [&] {
    held_.work.clear();
    held_.words.clear();
    held_.starts.resize(1);
    key_.clear();
  };
  try {
    if (unreported_) std::rethrow_exception(std::exchange(unreported_, nullptr));
    issue(held_);
  } catch (...) {
    forget();
    throw;
  }
  forget();
  return stream_;
}

void Queue::synchronize() { TRIVET_CUDA_CHECK(cuStreamSynchronize, caught_up()); }

void Queue::synchronize_quietly() noexcept {
  try {
    synchronize();
  } catch (...) {
    unreported_ = std::current_exception();
  }
}

void Queue::start_holding() { is_holding_ = makes_graphs_; }

void Queue::stop_holding() {
  is_holding_ = false;
  if (held_.work.size() < kShortestGraph || unreported_) {
    caught_up();
    return;
  }
  Run run = std::exchange(held_, {});
  Replay& replay = replay_for(std::exchange(key_, {}));
  if (replay.sightings == kSightingsToCapture) capture(replay, run);
  if (replay.executable == nullptr || !patch(replay, run)) return issue(run);
  TRIVET_CUDA_CHECK(cuGraphLaunch, replay.executable, stream_);
}

void Queue::drop_graphs() noexcept {
  for (auto& [key, replay] : replays_) destroy(replay);
  replays_.clear();
}

void Queue::drop_graphs_that_use(std::span<const std::byte> memory) noexcept {
  for (auto entry = replays_.begin(); entry != replays_.end();) {
    if (names_address_in(entry->first, memory)) {
      destroy(entry->second);
      entry = replays_.erase(entry);
    } else {
      ++entry;
    }
  }
}

void Queue::issue(Run& run, bool notes_nodes) {
  for (Work& work : run.work) {
    issue(work, run);
    if (notes_nodes && work.function != nullptr) work.node = last_captured_node();
  }
}

void Queue::issue(const Work& work, Run& run) {
  if (work.function == nullptr) return work.call();
  TRIVET_CUDA_CHECK(cuLaunchKernel, work.function, work.groups, 1, 1, kGroupSize, 1, 1, 0, stream_,
                    parameters_of(work, run).kernelParams, nullptr);
}

// Valid until the next call.
CUDA_KERNEL_NODE_PARAMS_v2 Queue::parameters_of(const Work& work, Run& run) {
  argument_addresses_.resize(work.argument_count);
  for (size_t i = 0; i < work.argument_count; ++i) {
    argument_addresses_[i] = &run.words[run.starts[work.first_argument + i]];
  }
  return {work.function, work.groups, 1, 1, kGroupSize, 1, 1, 0, argument_addresses_.data()};
}

CUgraphNode Queue::last_captured_node() const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* nodes = nullptr;
  size_t count = 0;
  TRIVET_CUDA_CHECK(cuStreamGetCaptureInfo_v3, stream_, &status, nullptr, nullptr, &nodes, nullptr,
                    &count);
  TRIVET_CHECK(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1, "the capture has failed");
  return nodes[0];
}

Queue::Replay& Queue::replay_for(std::string key) {
  if (replays_.size() >= kMostReplays && !replays_.contains(key)) {
    const auto oldest = std::ranges::min_element(
        replays_, {}, [](const auto& entry) { return entry.second.last_sighting; });
    destroy(oldest->second);
    replays_.erase(oldest);
  }
  Replay& replay = replays_[std::move(key)];
  ++replay.sightings;
  replay.last_sighting = ++clock_;
  return replay;
}

// A capture runs nothing. So whatever goes wrong, the work can still be issued as it is, and a
// fault of the device then shows again.
void Queue::capture(Replay& replay, const Run& run) {
  if (TRIVET_CUDA(cuStreamBeginCapture_v2)(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) !=
      CUDA_SUCCESS) {
    return;
  }
  bool is_whole = true;
  try {
    replay.run = run;
    issue(replay.run, /*notes_nodes=*/true);
  } catch (const std::exception&) {
    is_whole = false;
  }
  CUgraphExec executable = nullptr;
  if (TRIVET_CUDA(cuStreamEndCapture)(stream_, &replay.graph) == CUDA_SUCCESS && is_whole &&
      TRIVET_CUDA(cuGraphInstantiateWithFlags)(&executable, replay.graph, 0) == CUDA_SUCCESS) {
    replay.executable = executable;
  } else {
    destroy(replay);
  }
}

// Launches that are under way keep the arguments of their time.
bool Queue::patch(Replay& replay, Run& run) {
  for (const Work& work : replay.run.work) {
    const uint64_t* known = replay.run.words.data();
    const size_t start = run.starts[work.first_argument];
    const size_t end = run.starts[work.first_argument + work.argument_count];
    if (std::equal(known + start, known + end, run.words.data() + start)) continue;
    const CUDA_KERNEL_NODE_PARAMS_v2 parameters = parameters_of(work, run);
    if (TRIVET_CUDA(cuGraphExecKernelNodeSetParams_v2)(replay.executable, work.node, &parameters) !=
        CUDA_SUCCESS) {
      destroy(replay);
      return false;
    }
  }
  replay.run.words.swap(run.words);
  return true;
}

void Queue::destroy(Replay& replay) noexcept {
  if (replay.executable != nullptr) {
    TRIVET_CUDA(cuStreamSynchronize)(stream_);
    TRIVET_CUDA(cuGraphExecDestroy)(std::exchange(replay.executable, nullptr));
  }
  if (replay.graph != nullptr) TRIVET_CUDA(cuGraphDestroy)(std::exchange(replay.graph, nullptr));
  replay.run = {};
}

}  // namespace trivet::cuda
