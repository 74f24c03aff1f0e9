#pragma once

// The one form of work that the engine does. Matrix products, convolutions and their gradients
// differ only in their axes.

#include <cstdint>
#include <optional>

#include "base/function_ref.h"
#include "devices/cpu/gemm/axis.h"

namespace trivet {
class Storage;
namespace cpu {
class EpilogueRun;
}
}  // namespace trivet

namespace trivet::cpu::gemm {

// c[batch, row, column] = bias[batch, row, column]
//                       + sum over depth of a[batch, row, depth] * b[batch, depth, column]
// An element's offset is the sum of its three positions' offsets.
struct Layout {
  Axis batches;
  Axis rows;
  Axis columns;
  Axis depth;
  // If given, says from the labels of a row and a depth whether `a` has that element. An absent
  // one, such as a convolution's padding, counts as zero and is neither read nor multiplied.
  std::optional<FunctionRef<bool(int64_t row_label, int64_t depth_label)>> is_present;
  // Each float of `a` and `b` is really two bfloat16, which are neighbors in the depth.
  bool holds_pairs = false;
  bool is_in_cache = false;  // a hint that the operands are in this core's cache already
};

template <class T>
struct Operands {
  const T* a;
  const T* b;
  const T* bias;  // optional; may be `c` itself
  T* c;
  EpilogueRun* epilogue = nullptr;  // optional; told about finished parts of `c`, if that is cheap
  Storage* b_storage = nullptr;     // optional; may keep a packed `b` for later products
};

// Computes a product on the thread pool. T is float, double or int64_t, which wraps. The result
// does not depend on the number of threads.
template <class T>
void compute(Layout&& layout, Operands<T> operands);
template <>
void compute(Layout&& layout, Operands<int64_t> operands);

}  // namespace trivet::cpu::gemm
