#include "devices/gpu/nest.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace trivet::gpu {
namespace {

constexpr int64_t kWarp = 32;
// What fits in the cache, such as the totals of pieces, gains more from large teams.
constexpr int64_t kNeighboursInCache = 4;
// What a thread folds alone: enough to outweigh the barriers, and too few to lose precision.
constexpr int64_t kFewestTermsInTeam = 4;
constexpr int64_t kFewestTermsInPiece = 16;
constexpr int64_t kMostTerms = 512;

Shape dims_from_last(IntList sizes) {
  Shape dims;
  for (int64_t dim = std::ssize(sizes); dim-- > 0;) {
    if (sizes[dim] != 1) dims.push_back(dim);
  }
  return dims;
}

Nest merged(IntList dims, IntList sizes, List<Shape> strides) {
  Nest nest;
  nest.strides.resize(strides.size());
  for (const int64_t dim : dims) {
    bool continues = !nest.sizes.empty();
    for (size_t i = 0; continues && i < strides.size(); ++i) {
      continues = strides[i][dim] == nest.strides[i].back() * nest.sizes.back();
    }
    if (continues) {
      nest.sizes.back() *= sizes[dim];
      continue;
    }
    nest.sizes.push_back(sizes[dim]);
    for (size_t i = 0; i < strides.size(); ++i) nest.strides[i].push_back(strides[i][dim]);
  }
  nest.pad(1);
  return nest;
}

int64_t power_of_two_from(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

}  // namespace

Nest Nest::following(size_t leader, IntList sizes, List<Shape> strides) {
  Shape dims = dims_from_last(sizes);
  const auto distance = [&](int64_t dim) {
    const int64_t stride = std::abs(strides[leader][dim]);
    return std::pair(stride == 0 ? INT64_MAX : stride, -dim);
  };
  std::ranges::sort(dims, {}, distance);
  return merged(dims, sizes, strides);
}

Nest Nest::row_major(IntList sizes, List<Shape> strides) {
  return merged(dims_from_last(sizes), sizes, strides);
}

Shape Nest::inner_strides() const {
  Shape inner;
  for (const Shape& operand : strides) inner.push_back(operand[0]);
  return inner;
}

Nest& Nest::pad(int64_t least_rank) {
  if (rank() >= least_rank) return *this;
  sizes.resize(least_rank, 1);
  for (Shape& operand : strides) operand.resize(least_rank, 0);
  return *this;
}

void Nest::pack(int lanes) {
  sizes[0] = ceil_div(sizes[0], lanes);
  for (Shape& operand : strides) operand[0] *= lanes;
}

void Nest::add_column() { strides.emplace_back(sizes.size(), 0)[0] = 1; }

void Nest::tile_for(size_t operand, int64_t width) {
  const int64_t across = std::ranges::find(strides[operand], 1) - strides[operand].begin();
  if (across == 0 || across == rank()) return;
  const auto rearrange = [&](Shape& items, int64_t first, int64_t rest) {
    items[0] = first;
    std::swap(items[1], items[across]);
    items.insert(items.begin() + 2, rest);
  };
  rearrange(sizes, std::min(width, sizes[0]), ceil_div(sizes[0], width));
  for (Shape& steps : strides) rearrange(steps, steps[0], steps[0] * width);
}

Teams::Teams(int group_size, int64_t row_count, int64_t row_length, bool is_along_rows)
    : rows(row_count), length(row_length) {
  // A warp reads neighbouring elements, so it is in one team or across as many as there are.
  const int64_t wanted = power_of_two_from(ceil_div(kBusyThreads, rows));
  const int64_t neighbours = rows * length <= kBusyThreads ? kNeighboursInCache : kWarp;
  const int64_t side_by_side = std::min<int64_t>({power_of_two_from(rows), neighbours, group_size});
  const int64_t most =
      is_along_rows ? std::max(wanted, kWarp) : std::min(wanted, group_size / side_by_side);
  size = static_cast<int>(std::min<int64_t>(
      {power_of_two_from(ceil_div(length, kFewestTermsInTeam)), most, group_size}));
  per_group = group_size / size;
  member_stride = is_along_rows ? 1 : per_group;

  const int64_t terms = ceil_div(length, size);
  const int64_t enough = std::max(kBusyThreads / (rows * size), ceil_div(terms, kMostTerms));
  const int64_t cuts = std::max<int64_t>(std::min(enough, terms / kFewestTermsInPiece), 1);
  piece_length = ceil_div(terms, cuts) * size;
  pieces = ceil_div(length, piece_length);
  groups = ceil_div(rows, per_group) * pieces;
}

}  // namespace trivet::gpu
