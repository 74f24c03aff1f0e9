#include "devices/cpu/gemm/staging.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "base/element.h"
#include "devices/cpu/kernels.h"
#include "tensor/operand_views.h"

namespace trivet::cpu::gemm {

Operand staged_input(const Operand& input, std::optional<int64_t> innermost) {
  if (!input.defined()) return input;
  Operand distinct = without_repeats(input);
  if (innermost) distinct.sizes[*innermost] = input.sizes[*innermost];
  const Operand staged = staged_output(distinct, innermost);
  copy(distinct, staged);
  return staged.expand(input.sizes);
}

Operand staged_output(const Operand& output, std::optional<int64_t> innermost) {
  const auto distance = [&](int64_t dim) {
    return dim == innermost ? -1 : std::abs(output.strides[dim]);
  };
  Shape order = all_dims(output.rank());
  std::ranges::stable_sort(order, std::greater(), distance);
  return Operand::empty(output.sizes, strides_in_order(output.sizes, order),
                        compute_dtype(output.dtype), kCpu);
}

void compute(Layout&& layout, const Operand& a, const Operand& b, const Operand& bias,
             const Operand& c, EpilogueRun* epilogue) {
  visit_compute_type(c.dtype, [&]<class T>(T) {
    compute<T>(std::move(layout),
               {a.data<T>(), b.data<T>(), bias.defined() ? bias.data<T>() : nullptr, c.data<T>(),
                epilogue, b.storage.get()});
  });
}

}  // namespace trivet::cpu::gemm
