#include "ops/support/checks.h"

#include "kernel/submit.h"

namespace trivet {

void check_floating(const Tensor& tensor, const char* name) {
  TRIVET_CHECK_IMPLEMENTED(!tensor.defined() || is_floating(tensor.dtype()),
                           "{} must be floating point, got {}", name, tensor.dtype());
}

void check_inexact(const Tensor& tensor, const char* name) {
  TRIVET_CHECK_IMPLEMENTED(!tensor.defined() || is_inexact(tensor.dtype()),
                           "{} must be floating point or complex, got {}", name, tensor.dtype());
}

void check_real(const Tensor& tensor, const char* name) {
  TRIVET_CHECK_IMPLEMENTED(!tensor.defined() || !is_complex(tensor.dtype()),
                           "{} must not be complex, got {}", name, tensor.dtype());
}

void check_rank(const Tensor& tensor, const char* name, int64_t rank) {
  TRIVET_CHECK(!tensor.defined() || tensor.dim() == rank, "{} must have {} dims, got sizes {}",
               name, rank, tensor.sizes());
}

void check_sizes(const Tensor& tensor, const char* name, IntList sizes) {
  TRIVET_CHECK(!tensor.defined() || tensor.sizes() == sizes, "{} must have sizes {}, got {}", name,
               sizes, tensor.sizes());
}

void check_same_dtype(const Tensor& a, const char* a_name, const Tensor& b, const char* b_name) {
  TRIVET_CHECK(!a.defined() || !b.defined() || a.dtype() == b.dtype(),
               "{} and {} must have the same dtype, got {} and {}", a_name, b_name, a.dtype(),
               b.dtype());
}

Shape per_dim(IntList values, const char* name, int64_t dims, int64_t least) {
  TRIVET_CHECK(values.size() == 1 || std::ssize(values) == dims,
               "{} must be one number or {} of them, got {}", name, dims, values);
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  for (const int64_t value : values) {
    TRIVET_CHECK(value >= least && value <= kMost, "{} must be from {} to {}, got {}", name, least,
                 kMost, values);
  }
  return values.size() == 1 ? Shape(dims, values[0]) : Shape(values);
}

void check_can_hold(const Tensor& destination, IntList sizes, DType dtype) {
  TRIVET_CHECK(destination.sizes() == sizes,
               "a result of sizes {} cannot be written in place to a tensor of sizes {}", sizes,
               destination.sizes());
  TRIVET_CHECK(can_cast(dtype, destination.dtype()),
               "result type {} can't be cast to the desired output type {}", dtype,
               destination.dtype());
}

void check_no_repeats(const Tensor& destination) {
  TRIVET_CHECK(!destination.operand().repeats_elements(),
               "cannot write to a tensor in which several elements share a single memory location, "
               "got sizes {} with strides {}. Clone it first",
               destination.sizes(), destination.strides());
}

Operand safe_to_read(const Operand& source, const Operand& destination) {
  const bool is_at_risk = source.may_overlap(destination) && !source.same_elements(destination);
  return is_at_risk ? contiguous_copy(source, source.dtype) : source;
}

}  // namespace trivet
