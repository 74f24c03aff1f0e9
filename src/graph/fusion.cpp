// Joins a map or a reduction to the step that wrote its input: another map, a matmul or a
// convolution. That step may be moved past a few small ones, and nothing else changes order, so
// the pass is linear and no large tensor lives longer than in eager mode.

#include <algorithm>

#include "graph/plan.h"
#include "kernel/device.h"
#include "kernel/legalizer/legalizer.h"

namespace trivet::graph {
namespace {

constexpr int kMostStepsPassed = 6;
// A step is small if it writes at most this fraction of the elements, as per-channel work does.
constexpr int64_t kSmallFraction = 4;

bool intersect(List<int> a, List<int> b) { return std::ranges::find_first_of(a, b) != a.end(); }

bool commute(const Step& a, const Step& b) {
  return !intersect(a.writes, b.reads) && !intersect(a.reads, b.writes) &&
         !intersect(a.writes, b.writes);
}

// The sizes over which a call runs a scalar program, if it does.
const Shape* program_sizes(const Call& call) {
  if (const auto* map = std::get_if<MapCall>(&call)) return &map->outputs[0].sizes;
  const auto* reduce = std::get_if<ReduceCall>(&call);
  return reduce != nullptr ? &reduce->sizes : nullptr;
}

// The result of a call that can take an epilogue.
const Operand* product_result(const Call& call) {
  if (const auto* matmul = std::get_if<MatmulCall>(&call)) return &matmul->output;
  const auto* convolution = std::get_if<ConvolutionCall>(&call);
  if (convolution == nullptr || convolution->target == ConvolutionCall::Target::kWeight)
    return nullptr;
  return convolution->target == ConvolutionCall::Target::kOutput ? &convolution->output
                                                                 : &convolution->input;
}

class Fuser {
 public:
  Fuser(const Segment& segment, const std::vector<Step>& steps)
      : segment_(segment), last_read_(segment.storages.size(), -1) {
    for (const Step& step : steps) {
      for (const int storage : step.reads) last_read_[storage] = step.calls.front();
    }
    steps_.reserve(steps.size());
  }

  void add(Step step) {
    const Shape* sizes = program_sizes(call_at(step.calls.front()));
    if (sizes == nullptr || !join_producer(step, *sizes)) steps_.push_back(std::move(step));
  }

  std::vector<Step> finish() && {
    for (Step& step : steps_) {
      if (step.fused) drop_unneeded_outputs(step);
    }
    return std::move(steps_);
  }

 private:
  const Call& call_at(int index) const { return segment_.calls[index].call; }

  bool is_needed_after(int storage, int call) const {
    return segment_.is_live[storage] || last_read_[storage] > call;
  }

  // How many elements a step works on, if something can be joined to it; otherwise -1.
  int64_t joinable_elements(const Step& step) const {
    const Call& last = call_at(step.calls.back());
    if (const auto* map = std::get_if<MapCall>(&last)) return map->outputs[0].numel();
    const Operand* result = product_result(last);
    return result != nullptr && device_for(result->device()).takes_epilogues() ? result->numel()
                                                                               : -1;
  }

  bool is_small(const Step& step, int64_t elements) const {
    const int64_t written = joinable_elements(step);
    return written >= 0 && written * kSmallFraction <= elements;
  }

  bool join_producer(const Step& consumer, const Shape& sizes) {
    const int64_t elements = product(sizes);
    const auto oldest = steps_.end() - std::min<int64_t>(std::ssize(steps_), kMostStepsPassed + 1);
    for (auto at = steps_.end(); at != oldest;) {
      Step& producer = *--at;
      if (joinable_elements(producer) == elements && intersect(producer.writes, consumer.reads)) {
        const auto can_pass = [&](const Step& passed) { return commute(producer, passed); };
        if (!std::all_of(at + 1, steps_.end(), can_pass) || !join(producer, consumer, sizes)) {
          return false;
        }
        std::rotate(at, at + 1, steps_.end());
        return true;
      }
      if (!is_small(producer, elements)) return false;
    }
    return false;
  }

