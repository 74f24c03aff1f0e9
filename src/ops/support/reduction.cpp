#include "ops/support/reduction.h"

#include <algorithm>

#include "autograd/tape.h"
#include "ops/view.h"

namespace trivet {

Reduction::Reduction(IntList input_sizes, const std::optional<IntList>& dim, bool keepdim) {
  const int64_t rank = std::ssize(input_sizes);
  dims = dim && !dim->empty() ? wrap_dims(*dim, rank) : all_dims(rank);
  for (int64_t at = 0; at < rank; ++at) {
    const bool is_reduced = std::ranges::count(dims, at) > 0;
    kept_sizes.push_back(is_reduced ? 1 : input_sizes[at]);
    if (is_reduced) count *= input_sizes[at];
    if (keepdim || !is_reduced) result_sizes.push_back(kept_sizes.back());
  }
}

Tensor Reduction::finish(const Tensor& kept) const {
  if (kept_sizes == result_sizes) return kept;
  // Not a view op: the result is all that refers to this memory, and should behave that way.
  Tensor result = kept.alias(*kept.operand().view(result_sizes));
  if (Tape tape{"View", {kept}}) {
    tape.record(result, [sizes = kept_sizes](const Backward& pass) {
      return Gradients{reshape(pass.grad(), sizes)};
    });
  }
  return result;
}

Operand Reduction::kept_view(const Tensor& result) const {
  return result.operand().restrided(kept_sizes, contiguous_strides(kept_sizes));
}

}  // namespace trivet
