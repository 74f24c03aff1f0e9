// Ops on the elements where a mask is true. Each reads their number from the device.

#include "ops/masks.inc"

#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/reduce.h"
#include "ops/split.h"
#include "ops/support/checks.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

// The row-major positions at which a mask, broadcast to `sizes`, is true.
Selection masked(const Tensor& mask, IntList sizes) {
  TRIVET_CHECK(mask.dtype() == DType::kBool, "mask must be bool, got {}", mask.dtype());
  return Selection::slices({product(sizes)}, flat_nonzero(expand(mask, sizes)), 0);
}

}  // namespace

// A stable sort puts the true elements first and keeps their order.
TRIVET_OP(flat_nonzero, "flat_nonzero(Tensor input) -> Tensor") {
  const Tensor flags = reshape(input.dtype() == DType::kBool ? input : input != 0, {-1});
  Tensor positions = input.new_empty({read_count(sum(flags))}, DType::kInt64);
  const Operand values = Operand::empty(positions.sizes(), DType::kBool, input.device());
  submit(SortCall{flags.operand(), /*descending=*/true, values, positions.operand()});
  return positions;
}

TRIVET_OP(argwhere, "argwhere(Tensor input) -> Tensor", function, method) {
  const Tensor flat = flat_nonzero(input);
  const int64_t count = flat.numel();
  if (input.dim() == 1) return Tensor(flat.operand().unsqueeze(1));
  const Operand result =
      Operand::empty({count, input.dim()}, {1, count}, DType::kInt64, input.device());
  const Formula divide = formula_of([](Value position, Value size) {
    const Value quotient = fn::trunc_div(position, size);
    return Values{position - quotient * size, quotient};
  });
  // What is left of the position after each dim waits in the first column, where it ends up.
  for (int64_t dim = input.dim() - 1; dim > 0; --dim) {
    const Operand rest = result.select(1, 0);
    run_map(divide, DType::kInt64,
            {dim == input.dim() - 1 ? flat.operand() : rest, input.size(dim)},
            {result.select(1, dim), rest});
  }
  return Tensor(result);
}

TRIVET_OP(nonzero_static, "nonzero_static(Tensor input, *, int size, int fill_value=-1) -> Tensor",
          function, method) {
  TRIVET_CHECK(size >= 0, "size must not be negative, got {}", size);
  const Tensor found = slice(argwhere(input), 0, 0, size);
  Tensor result = new_full(found, {size, input.dim()}, fill_value);
  copy_(narrow(result, 0, 0, found.size(0)), found);
  return result;
}

TRIVET_OP(nonzero_columns, "where(Tensor condition) -> Tensor[]", function) {
  return unbind(argwhere(condition.dim() == 0 ? unsqueeze(condition, 0) : condition), 1);
}

TRIVET_OP(masked_select, "masked_select(Tensor input, Tensor mask) -> Tensor", function, method) {
  const Shape sizes = broadcast_shapes(input.sizes(), mask.sizes());
  return read_selection("MaskedSelect", reshape(expand(input, sizes), {-1}), masked(mask, sizes));
}

TRIVET_OP(masked_scatter, "masked_scatter(Tensor input, Tensor mask, Tensor source) -> Tensor",
          function, method, inplace) {
  check_same_dtype(input, "input", source, "source");
  const Shape sizes = broadcast_shapes(input.sizes(), mask.sizes());
  const Selection selection = masked(mask, sizes);
  const int64_t count = selection.sizes[0];
  TRIVET_CHECK(source.numel() >= count,
               "source must have a value for each of {} true elements, got {}", count,
               source.numel());
  Tensor result = clone(expand(input, sizes), MemoryFormat::kContiguous);
  write_selection("MaskedScatter", view(result, {-1}), selection,
                  narrow(reshape(source, {-1}), 0, 0, count), Write::kAssign);
  return result;
}

}  // namespace trivet
