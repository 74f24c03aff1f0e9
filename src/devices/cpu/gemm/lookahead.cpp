#include "devices/cpu/gemm/lookahead.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/shape.h"
#include "devices/cpu/gemm/kernels.h"

namespace trivet::cpu::gemm {

void Footprint::measure(const Axis& axis, Field field, Range positions, int64_t element_size) {
  count_ = 0;
  if (positions.count == 0) return;
  if (const std::optional<int64_t> step = axis.uniform_step(field)) {
    return measure_evenly(axis.at(positions.first).*field * element_size, *step * element_size,
                          positions.count);
  }
  std::array<int64_t, kMostRanges> offsets;
  positions.count = std::min(positions.count, kMostRanges);
  axis.tabulate(field, positions, offsets.data());
  const int64_t gap = axis.neighbor_gap(field);
  size_t count = 0;
  Range latest{offsets[0] * element_size, 0};
  for (int64_t i = 1; i < positions.count; ++i) {
    // The next tap of a filter lies beside the same channel's last one.
    if (gap > 1 && i >= gap && offsets[i] == offsets[i - gap] + 1) continue;
    const int64_t offset = offsets[i] * element_size;
    if (offset > latest.end() + kCacheLine || offset < latest.first - kCacheLine) {
      ranges_[count++] = std::exchange(latest, {offset, 0});
    } else {
      const int64_t first = std::min(offset, latest.first);
      latest = {first, std::max(offset, latest.end()) - first};
    }
  }
  ranges_[count] = latest;
  count_ = count + 1;
}

void Footprint::measure_evenly(int64_t first, int64_t step, int64_t count) {
  if (std::abs(step) <= kCacheLine) {
    ranges_[count_++] = {std::min(first, first + step * (count - 1)), std::abs(step) * (count - 1)};
    return;
  }
  count = std::min(count, kMostRanges);
  for (int64_t i = 0; i < count; ++i) ranges_[i] = {first + i * step, 0};
  count_ = count;
}

void Lookahead::add(const void* data, const Footprint& rows, const Footprint& columns) {
  // The longer ranges go inside, so that memory is asked for in its own order.
  const auto length = [](const Footprint& x) {
    return x.ranges().empty() ? 0 : x.ranges()[0].count;
  };
  const bool is_by_rows = length(rows) <= length(columns);
  if (std::max(length(rows), length(columns)) < kCacheLine / 2) return;  // scattered
  const std::byte** next = chunks_.data() + end_;
  const std::byte** const limit = chunks_.data() + kMostChunks;
  const List<Range> inner_ranges = (is_by_rows ? columns : rows).ranges();
  for (const Range outer : (is_by_rows ? rows : columns).ranges()) {
    for (const Range inner : inner_ranges) {
      const std::byte* chunk = static_cast<const std::byte*>(data) + outer.first + inner.first;
      const std::byte* const last = chunk + outer.count + inner.count;
      for (; chunk <= last && next < limit; chunk += kChunkBytes) *next++ = chunk;
    }
  }
  end_ = next - chunks_.data();
}

void Lookahead::take_part(Lookahead& other, int64_t parts) {
  const int64_t count = std::min(ceil_div(other.end_ - other.first_, parts), kMostChunks - end_);
  std::copy_n(other.chunks_.begin() + other.first_, count, chunks_.begin() + end_);
  other.first_ += count;
  end_ += count;
}

}  // namespace trivet::cpu::gemm
