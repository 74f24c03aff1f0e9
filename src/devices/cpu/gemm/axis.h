#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/list.h"
#include "base/small_vector.h"

namespace trivet::cpu::gemm {

// A place in each operand of a product, or a step between two places, in elements.
struct Offsets {
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
  int64_t bias = 0;
  int64_t label = 0;  // not in memory: see Layout::is_present

  Offsets operator+(const Offsets& x) const {
    return {a + x.a, b + x.b, c + x.c, bias + x.bias, label + x.label};
  }
  Offsets operator*(int64_t n) const { return {a * n, b * n, c * n, bias * n, label * n}; }
};
using Field = int64_t Offsets::*;

struct Loop {
  int64_t size;
  Offsets step;
};

struct Range {
  int64_t first;
  int64_t count;

  int64_t end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

// One index of a product, such as its rows. It counts through a sequence of loop nests, so a row
// can be a row of a matrix, or a pixel of an image whose border comes after its interior.
class Axis {
 public:
  Axis() = default;
  explicit Axis(List<Loop> loops) { append({}, loops); }
  explicit Axis(const Loop& loop) { append({}, List<Loop>(&loop, 1)); }

  // Adds the positions of a loop nest, outermost loop first. No loops make one position.
  void append(const Offsets& origin, List<Loop> loops);

  int64_t size() const { return size_; }
  Offsets at(int64_t position) const;
  // Writes one field of each position of the range.
  void tabulate(Field field, Range range, int64_t* table) const;
  std::vector<int64_t> table(Field field) const;

  // The innermost loop of the largest nest: how the axis mostly moves through memory.
  const Loop& inner_loop() const;
  // The field's step, if it is the same all along the axis.
  std::optional<int64_t> uniform_step(Field field) const;
  bool is_contiguous(Field field) const { return uniform_step(field) == 1; }
  // How many consecutive positions it takes to fill the gaps that the innermost loop leaves in
  // memory, as the taps of a filter do between its channels. 1 if nothing fills them.
  int64_t interleaving(Field field) const;

  // How many positions apart two elements are that lie side by side, if any do; otherwise 1.
  int64_t neighbor_gap(Field field) const;
  // Appends numbers that are equal only for axes that give the field the same offsets.
  void describe(Field field, std::vector<int64_t>& numbers) const;

  void swap_fields(Field first, Field second);
  // Makes the field equal to position * step.
  void renumber(Field field, int64_t step);

 private:
  struct Nest {
    Range positions;
    Offsets origin;
    SmallVector<Loop, 4> loops;  // never empty
  };

  const Nest* nest_of(int64_t position) const;

  SmallVector<Nest, 1> nests_;
  int64_t size_ = 0;
};

}  // namespace trivet::cpu::gemm
