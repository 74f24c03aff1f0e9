// A storage is allocated at its first write and released at its last use, by the caching allocator.
// A map also writes each new output over an input that dies there, which eager mode cannot know.

#include <algorithm>

#include "graph/plan.h"

namespace trivet::graph {
namespace {

struct Lifetime {
  int first = -1;
  int last = -1;
};

// In steps. A storage that was fused away counts too: the recorded calls still refer to it.
std::vector<Lifetime> find_lifetimes(const Segment& segment, const Plan& plan) {
  std::vector<Lifetime> lifetimes(segment.storages.size());
  for (int at = 0; at < std::ssize(plan.steps); ++at) {
    const auto touch = [&](int storage) {
      if (lifetimes[storage].first < 0) lifetimes[storage].first = at;
      lifetimes[storage].last = at;
    };
    for (const int call : plan.steps[at].calls) {
      std::ranges::for_each(segment.calls[call].reads, touch);
      std::ranges::for_each(segment.calls[call].writes, touch);
    }
  }
  return lifetimes;
}

class ReusePlanner {
 public:
  ReusePlanner(const Segment& segment, const std::vector<Lifetime>& lifetimes, Step& step, int at)
      : segment_(segment), lifetimes_(lifetimes), step_(step), at_(at) {}

  void plan(const MapCall& map) {
    for (const Operand& output : map.outputs) {
      if (!is_born_here(output)) continue;
      const auto* donor = std::ranges::find_if(map.inputs, [&](const MapInput& input) {
        return input.operand.defined() && can_donate(*input.operand.storage, output, map);
      });
      if (donor != map.inputs.end()) {
        step_.reuses.push_back({number_of(donor->operand), number_of(output)});
      }
    }
  }

 private:
  bool is_born_here(const Operand& output) const {
    const int storage = number_of(output);
    return lifetimes_[storage].first == at_ && !output.storage->is_allocated() &&
           output.covers_storage() && std::ranges::count(step_.reads, storage) == 0;
  }

  bool can_donate(const Storage& donor, const Operand& output, const MapCall& map) const {
    const int storage = donor.pending.number;
    const auto is_donor = [&](const Operand& operand) { return operand.storage.get() == &donor; };
    const auto is_read_elsewhere = [&](const MapInput& input) {
      return is_donor(input.operand) && !same_place(input.operand, output);
    };
    const Segment::Recorded& first = segment_.calls[step_.calls.front()];
    const bool feeds_product = !std::holds_alternative<MapCall>(first.call) &&
                               std::ranges::count(first.reads, storage) > 0;
    return !segment_.is_live[storage] && lifetimes_[storage].last == at_ && !feeds_product &&
           donor.bytes() == output.storage->bytes() &&
           std::ranges::none_of(map.outputs, is_donor) &&
           std::ranges::none_of(map.inputs, is_read_elsewhere) &&
           std::ranges::count(step_.reuses, storage, &Step::Reuse::from) == 0;
  }

  const Segment& segment_;
  const std::vector<Lifetime>& lifetimes_;
  Step& step_;
  int at_;
};

int64_t peak_bytes(const Segment& segment, const Plan& plan) {
  std::vector<bool> is_held;
  is_held.reserve(segment.storages.size());
  for (const Ref<Storage>& storage : segment.storages) is_held.push_back(storage->is_allocated());
  int64_t held = 0;
  int64_t peak = 0;
  for (const Step& step : plan.steps) {
    for (const auto [from, to] : step.reuses) {
      is_held[to] = is_held[from];
      is_held[from] = false;
    }
    for (const int storage : step.writes) {
      const bool is_given_away = std::ranges::count(step.reuses, storage, &Step::Reuse::from) > 0;
      if (is_held[storage] || is_given_away) continue;
      is_held[storage] = true;
      held += segment.storages[storage]->bytes();
    }
    peak = std::max(peak, held);
    for (const int storage : step.last_uses) {
      if (is_held[storage] && !segment.is_live[storage]) held -= segment.storages[storage]->bytes();
    }
  }
  return peak;
}

}  // namespace

void plan_memory(const Segment& segment, Plan& plan) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(segment, plan);
  for (int at = 0; at < std::ssize(plan.steps); ++at) {
    Step& step = plan.steps[at];
    const auto* map = std::get_if<MapCall>(&segment.calls[step.calls.back()].call);
    if (map == nullptr) continue;
    ReusePlanner(segment, lifetimes, step, at).plan(step.fused ? step.fused->bind(segment) : *map);
  }
  for (int storage = 0; storage < std::ssize(lifetimes); ++storage) {
    if (lifetimes[storage].last < 0) {
      plan.unused_storages.push_back(storage);
    } else {
      plan.steps[lifetimes[storage].last].last_uses.push_back(storage);
    }
  }
  plan.planned_bytes = peak_bytes(segment, plan);
}

}  // namespace trivet::graph
