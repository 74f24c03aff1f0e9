#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/fused_map.h"

namespace trivet::graph {

// One call to the device.
struct Step {
  // A new output that moves into the memory of an input that dies in this step.
  struct Reuse {
    int from;
    int to;
  };

  // The recorded calls that it stands for. A product with an epilogue is the first, and a
  // reduction with maps in front is the last.
  Segment::Numbers calls;
  std::unique_ptr<FusedMap> fused;  // null where the only call runs as it was recorded
  Segment::Numbers reads;
  Segment::Numbers writes;
  SmallVector<Reuse, 1> reuses;
  Segment::Numbers last_uses;  // the storages that no later step touches
};

// How to run every segment that has a given key.
struct Plan {
  std::vector<int> dead_calls;
  std::vector<int> unused_storages;
  std::vector<Step> steps;
  int64_t planned_bytes = 0;  // the most that the steps hold beyond what was there before
};

Plan make_plan(Segment& segment);
// Empties the segment as it goes, so that memory is released at its last use.
void run_plan(const Plan& plan, Segment& segment);

// The passes, in order.
void remove_dead_calls(Segment& segment, Plan& plan);
void fuse(const Segment& segment, Plan& plan);
void plan_memory(const Segment& segment, Plan& plan);

// Call these before the plan runs.
std::string kinds_of(const Step& step, const Segment& segment);  // such as "convolution + map"
std::string to_text(const Plan& plan, const Segment& segment);
std::string to_graphviz(const Plan& plan, const Segment& segment);

}  // namespace trivet::graph
