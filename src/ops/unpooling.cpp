#include "ops/unpooling.inc"

#include <algorithm>

#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/scatter.h"
#include "ops/support/checks.h"
#include "ops/view.h"

namespace trivet {
namespace {

constexpr int64_t kLargestSetting = std::numeric_limits<int32_t>::max();

// The spatial sizes that pooling shrinks to `pooled`: the smallest, or those that the caller wants.
Shape unpooled_sizes(IntList pooled, IntList kernel_size, IntList stride, IntList padding,
                     const std::optional<IntList>& wanted) {
  const size_t dims = pooled.size();
  for (const IntList setting : {kernel_size, stride, padding}) {
    TRIVET_CHECK(setting.size() == dims && std::ranges::min(setting) >= 0 &&
                     std::ranges::max(setting) <= kLargestSetting,
                 "kernel_size, stride and padding must be {} numbers from 0 to {}, got {}", dims,
                 kLargestSetting, setting);
  }
  Shape sizes;
  for (size_t i = 0; i < dims; ++i) {
    sizes.push_back((pooled[i] - 1) * stride[i] + kernel_size[i] - 2 * padding[i]);
  }
  if (!wanted) return sizes;
  TRIVET_CHECK_VALUE(wanted->size() == dims || wanted->size() == dims + 2,
                     "output_size must have {} or {} items, got {}", dims, dims + 2, *wanted);
  for (size_t i = 0; i < dims; ++i) {
    const int64_t size = wanted->last(dims)[i];
    TRIVET_CHECK_VALUE(size > sizes[i] - stride[i] && size < sizes[i] + stride[i],
                       "output_size must be within a stride of {}, got {}", sizes, *wanted);
  }
  return wanted->last(dims);
}

Tensor unpool(const Tensor& input, const Tensor& indices, int64_t dims, IntList kernel_size,
              const std::optional<IntList>& stride, IntList padding,
              const std::optional<IntList>& output_size) {
  const int64_t leading = input.dim() - dims;
  TRIVET_CHECK(leading == 1 || leading == 2, "input must have {} or {} dims, got sizes {}",
               dims + 1, dims + 2, input.sizes());
  check_sizes(indices, "indices", input.sizes());
  const IntList own = input.sizes();
  const Shape sizes = unpooled_sizes(own.last(dims), kernel_size, stride.value_or(kernel_size),
                                     padding, output_size);
  const Tensor output =
      zeros(join({own.first(leading), {checked_product(sizes)}}), TensorOptions::like(input));
  scatter_(output, leading, flatten(indices, leading, -1), flatten(input, leading, -1));
  const Tensor result = unflatten(output, leading, sizes);
  return leading == 2 && dims == 2 ? contiguous(result, input.operand().suggested_format())
                                   : result;
}

}  // namespace

TRIVET_OP(max_unpool1d,
          "max_unpool1d(Tensor input, Tensor indices, int[1] kernel_size, int[1]? stride=None, "
          "int[1] padding=0, int[]? output_size=None) -> Tensor",
          functional, autocast(float32, none)) {
  return unpool(input, indices, 1, kernel_size, stride, padding, output_size);
}

TRIVET_OP(max_unpool2d,
          "max_unpool2d(Tensor input, Tensor indices, int[2] kernel_size, int[2]? stride=None, "
          "int[2] padding=0, int[]? output_size=None) -> Tensor",
          functional, autocast(float32, none)) {
  return unpool(input, indices, 2, kernel_size, stride, padding, output_size);
}

TRIVET_OP(max_unpool3d,
          "max_unpool3d(Tensor input, Tensor indices, int[3] kernel_size, int[3]? stride=None, "
          "int[3] padding=0, int[]? output_size=None) -> Tensor",
          functional, autocast(float32, none)) {
  return unpool(input, indices, 3, kernel_size, stride, padding, output_size);
}

}  // namespace trivet
