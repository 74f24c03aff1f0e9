#pragma once

// Memory is idle while a kernel multiplies, and the multipliers are idle while it waits for memory.
// So a kernel is given a list of what comes after it, and asks for that at an even pace.

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/list.h"
#include "devices/cpu/gemm/axis.h"

namespace trivet::cpu::gemm {

// What some positions of an axis reach in one operand, in bytes: ranges without large gaps, each
// from the start of its first element to the start of its last.
class Footprint {
 public:
  void measure(const Axis& axis, Field field, Range positions, int64_t element_size);
  List<Range> ranges() const { return {ranges_.data(), count_}; }

 private:
  static constexpr int64_t kMostRanges = 1024;

  void measure_evenly(int64_t first, int64_t step, int64_t count);

  std::array<Range, kMostRanges> ranges_;
  size_t count_ = 0;
};

// Addresses to fetch, each of which stands for kChunkBytes. They need not exist.
class Lookahead {
 public:
  static constexpr int64_t kChunkBytes = 256;
  using Chunks = List<const std::byte*>;

  // A matrix whose offsets are the sums of the two footprints'. What does not fit is left out.
  void add(const void* data, const Footprint& rows, const Footprint& columns);
  // Moves here one of `parts` equal parts of what the other list has left.
  void take_part(Lookahead& other, int64_t parts);
  void clear() { first_ = end_ = 0; }
  Chunks chunks() const { return {chunks_.data() + first_, static_cast<size_t>(end_ - first_)}; }

 private:
  static constexpr int64_t kMostChunks = 4096;

  std::array<const std::byte*, kMostChunks> chunks_;
  int64_t first_ = 0;
  int64_t end_ = 0;
};

}  // namespace trivet::cpu::gemm
