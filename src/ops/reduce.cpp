#include "ops/reduce.inc"

#include <cmath>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/compare.h"
#include "ops/complex.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/math.h"
#include "ops/scan.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/support/reduction.h"
#include "ops/view.h"

namespace trivet {
namespace {

DType total_dtype(const Tensor& input, const std::optional<DType>& requested) {
  return requested.value_or(is_inexact(input.dtype()) ? input.dtype() : DType::kInt64);
}

Tensor reduce(const Tensor& input, const Reduction& plan, DType dtype, Reducer reducer,
              double divisor = 1) {
  // Loads convert, unless the conversion would have to round or to change the kind of number.
  const bool load_converts = is_complex(input.dtype()) == is_complex(dtype) &&
                             dtype != DType::kBool && (!is_half(dtype) || dtype == input.dtype());
  const Operand source = load_converts ? input.operand() : to_dtype(detach(input), dtype).operand();
  Tensor result = input.new_empty(plan.result_sizes, dtype);
  if (is_complex(dtype)) {
    run_reduce(source.as_real(), {plan.kept_view(result).as_real(), reducer, divisor});
  } else {
    run_reduce(source, {plan.kept_view(result), reducer, divisor});
  }
  return result;
}

Tensor sum_of(const Tensor& input, const Reduction& plan, DType dtype) {
  Tensor result = reduce(input, plan, dtype, Reducer::kSum);
  if (Tape tape{"Sum", {input}}) {
    tape.record(result, [sizes = input.sizes(), kept = plan.kept_sizes](const Backward& pass) {
      return Gradients{expand(reshape(pass.grad(), kept), sizes)};
    });
  }
  return result;
}

Tensor extreme(const char* op, const Tensor& input, IntList dim, bool keepdim, Reducer reducer) {
  check_real(input, "input");
  const Reduction plan(input.sizes(), dim, keepdim);
  TRIVET_CHECK(plan.count > 0 || !dim.empty(), "an empty tensor has no extreme, got sizes {}",
               input.sizes());
  TRIVET_CHECK_INDEX(plan.count > 0, "a reduced dim must not be empty, got dims {} of sizes {}",
                     dim, input.sizes());
  Tensor result = reduce(input, plan, input.dtype(), reducer);
  if (Tape tape{op, {input}}) {
    tape.record(result, [x = tape.save(input), y = tape.save(result),
                         kept = plan.kept_sizes](const Backward& pass) {
      const Tensor wins = pass[x] == reshape(pass[y], kept);  // ties share the gradient equally
      return Gradients{reshape(pass.grad(), kept) / sum_to_size(wins, kept) * wins};
    });
  }
  return result;
}

// The product of the other factors, without dividing by a zero among them.
Tensor product_gradient(const Tensor& input, const Reduction& plan, const Tensor& gradient) {
  const Tensor is_zero = to_long(input == 0);
  const Tensor factors = where(input == 0, 1, input);
  const Tensor zeros_among_others = sum_to_size(is_zero, plan.kept_sizes) - is_zero;
  const Tensor others = product_over(factors, plan.dims, true) / factors;
  const Tensor scaled = reshape(gradient, plan.kept_sizes) * others;
  if (!Backward::is_differentiable()) return where(zeros_among_others == 0, scaled, 0);
  // A sole zero among the others still gives this gradient a slope.
  const Tensor zeros = where(input == 0, input, 0);
  const Tensor sole_zero = sum_to_size(zeros, plan.kept_sizes) - zeros;
  return where(zeros_among_others > 1, 0, scaled * where(zeros_among_others == 0, 1, sole_zero));
}

// A test of truth that `reducer` extends over the dims. uint8 stays uint8, as in PyTorch.
Tensor truth(const Tensor& input, const std::optional<IntList>& dim, bool keepdim,
             Reducer reducer) {
  const DType dtype = input.dtype() == DType::kUInt8 ? DType::kUInt8 : DType::kBool;
  // Unlike the other reductions, these take an empty list to mean no dim.
  if (dim && dim->empty()) return contiguous(to_dtype(input != 0, dtype));
  const Reduction plan(input.sizes(), dim, keepdim);
  const Tensor flags = is_complex(input.dtype()) ? input != 0 : input;
  Tensor result = input.new_empty(plan.result_sizes, dtype);
  if (plan.count == 0) return fill_(result, reducer == Reducer::kMin);
  run_reduce(formula_of([](Value x) { return x != 0; }),
             flags.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32, flags.sizes(),
             {flags.operand()}, {{plan.kept_view(result), reducer}});
  return result;
}

// No kernel multiplies complex numbers, but a running product is composed of maps.
Tensor complex_product(const Tensor& input, const Reduction& plan) {
  if (plan.count == 0) return new_ones(input, plan.result_sizes);
  Tensor total = input;
  for (const int64_t dim : input.dim() > 0 ? plan.dims : Shape())
    total = slice(cumprod(total, dim), dim, -1, {});
  return plan.finish(clone(total, MemoryFormat::kContiguous));
}

}  // namespace

TRIVET_OP(
    sum,
    "sum(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
    function, method, autocast(none, float32)) {
  return sum_of(input, Reduction(input.sizes(), dim, keepdim), total_dtype(input, dtype));
}

TRIVET_OP(sum_to_size, "sum_to_size(Tensor input, int[] size) -> Tensor", method) {
  TRIVET_CHECK(broadcasts_to(size, input.sizes()), "size {} must broadcast to the input's {}", size,
               input.sizes());
  const int64_t added = input.dim() - std::ssize(size);
  Shape dims = all_dims(added);
  for (int64_t dim = added; dim < input.dim(); ++dim) {
    if (size[dim - added] != input.size(dim)) dims.push_back(dim);
  }
  if (dims.empty()) return size.empty() ? to_dtype(input, total_dtype(input, {})) : input;
  Reduction plan(input.sizes(), dims, true);
  plan.result_sizes = size;
  return sum_of(input, plan, total_dtype(input, {}));
}

TRIVET_OP(
    nansum,
    "nansum(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
    function, method) {
  return sum(where(isnan(input), 0, input), dim, keepdim, dtype);
}

TRIVET_OP(
    mean,
    "mean(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
    function, method) {
  const DType result_dtype = dtype.value_or(input.dtype());
  TRIVET_CHECK(is_inexact(result_dtype), "the dtype must be floating point or complex, got {}",
               result_dtype);
  const Reduction plan(input.sizes(), dim, keepdim);
  const auto count = static_cast<double>(plan.count);
  Tensor result = reduce(input, plan, result_dtype, Reducer::kSum, count);
  if (Tape tape{"Mean", {input}}) {
    tape.record(result,
                [sizes = input.sizes(), kept = plan.kept_sizes, count](const Backward& pass) {
                  return Gradients{contiguous(expand(reshape(pass.grad(), kept) / count, sizes))};
                });
  }
  return result;
}

TRIVET_OP(
    nanmean,
    "nanmean(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
    function, method) {
  check_inexact(input, "input");
  return nansum(input, dim, keepdim, dtype) / sum(~isnan(input), dim, keepdim);
}

TRIVET_OP(
    product_over,
    "prod(Tensor input, int[] dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor") {
  const Reduction plan(input.sizes(), dim, keepdim);
  const DType result_dtype = total_dtype(input, dtype);
  if (is_complex(result_dtype)) return complex_product(to_dtype(input, result_dtype), plan);
  Tensor result = reduce(input, plan, result_dtype, Reducer::kProduct);
  if (Tape tape{"Prod", {input}}) {
    tape.record(result, [x = tape.save(input), plan](const Backward& pass) {
      return Gradients{product_gradient(pass[x], plan, pass.grad())};
    });
  }
  return result;
}

TRIVET_OP(
    prod,
    "prod(Tensor input, int? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
    function, method, autocast(float32)) {
  return product_over(input, dim ? Shape{*dim} : Shape(), keepdim, dtype);
}

TRIVET_OP(amax, "amax(Tensor input, int[1] dim=[], bool keepdim=False) -> Tensor", function,
          method) {
  return extreme("Amax", input, dim, keepdim, Reducer::kMax);
}

TRIVET_OP(amin, "amin(Tensor input, int[1] dim=[], bool keepdim=False) -> Tensor", function,
          method) {
  return extreme("Amin", input, dim, keepdim, Reducer::kMin);
}

TRIVET_OP(aminmax,
          "aminmax(Tensor input, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)",
          function, method) {
  const Shape dims = dim ? Shape{*dim} : Shape();
  return {amin(input, dims, keepdim), amax(input, dims, keepdim)};
}

TRIVET_OP(any, "any(Tensor input, int[1]? dim=None, bool keepdim=False) -> Tensor", function,
          method) {
  return truth(input, dim, keepdim, Reducer::kMax);
}

TRIVET_OP(all, "all(Tensor input, int[1]? dim=None, bool keepdim=False) -> Tensor", function,
          method) {
  return truth(input, dim, keepdim, Reducer::kMin);
}

TRIVET_OP(count_nonzero, "count_nonzero(Tensor input, int[1]? dim=None) -> Tensor", function,
          method) {
  return sum(input != 0, dim);
}

TRIVET_OP(logsumexp, "logsumexp(Tensor input, int[1] dim, bool keepdim=False) -> Tensor", function,
          method, autocast(none, float32)) {
  const Reduction plan(input.sizes(), dim, keepdim);
  if (is_complex(input.dtype())) {
    const Tensor shift = nan_to_num(logsumexp(real(detach(input)), dim, true), 0, 0, 0);
    return plan.finish(log(sum(exp(input - shift), dim, true)) + shift);
  }
  const DType dtype = floating_result(input.dtype());
  Tensor result = input.new_empty(plan.result_sizes, dtype);
  const Operand largest = Operand::empty(plan.kept_sizes, compute_dtype(dtype), input.device());
  const Operand total = Operand::empty(plan.kept_sizes, compute_dtype(dtype), input.device());
  // An infinite maximum is left out of the shift, where it would turn into NaN.
  static constexpr auto kShift = [](Value top) {
    return fn::select(fn::abs(top) == HUGE_VAL, 0, top);
  };
  run_reduce(input.operand(), {largest, Reducer::kMax});
  run_reduce(formula_of([](Value x, Value top) { return fn::exp(x - kShift(top)); }), dtype,
             input.sizes(), {input.operand(), largest}, {{total}});
  run_map(formula_of([](Value terms, Value top) { return fn::log(terms) + kShift(top); }), dtype,
          {total, largest}, {plan.kept_view(result)});
  if (Tape tape{"Logsumexp", {input}}) {
    tape.record(result, [x = tape.save(input), y = tape.save(result),
                         kept = plan.kept_sizes](const Backward& pass) {
      const auto share = [](Value term, Value whole, Value g) { return g * fn::exp(term - whole); };
      return Gradients{pointwise("Softmax", kPromote, share, pass[x], reshape(pass[y], kept),
                                 reshape(pass.grad(), kept))
                           .evaluate()};
    });
  }
  return result;
}

}  // namespace trivet
