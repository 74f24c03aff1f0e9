#include "ops/hash.inc"

#include "ops/compare.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/support/along_dim.h"
#include "ops/support/checks.h"
#include "ops/support/reduction.h"
#include "ops/view.h"

namespace trivet {

// The exclusive or of the elements' bits, as float64 or int64. No reduction does that, so each dim
// is folded in half until one element is left.
TRIVET_OP(
    hash_tensor,
    "hash_tensor(Tensor input, int[1]? dim=None, *, bool keepdim=False, int mode=0) -> Tensor",
    function, method) {
  TRIVET_CHECK(mode == 0, "mode must be 0, got {}", mode);
  check_real(input, "input");
  const Reduction plan(input.sizes(), dim, keepdim);
  if (plan.count == 0) return zeros(plan.result_sizes, {DType::kUInt64, input.device()});
  Tensor bits =
      is_floating(input.dtype()) ? view_dtype(to_double(input), DType::kInt64) : to_long(input);
  for (const int64_t along : plan.dims) {
    while (length_along(bits, along) > 1) {
      const int64_t half = bits.size(along) / 2;
      const Tensor folded =
          bitwise_xor(slice(bits, along, 0, half), slice(bits, along, half, 2 * half));
      bits = cat({folded, slice(bits, along, 2 * half, {})}, along);
    }
  }
  return to_dtype(reshape(bits, plan.result_sizes), DType::kUInt64);
}

}  // namespace trivet
