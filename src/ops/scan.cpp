// Running totals along a dim, and the differences that undo a running sum.

#include "ops/scan.inc"

#include <cmath>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/math.h"
#include "ops/support/along_dim.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

enum class Direction : bool { kForward, kBackward };

// No tape. Complex numbers are scanned part by part, which is right for sums only.
Tensor scanned(const Tensor& input, int64_t dim, Reducer reducer, DType dtype,
               Direction direction = Direction::kForward) {
  const auto rows = [&](const Tensor& tensor) {
    const Operand& own = tensor.operand();
    Operand elements = with_last(own, dim);
    if (direction == Direction::kBackward) elements = elements.flip(elements.rank() - 1);
    return is_complex(own.dtype) ? with_last(elements.as_real(), elements.rank() - 1) : elements;
  };
  Tensor result = input.new_empty(input.sizes(), dtype);
  submit(ScanCall{rows(input), reducer, rows(result)});
  return result;
}

Tensor running_sum(const Tensor& input, int64_t dim, DType dtype, Direction direction) {
  Tensor result = scanned(input, dim, Reducer::kSum, dtype, direction);
  if (Tape tape{"Cumsum", {input}}) {
    const auto back = direction == Direction::kForward ? Direction::kBackward : Direction::kForward;
    tape.record(result, [dim, back](const Backward& pass) {
      return Gradients{running_sum(pass.grad(), dim, pass.grad().dtype(), back)};
    });
  }
  return result;
}

DType total_dtype(const Tensor& input) {
  return is_inexact(input.dtype()) ? input.dtype() : DType::kInt64;
}

// A factor's gradient is found by dividing it out of the products that follow. For a row's first
// zero they are formed again without it, and later factors get none. The second zero's gradient
// still has a slope.
Tensor cumprod_gradient(const Tensor& grad, const Tensor& input, const Tensor& result,
                        int64_t dim) {
  const auto weighted = [&](const Tensor& products) {
    return running_sum(grad * products, dim, grad.dtype(), Direction::kBackward);
  };
  const Tensor is_zero = input == 0;
  const Tensor zeros_so_far = cumsum(is_zero, dim);
  Tensor gradient = weighted(result) / masked_fill(input, is_zero, 1);
  for (int zero = 1; zero <= (Backward::is_differentiable() ? 2 : 1); ++zero) {
    const Tensor is_it = logical_and(is_zero, zeros_so_far == zero);
    gradient = where(is_it, weighted(cumprod(masked_fill(input, is_it, 1), dim)), gradient);
  }
  return gradient;
}

// Each running extreme comes from the latest element that equals it.
std::array<Tensor, 2> running_extremes(const char* op, const Tensor& input, int64_t dim,
                                       Reducer reducer) {
  check_real(input, "input");
  dim = wrap_dim(dim, input.dim());
  const Operand elements = with_last(input.operand(), dim);
  const Tensor extremes = scanned(input, dim, reducer, input.dtype());
  const Tensor records = input.new_empty(input.sizes(), DType::kInt64);
  const Formula position_if_record = formula_of([](Value x, Value extreme, Value position) {
    return integer(position) * integer(x == extreme || fn::is_nan(x));
  });
  run_map(position_if_record, input.dtype(),
          {elements, with_last(extremes.operand(), dim),
           MapInput::index_along(elements.sizes, elements.rank() - 1)},
          {with_last(records.operand(), dim)});
  const Tensor indices = scanned(records, dim, Reducer::kMax, DType::kInt64);
  return {read_selection(op, input, Selection::elements(indices, dim)), indices};
}

// A scan for which there is no kernel: each round doubles the reach of every element.
Tensor scanned_by_doubling(const Tensor& input, int64_t dim,
                           Tensor (*combine)(const Tensor&, const Tensor&)) {
  Tensor totals = is_half(input.dtype()) ? to_float(input) : input;
  for (int64_t reach = 1; reach < length_along(input, dim); reach *= 2) {
    const Tensor rest = combine(slice(totals, dim, reach, {}), slice(totals, dim, 0, -reach));
    totals = cat({narrow(totals, dim, 0, reach), rest}, dim);
  }
  return clone(type_as(totals, input), MemoryFormat::kContiguous);
}

// Masked elements are -inf, and `logaddexp` of two of those has a gradient of NaN.
Tensor add_logarithms(const Tensor& a, const Tensor& b) {
  const Tensor is_masked = b == -HUGE_VAL;
  return where(is_masked, a, logaddexp(a, where(is_masked, 0, b)));
}

}  // namespace

TRIVET_OP(cumsum, "cumsum(Tensor input, int dim, *, ScalarType? dtype=None) -> Tensor", function,
          method, inplace, autocast(none, float32)) {
  return running_sum(dtype ? to_dtype(input, *dtype) : input, wrap_dim(dim, input.dim()),
                     dtype.value_or(total_dtype(input)), Direction::kForward);
}

TRIVET_OP(cumprod, "cumprod(Tensor input, int dim, *, ScalarType? dtype=None) -> Tensor", function,
          method, inplace, autocast(none, float32)) {
  dim = wrap_dim(dim, input.dim());
  const Tensor factors = to_dtype(input, dtype.value_or(total_dtype(input)));
  if (is_complex(factors.dtype())) {
    return scanned_by_doubling(factors, dim,
                               [](const Tensor& a, const Tensor& b) { return a * b; });
  }
  Tensor result = scanned(factors, dim, Reducer::kProduct, factors.dtype());
  if (Tape tape{"Cumprod", {factors}}) {
    tape.record(result, [dim, factors = tape.save(factors),
                         result = tape.save(result)](const Backward& pass) {
      return Gradients{cumprod_gradient(pass.grad(), pass[factors], pass[result], dim)};
    });
  }
  return result;
}

TRIVET_OP(cummax, "cummax(Tensor input, int dim) -> (Tensor values, Tensor indices)", function,
          method) {
  return running_extremes("Cummax", input, dim, Reducer::kMax);
}

TRIVET_OP(cummin, "cummin(Tensor input, int dim) -> (Tensor values, Tensor indices)", function,
          method) {
  return running_extremes("Cummin", input, dim, Reducer::kMin);
}

// No one shift keeps every prefix's exponentials in range, so this cannot be a running sum.
TRIVET_OP(logcumsumexp, "logcumsumexp(Tensor input, int dim) -> Tensor", function, method) {
  check_inexact(input, "input");
  return scanned_by_doubling(input, wrap_dim(dim, input.dim()), add_logarithms);
}

TRIVET_OP(diff,
          "diff(Tensor input, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) "
          "-> Tensor",
          function, method) {
  TRIVET_CHECK(input.dim() > 0, "input must have at least one dim");
  TRIVET_CHECK(n >= 0, "n must not be negative, got {}", n);
  dim = wrap_dim(dim, input.dim());
  check_rank(prepend, "prepend", input.dim());
  check_rank(append, "append", input.dim());
  if (n == 0) return clone(input);
  Tensor result = prepend.defined() ? cat({prepend, input}, dim) : input;
  if (append.defined()) result = cat({result, append}, dim);
  do {
    const Tensor later = slice(result, dim, 1, {});
    const Tensor earlier = slice(result, dim, 0, -1);
    result = result.dtype() == DType::kBool ? later != earlier : later - earlier;
  } while (--n > 0 && result.size(dim) > 0);
  return result;
}

}  // namespace trivet