  std::optional<FusedMap> maps_of(const Step& step, const Shape& sizes) const {
    if (step.fused) return step.fused->viewed_as(sizes);
    const Shape* own_sizes = program_sizes(call_at(step.calls.front()));
    if (own_sizes == nullptr) return FusedMap(sizes);
    FusedMap single(*own_sizes);
    return single.append(segment_, step.calls.front()) ? single.viewed_as(sizes) : std::nullopt;
  }

  bool join(Step& producer, const Step& consumer, const Shape& sizes) const {
    const int call = consumer.calls.front();
    const Operand* result = product_result(call_at(producer.calls.front()));
    if (std::holds_alternative<ReduceCall>(call_at(call))) {
      // A reduction stores none of the values that pass through it, and writes when it likes.
      const auto is_needed = [&](int storage) { return is_needed_after(storage, call); };
      if (result != nullptr || std::ranges::any_of(producer.writes, is_needed) ||
          intersect(consumer.writes, producer.reads)) {
        return false;
      }
    }
    std::optional<FusedMap> fused = maps_of(producer, sizes);
    if (!fused || !fused->append(segment_, call)) return false;
    if (result != nullptr) {
      fused = fused->viewed_as(result->sizes);
      if (!fused || !is_epilogue(*fused, *result, producer.calls.front())) return false;
    }
    if (!is_within_limits(*fused, call)) return false;
    producer.fused = std::make_unique<FusedMap>(std::move(*fused));
    producer.calls.push_back(call);
    list_storages(producer);
    return true;
  }

  bool is_within_limits(const FusedMap& fused, int last_call) const {
    const int written = segment_.calls[last_call].writes.front();
    if (!segment_.storages[written]->device().is_accelerator()) return true;
    FusedMap trimmed = fused;
    trimmed.keep_outputs([&](int storage) { return is_needed_after(storage, last_call); });
    const auto* reduce = std::get_if<ReduceCall>(&call_at(last_call));
    if (reduce == nullptr) return is_legal(trimmed.bind(segment_));
    return is_legal(ReduceCall{&trimmed.program(), reduce->sizes, trimmed.bind_inputs(segment_),
                               reduce->outputs});
  }

  bool is_epilogue(const FusedMap& fused, const Operand& result, int product_call) const {
    const auto is_aligned = [&](const FusedMap::Port& port) {
      return port.storage != number_of(result) || same_place(port.layout, result);
    };
    const auto is_safe = [&](const FusedMap::Port& output) {
      return is_aligned(output) && !intersect({output.storage}, segment_.calls[product_call].reads);
    };
    return std::ranges::all_of(fused.inputs(), is_aligned) &&
           std::ranges::all_of(fused.outputs(), is_safe);
  }

  void drop_unneeded_outputs(Step& step) const {
    step.fused->keep_outputs(
        [&](int storage) { return is_needed_after(storage, step.calls.back()); });
    list_storages(step);
  }

  void list_storages(Step& step) const {
    step.reads.clear();
    step.writes.clear();
    if (const int first = step.calls.front(); product_result(call_at(first)) != nullptr) {
      step.reads = segment_.calls[first].reads;
      step.writes = segment_.calls[first].writes;
    } else if (std::holds_alternative<ReduceCall>(call_at(step.calls.back()))) {
      step.writes = segment_.calls[step.calls.back()].writes;
    }
    for (const FusedMap::Port& input : step.fused->inputs()) {
      if (input.storage >= 0) step.reads.push_back(input.storage);
    }
    for (const FusedMap::Port& output : step.fused->outputs())
      step.writes.push_back(output.storage);
  }

  const Segment& segment_;
  std::vector<int> last_read_;  // for each storage, the last call that reads it
  std::vector<Step> steps_;
};

}  // namespace

void fuse(const Segment& segment, Plan& plan) {
  Fuser fuser(segment, plan.steps);
  for (Step& step : plan.steps) fuser.add(std::move(step));
  plan.steps = std::move(fuser).finish();
}

}  // namespace trivet::graph
