#pragma once

// A GPU's stream. It can hold launches back, and gives a run of them that keeps coming to the
// driver as one CUDA graph.
//
// A graph is found by what is about to be launched, so it cannot be stale. The arguments of a
// generated kernel, such as a learning rate or an address, are patched into it. A library's kernels
// are opaque, so all of such a call must be the same.

#include <exception>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "devices/cuda/libraries.h"
#include "devices/gpu/driver.h"

namespace trivet::cuda {

// The threads in each block of a generated kernel.
inline constexpr int kGroupSize = 256;

// Its context must be current for every use.
class Queue {
 public:
  Queue();

  // For a library to bind. Work must reach it through this class.
  CUstream stream() const { return stream_; }

  void launch(CUfunction function, int64_t groups, std::span<const gpu::Argument> arguments);
  // `identity` is all that decides what `call` launches, addresses included. It may run later.
  void call_library(std::span<const int64_t> identity, std::function<void()> call);
  // The stream, once it has been given all that was held back.
  CUstream caught_up();
  void synchronize();
  // For a caller that cannot throw. The next of the two above raises what this has met.
  void synchronize_quietly() noexcept;

  // Between these two, work is held back. The second launches it, as a graph if it has one.
  void start_holding();
  void stop_holding();

  // A graph must not outlive its kernels, nor the memory that a library was given, even if new
  // memory comes to have the same address.
  void drop_graphs() noexcept;
  void drop_graphs_that_use(std::span<const std::byte> memory) noexcept;

 private:
  // A kernel's launch, or else a library's call.
  struct Work {
    CUfunction function = nullptr;
    unsigned groups = 0;
    size_t first_argument = 0;
    size_t argument_count = 0;
    std::function<void()> call;
    CUgraphNode node = nullptr;  // of a kernel that has been captured
  };
  struct Run {
    std::vector<Work> work;
    std::vector<uint64_t> words;       // of all the kernels' arguments
    std::vector<size_t> starts = {0};  // of each argument among those, and then their end
  };
  struct Replay {
    int64_t sightings = 0;
    int64_t last_sighting = 0;
    CUgraph graph = nullptr;  // which owns the nodes
    CUgraphExec executable = nullptr;
    Run run;  // as the executable has it; its calls keep their plans alive
  };

  void issue(Run& run, bool notes_nodes = false);
  void issue(const Work& work, Run& run);
  CUDA_KERNEL_NODE_PARAMS_v2 parameters_of(const Work& work, Run& run);
  CUgraphNode last_captured_node() const;
  Replay& replay_for(std::string key);
  void capture(Replay& replay, const Run& run);
  bool patch(Replay& replay, Run& run);
  void destroy(Replay& replay) noexcept;

  CUstream stream_ = nullptr;
  bool makes_graphs_;
  bool is_holding_ = false;
  Run held_;
  std::string key_;  // of `held_`
  std::vector<void*> argument_addresses_;
  std::unordered_map<std::string, Replay> replays_;
  int64_t clock_ = 0;
  std::exception_ptr unreported_;
};

}  // namespace trivet::cuda
