#include "devices/cpu/epilogue.h"

#include <algorithm>

#include "devices/cpu/kernels.h"

namespace trivet::cpu {

EpilogueRun::EpilogueRun(const Epilogue& map, const Operand& result) : map_(map.get()) {
  // A result that fits in the second-level cache gains nothing.
  constexpr int64_t kFewestElements = 16 * 1024;
  if (map_ == nullptr || map_->outputs.empty() || result.numel() < kFewestElements) return;
  SmallVector<Shape, 4> strides = strides_of(*map_);
  strides.push_back(result.strides);
  tiling_.emplace(result.sizes, strides);
  if (!tiling_->walks_in_order(strides.size() - 1)) tiling_.reset();
  result_ = result.data();
  for (const Operand& output : map_->outputs) note_companion(output, result);
  for (const MapInput& input : map_->inputs) {
    if (input.kind == MapInput::Kind::kMemory) note_companion(input.operand, result);
  }
}

void EpilogueRun::note_companion(const Operand& operand, const Operand& result) {
  if (operand.dtype != result.dtype || !operand.same_layout(result)) return;
  const int64_t distance = operand.data() - result.data();
  if (distance != 0 && std::ranges::count(companions_, distance) == 0) {
    companions_.push_back(distance);
  }
}

void EpilogueRun::finish() const {
  if (map_ != nullptr && !has_reports_) run(*map_);
}

EpilogueRun::Reporter::Reporter(EpilogueRun& run)
    : run_(run),
      interpreter_(*run.map_->program, run.map_->inputs, run.map_->outputs, *run.tiling_) {
  interpreter_.stop_prefetching();
  run.has_reports_.store(true, std::memory_order_relaxed);
}

void EpilogueRun::Reporter::flush() {
  run_.tiling_->for_each_tile_of_span(begin_, end_,
                                      [&](const Tiling::Tile& tile) { interpreter_.run(tile); });
  begin_ = end_;
}

}  // namespace trivet::cpu
