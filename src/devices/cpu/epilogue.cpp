#include "devices/cpu/epilogue.h"

#include <algorithm>

#include "devices/cpu/kernels.h"

namespace trivet::cpu {

EpilogueRun::EpilogueRun(const Epilogue& map, const Operand& result) : map_(map.get()) {
  // A result that fits in the second-level cache gains nothing.
  constexpr int64_t kFewestElements = 16 * 1024;
  if (map_ == nullptr || map_->outputs.empty() || result.numel() < kFewestElements) return;
  SmallVector<Shape, 4> strides = strides_of(*map_);
  const size_t position = strides.size();
  strides.push_back(result.strides);
  // An operand that moves only along the result's rows keeps them apart in the tiling.
  Shape along_rows(result.rank(), 0);
  for (int64_t dim = 0; dim < result.rank(); ++dim) {
    along_rows[dim] = result.strides[dim] == 1 && result.sizes[dim] >= 2 * kShortestSpan ? 1 : 0;
  }
  strides.push_back(along_rows);
  // With no next tile on its way into L1, there is room for larger ones.
  tiling_.emplace(result.sizes, strides, std::min(2 * tile_size_for(*map_->program), kLargestTile));
  if (!tiling_->walks_in_order(position)) tiling_.reset();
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
      interpreter_(*run.map_->program, run.map_->inputs, run.map_->outputs, *run.tiling_,
                   /*tiles_are_adjacent=*/false) {
  run.has_reports_.store(true, std::memory_order_relaxed);
}

void EpilogueRun::Reporter::flush() {
  if (length_ == 0) return;
  run_.tiling_->for_each_tile_of_runs(begin_, length_, runs_,
                                      [&](const Tiling::Tile& tile) { interpreter_.run(tile); });
  length_ = 0;
  runs_ = 1;
}

}  // namespace trivet::cpu
