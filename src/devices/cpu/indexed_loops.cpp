#include "devices/cpu/indexed_loops.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/thread_pool.h"
#include "devices/cpu/loop_nest.h"
#include "devices/cpu/rows.h"

namespace trivet::cpu {
namespace {

using Loop = IndexedLoops::Loop;
using Step = IndexedLoops::Step;

constexpr int64_t kElementsPerThread = 16384;
// Threads that share a row each take this many elements of it at least: whole cache lines.
constexpr int64_t kLeastColumns = 32;

Step advanced(Step at, Step step, int64_t count) {
  return {at.plain + step.plain * count, at.indexed + step.indexed * count,
          at.index + step.index * count};
}

// Calls `visit(values, count, position)` on tiles of an operand, with their row-major positions.
void for_each_tile(const Operand& index,
                   FunctionRef<void(const int64_t*, int64_t, int64_t)> visit) {
  const LoopNest nest(index.sizes, {index.strides}, LoopNest::Order::kLogical);
  const int64_t length = nest.sizes().back();
  const int64_t stride = nest.strides(0).back();
  parallel_for(index.numel(), kElementsPerThread, [&](int64_t begin, int64_t end) {
    std::array<int64_t, kRowTileElements> tile;
    LoopNest::Cursor row(nest, nest.rank() - 1, begin / length);
    for (int64_t column = begin % length; begin < end;) {
      const int64_t count = std::min({kRowTileElements, length - column, end - begin});
      std::byte* data = index.data() + (row.offset(0) + column * stride) * size_of(index.dtype);
      visit(read_block(Block::row(data, index.dtype, count, stride), tile.data()), count, begin);
      begin += count;
      column += count;
      if (column < length) continue;
      column = 0;
      row.next();
    }
  });
}

// Throws if an index is out of range, and otherwise tells whether any is negative.
bool check_range(const Operand& index, int64_t size, const IndexRule& rule, size_t which) {
  std::atomic<bool> has_negative = false;
  for_each_tile(index, [&](const int64_t* values, int64_t count, int64_t) {
    // The sign bit of either term is set only outside [0, size), and `|` makes a fast loop.
    uint64_t signs = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto value = static_cast<uint64_t>(values[i]);
      signs |= value | (static_cast<uint64_t>(size - 1) - value);
    }
    if (static_cast<int64_t>(signs) >= 0) return;
    has_negative = true;
    for (int64_t i = 0; i < count; ++i) {
      if (values[i] >= (rule.wraps_negative ? -size : 0) && values[i] < size) continue;
      fail(rule.error, "index {} is out of bounds for dimension {} with size {}", values[i],
           which < rule.dims.size() ? rule.dims[which] : static_cast<int64_t>(which), size);
    }
  });
  return has_negative;
}

// The loop to share out among threads: the outermost that has work for them all, or else the best.
// Two writers may not share one that leaves the choice of element to the indices.
std::pair<size_t, int64_t> loop_to_split(List<Loop> loops, bool writes) {
  int64_t total = 1;
  for (const Loop& loop : loops) total *= loop.count;
  size_t best = 0;
  int64_t best_grain = loops[0].count;
  for (size_t i = 0; i < loops.size() && loops[best].count / best_grain < 4 * thread_count(); ++i) {
    if (writes && loops[i].step.indexed == 0) continue;
    const int64_t grain = std::max(ceil_div(kElementsPerThread, total / loops[i].count),
                                   i + 1 == loops.size() ? kLeastColumns : 1);
    if (loops[i].count / grain <= loops[best].count / best_grain) continue;
    best = i;
    best_grain = grain;
  }
  // Each share of an inner loop passes over all of the outer ones, so make few.
  if (best > 0 && loops[0].count > 1) {
    best_grain = std::max(best_grain, loops[best].count / thread_count());
  }
  return {best, best_grain};
}

}  // namespace

IndexedLoops::IndexedLoops(const Operand& plain, const Operand& indexed, List<Operand> indices,
                           const IndexRule& rule)
    : plain_(plain), indexed_(indexed) {
  resolve(indices, rule);
}

void IndexedLoops::resolve(List<Operand> indices, const IndexRule& rule) {
  // Dims along which no index changes are left out, so a row gather checks one index a row.
  Shape sizes = plain_.sizes;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const auto is_constant = [&](const Operand& index) { return index.strides[dim] == 0; };
    if (std::ranges::all_of(indices, is_constant)) sizes[dim] = 1;
  }
  bool has_negative = false;
  for (size_t i = 0; i < indices.size(); ++i) {
    has_negative |=
        check_range(indices[i].restrided(sizes, indices[i].strides), indexed_.sizes[i], rule, i);
  }
  if (indices.size() == 1 && indices[0].dtype == DType::kInt64 && !has_negative) {
    index_ = indices[0].data<int64_t>();
    index_strides_ = indices[0].strides;
    scale_ = indexed_.strides[0];
    return;
  }

  int64_t* offsets = offsets_.emplace(product(sizes)).data();
  std::fill_n(offsets, product(sizes), 0);
  for (size_t i = 0; i < indices.size(); ++i) {
    const auto add = [offsets, size = indexed_.sizes[i], stride = indexed_.strides[i]](
                         const int64_t* values, int64_t count, int64_t position) {
      for (int64_t j = 0; j < count; ++j) {
        offsets[position + j] += (values[j] < 0 ? values[j] + size : values[j]) * stride;
      }
    };
    for_each_tile(indices[i].restrided(sizes, indices[i].strides), add);
  }
  index_ = offsets;
  index_strides_ = broadcast_strides(sizes, contiguous_strides(sizes), plain_.rank());
}

void IndexedLoops::read(FunctionRef<void(const Plane&)> visit) const { run(false, visit); }
void IndexedLoops::write(FunctionRef<void(const Plane&)> visit) const { run(true, visit); }

void IndexedLoops::run(bool writes, FunctionRef<void(const Plane&)> visit) const {
  const Shape strides = IntList(indexed_.strides).last(plain_.rank());
  // Writes collide only along dims that the indices alone address, so only their order matters.
  int colliding_dims = 0;
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    colliding_dims += writes && strides[dim] == 0 && plain_.sizes[dim] > 1;
  }
  const LoopNest nest(plain_.sizes, {plain_.strides, strides, index_strides_},
                      colliding_dims > 1 ? LoopNest::Order::kLogical : LoopNest::Order::kMemory, 2);
  SmallVector<Loop, 6> loops(nest.rank());
  for (int64_t i = 0; i < nest.rank(); ++i) {
    loops[i] = {nest.sizes()[i], {nest.strides(0)[i], nest.strides(1)[i], nest.strides(2)[i]}};
  }
  const auto split = loop_to_split(loops, writes);
  parallel_for(loops[split.first].count, split.second, [&](int64_t begin, int64_t end) {
    auto share = loops;
    share[split.first].count = end - begin;
    walk(share, advanced({}, share[split.first].step, begin), visit);
  });
}

void IndexedLoops::walk(List<Loop> loops, Step at, FunctionRef<void(const Plane&)> visit) const {
  if (loops.size() == 2) {
    const int64_t bytes = size_of(plain_.dtype);
    return visit({plain_.data() + at.plain * bytes, indexed_.data() + at.indexed * bytes,
                  index_ + at.index, scale_, loops[0], loops[1]});
  }
  for (int64_t i = 0; i < loops[0].count; ++i) {
    walk(loops.drop_first(1), advanced(at, loops[0].step, i), visit);
  }
}

}  // namespace trivet::cpu
