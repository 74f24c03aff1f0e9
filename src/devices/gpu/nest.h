#pragma once

// How threads are laid over the elements of a call.

#include "base/shape.h"

namespace trivet::gpu {

// Loops over some operands, the innermost first, as few as their strides allow and at least one.
// A kernel turns a position below `count()` into an offset in each operand.
struct Nest {
  // In the order in which one operand lies in memory, so that neighbouring threads share its lines.
  static Nest following(size_t leader, IntList sizes, List<Shape> strides);
  static Nest row_major(IntList sizes, List<Shape> strides);

  int64_t rank() const { return std::ssize(sizes); }
  int64_t count() const { return product(sizes); }
  // Each operand's stride in the innermost loop.
  Shape inner_strides() const;

  // Adds loops of one step, so that calls of several ranks share a kernel.
  Nest& pad(int64_t least_rank);
  // Makes the innermost loop advance by `lanes`, the last time perhaps beyond its end.
  void pack(int lanes);
  // Adds an operand without memory, whose offset is the index in the innermost loop.
  void add_column();
  // For an operand that is read across its rows: puts its own innermost loop next to a short piece
  // of the first, so that one work-group uses all of each line that it fetches. The first loop
  // may run beyond its end.
  void tile_for(size_t operand, int64_t width);

  Shape sizes;
  SmallVector<Shape, 4> strides;  // for each operand
};

// Shares out rows that are each folded into one result. A row is cut into pieces, a piece goes to a
// team of threads, and a work-group holds whole teams. The sizes alone decide, not the chip, and so
// does the order of a sum.
struct Teams {
  // `is_along_rows` if the elements of a row are closer in memory than the rows are.
  Teams(int group_size, int64_t rows, int64_t length, bool is_along_rows);

  int64_t rows;
  int64_t length;
  int size;           // a power of two
  int per_group;      // likewise
  int member_stride;  // from one thread of a team to the next
  int64_t pieces;     // of a row
  int64_t piece_length;
  int64_t groups;
};

// About as many threads as the largest GPUs hold at once.
inline constexpr int64_t kBusyThreads = 1 << 18;

}  // namespace trivet::gpu
