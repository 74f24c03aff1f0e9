// Drops the calls whose results nobody can see, and makes a step of each of the others.

#include <algorithm>

#include "graph/plan.h"

namespace trivet::graph {

void remove_dead_calls(Segment& segment, Plan& plan) {
  std::vector<bool> is_needed = segment.is_live;
  for (int index = static_cast<int>(segment.calls.size()); index-- > 0;) {
    Segment::Recorded& recorded = segment.calls[index];
    if (std::ranges::none_of(recorded.writes, [&](int storage) { return is_needed[storage]; })) {
      plan.dead_calls.push_back(index);
      continue;
    }
    const CallOperands operands(recorded.call);
    for (const Operand* output : operands.outputs) {
      if (output->covers_storage()) is_needed[number_of(*output)] = false;
    }
    for (const int storage : recorded.reads) is_needed[storage] = true;
    plan.steps.push_back({.calls = {index}, .reads = recorded.reads, .writes = recorded.writes});
  }
  std::ranges::reverse(plan.steps);
}

}  // namespace trivet::graph
