#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/function_ref.h"
#include "devices/cpu/prefetch.h"
#include "devices/cpu/scratch.h"
#include "kernel/call.h"

namespace trivet::cpu {

// The loops of a gather or a scatter, which pair each element of a plain operand with an element of
// an indexed one. Making them checks every index, so a bad one throws before anything is written.
class IndexedLoops {
 public:
  // A distance, in elements, in each of the three things that the loops walk through.
  struct Step {
    int64_t plain;
    int64_t indexed;
    int64_t index;
  };
  struct Loop {
    int64_t count;
    Step step;
  };
  // The two innermost loops. The indexed element lies `scale * *index` past where they point.
  struct Plane {
    std::byte* plain;
    std::byte* indexed;
    const int64_t* index;
    int64_t scale;
    Loop rows;
    Loop columns;

    bool pairs_dense_rows() const {
      return columns.step.plain == 1 && columns.step.indexed == 1 && columns.step.index == 0;
    }
    // Whether each row picks from one dense row, as in a gather along the last dim.
    bool picks_within_rows() const {
      return columns.step.indexed == 0 && columns.step.index == 1 && scale == 1;
    }
    // The processor cannot guess where a dense row starts, but follows one once it has begun.
    template <class T>
    void prefetch_row(int64_t row) const {
      const int64_t start = row * rows.step.indexed + index[row * rows.step.index] * scale;
      const int64_t bytes = std::min<int64_t>(columns.count * sizeof(T), 1024);
      prefetch_bytes(indexed + start * sizeof(T), bytes);
    }
  };

  IndexedLoops(const Operand& plain, const Operand& indexed, List<Operand> indices,
               const IndexRule& rule);

  // Visits the planes in any order, on any threads.
  void read(FunctionRef<void(const Plane&)> visit) const;
  // Visits the pairs that share an indexed element in row-major order, on one thread.
  void write(FunctionRef<void(const Plane&)> visit) const;

 private:
  void resolve(List<Operand> indices, const IndexRule& rule);
  void run(bool writes, FunctionRef<void(const Plane&)> visit) const;
  void walk(List<Loop> loops, Step at, FunctionRef<void(const Plane&)> visit) const;

  const Operand& plain_;
  const Operand& indexed_;
  // One int64 index that needs no wrapping is read in place. Others are summed into offsets.
  std::optional<Scratch<int64_t>> offsets_;
  const int64_t* index_ = nullptr;
  Shape index_strides_;
  int64_t scale_ = 1;
};

// Calls `visit(plain, indexed)` with references to each pair of elements of a plane.
template <class T, class Visitor>
void for_each_pair(IndexedLoops::Plane plane, Visitor visit) {
  constexpr int64_t kRowsAhead = 4;
  const auto [columns, step] = plane.columns;
  for (int64_t row = 0; row < plane.rows.count; ++row) {
    T* plain = reinterpret_cast<T*>(plane.plain) + row * plane.rows.step.plain;
    T* indexed = reinterpret_cast<T*>(plane.indexed) + row * plane.rows.step.indexed;
    const int64_t* index = plane.index + row * plane.rows.step.index;
    if (plane.pairs_dense_rows()) {
      indexed += *index * plane.scale;
      if (row + kRowsAhead < plane.rows.count) plane.prefetch_row<T>(row + kRowsAhead);
      for (int64_t i = 0; i < columns; ++i) visit(plain[i], indexed[i]);
    } else if (plane.picks_within_rows()) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) visit(plain[i * step.plain], indexed[index[i]]);
    } else {
      for (int64_t i = 0; i < columns; ++i) {
        visit(plain[i * step.plain],
              indexed[i * step.indexed + index[i * step.index] * plane.scale]);
      }
    }
  }
}

}  // namespace trivet::cpu
