#include "devices/cpu/gemm/axis.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

namespace trivet::cpu::gemm {
namespace {

constexpr std::array kFields{&Offsets::a, &Offsets::b, &Offsets::c, &Offsets::bias,
                             &Offsets::label};

bool continues(const Loop& outer, const Loop& inner, Field field) {
  return outer.step.*field == inner.step.*field * inner.size;
}

// `size` is the number of positions in `loops`.
void tabulate_loops(List<Loop> loops, int64_t size, Field field, int64_t origin, Range range,
                    int64_t* table) {
  const int64_t step = loops.front().step.*field;
  if (loops.size() == 1) {
    int64_t offset = origin + range.first * step;
    for (int64_t i = 0; i < range.count; ++i, offset += step) table[i] = offset;
    return;
  }
  const int64_t inner = size / loops.front().size;
  int64_t first = range.first % inner;
  for (int64_t i = range.first / inner, done = 0; done < range.count; ++i, first = 0) {
    const int64_t count = std::min(range.count - done, inner - first);
    tabulate_loops(loops.drop_first(1), inner, field, origin + i * step, {first, count},
                   table + done);
    done += count;
  }
}

}  // namespace

void Axis::append(const Offsets& origin, List<Loop> loops) {
  int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.size;
  if (count == 0) return;

  Nest& nest = nests_.emplace_back();
  nest.positions = {size_, count};
  nest.origin = origin;
  size_ += count;
  for (const Loop& loop : loops) {
    if (loop.size == 1) continue;
    const auto merges = [&](Field field) { return continues(nest.loops.back(), loop, field); };
    if (!nest.loops.empty() && std::ranges::all_of(kFields, merges)) {
      nest.loops.back() = {nest.loops.back().size * loop.size, loop.step};
    } else {
      nest.loops.push_back(loop);
    }
  }
  // A lone position has any step; 1 makes it count as contiguous.
  if (nest.loops.empty()) nest.loops.push_back({1, {1, 1, 1, 1, 1}});
}

const Axis::Nest* Axis::nest_of(int64_t position) const {
  return std::partition_point(nests_.begin(), nests_.end(),
                              [&](const Nest& nest) { return nest.positions.end() <= position; });
}

Offsets Axis::at(int64_t position) const {
  const Nest& nest = *nest_of(position);
  Offsets offsets = nest.origin;
  int64_t rest = position - nest.positions.first;
  for (size_t i = nest.loops.size(); rest > 0; rest /= nest.loops[i].size) {
    const Loop& loop = nest.loops[--i];
    offsets = offsets + loop.step * (rest % loop.size);
  }
  return offsets;
}

void Axis::tabulate(Field field, Range range, int64_t* table) const {
  for (const Nest* nest = nest_of(range.first); range.count > 0; ++nest) {
    const int64_t count = std::min(range.count, nest->positions.end() - range.first);
    tabulate_loops(nest->loops, nest->positions.count, field, nest->origin.*field,
                   {range.first - nest->positions.first, count}, table);
    table += count;
    range = {range.first + count, range.count - count};
  }
}

std::vector<int64_t> Axis::table(Field field) const {
  std::vector<int64_t> offsets(size_);
  tabulate(field, {0, size_}, offsets.data());
  return offsets;
}

const Loop& Axis::inner_loop() const {
  static constexpr Loop kEmpty{0, {}};
  if (nests_.empty()) return kEmpty;
  const auto count = [](const Nest& nest) { return nest.positions.count; };
  return std::ranges::max_element(nests_, {}, count)->loops.back();
}

std::optional<int64_t> Axis::uniform_step(Field field) const {
  if (nests_.size() != 1) return std::nullopt;
  const auto& loops = nests_.front().loops;
  for (size_t i = 1; i < loops.size(); ++i) {
    if (!continues(loops[i - 1], loops[i], field)) return std::nullopt;
  }
  return loops.back().step.*field;
}

int64_t Axis::interleaving(Field field) const {
  if (nests_.empty()) return 1;
  const Nest& nest = nests_.front();
  int64_t count = nest.positions.count;
  for (const Loop& loop : nest.loops) {
    if (std::abs(loop.step.*field) < std::abs(nest.loops.back().step.*field)) return count;
    count /= loop.size;
  }
  return 1;
}

int64_t Axis::neighbor_gap(Field field) const {
  if (nests_.empty()) return 1;
  const Nest& nest = nests_.front();
  int64_t gap = nest.positions.count;
  for (const Loop& loop : nest.loops) {
    gap /= loop.size;
    if (loop.step.*field == 1) return gap;
  }
  return 1;
}

void Axis::describe(Field field, std::vector<int64_t>& numbers) const {
  numbers.push_back(std::ssize(nests_));
  for (const Nest& nest : nests_) {
    numbers.insert(numbers.end(), {nest.origin.*field, std::ssize(nest.loops)});
    for (const Loop& loop : nest.loops)
      numbers.insert(numbers.end(), {loop.size, loop.step.*field});
  }
}

void Axis::swap_fields(Field first, Field second) {
  for (Nest& nest : nests_) {
    std::swap(nest.origin.*first, nest.origin.*second);
    for (Loop& loop : nest.loops) std::swap(loop.step.*first, loop.step.*second);
  }
}

void Axis::renumber(Field field, int64_t step) {
  for (Nest& nest : nests_) {
    nest.origin.*field = nest.positions.first * step;
    int64_t inner = nest.positions.count;
    for (Loop& loop : nest.loops) {
      inner /= loop.size;
      loop.step.*field = inner * step;
    }
  }
}

}  // namespace trivet::cpu::gemm
