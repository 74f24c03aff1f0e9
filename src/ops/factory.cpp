// Ops that make tensors from sizes and numbers.

#include "ops/factory.inc"

#include <algorithm>
#include <cmath>

#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/complex.h"
#include "ops/support/checks.h"

namespace trivet {
namespace {

// An impossible size must fail at the user's line, not at the tensor's first use.
Tensor allocated(Tensor tensor) {
  allocate_now(*tensor.storage());
  return tensor;
}

Tensor filled(Tensor tensor, const Scalar& value) {
  value.check_fits(tensor.dtype());
  run_fill(value, tensor.operand());
  return tensor;
}

// Without `requires_grad`, which the outermost op applies to the finished tensor.
TensorOptions inherit(const Tensor& input, const TensorOptions& options) {
  return {options.dtype.value_or(input.dtype()), options.device.value_or(input.device()),
          options.memory_format};
}

Tensor unfilled(IntList sizes, const TensorOptions& options, DType usual = default_dtype()) {
  return Tensor::empty(sizes, options.dtype.value_or(usual), options.resolved_device(),
                       options.memory_format.value_or(MemoryFormat::kContiguous));
}

Tensor unfilled_like(const Tensor& input, const TensorOptions& options) {
  return input.similar(options.dtype, resolve(options.device.value_or(input.device())),
                       options.memory_format.value_or(MemoryFormat::kPreserve));
}

// Writes real values, which for a complex tensor are its real parts.
void generate(const Tensor& result, Formula formula, DType dtype, MapInputs inputs) {
  Operand destination = result.operand();
  if (is_complex(result.dtype())) {
    run_fill(0, destination);
    destination = destination.as_real().select(destination.rank(), 0);
  }
  run_map(formula, dtype, std::move(inputs), {destination});
}

int64_t arange_length(const Scalar& start, const Scalar& end, const Scalar& step, bool is_exact) {
  const double from = start.to_double();
  const double to = end.to_double();
  TRIVET_CHECK(std::isfinite(from) && std::isfinite(to), "the bounds must be finite, got {} and {}",
               start, end);
  TRIVET_CHECK((step.to_double() > 0 && to >= from) || (step.to_double() < 0 && to <= from),
               "the step must be nonzero and lead from start to end, got {}, {} and {}", start, end,
               step);
  const double length = std::ceil((to - from) / step.to_double());
  TRIVET_CHECK(length < 0x1p62, "too many elements from {} to {} in steps of {}", start, end, step);
  if (!is_exact) return static_cast<int64_t>(length);
  __extension__ using Wide = __int128;
  const Wide stride = step.to_int();
  const Wide span = Wide{end.to_int()} - start.to_int();
  return static_cast<int64_t>((span + stride + (stride > 0 ? -1 : 1)) / stride);
}

}  // namespace

TRIVET_OP(empty, "empty(int[] size, *, TensorOptions options) -> Tensor", function) {
  return allocated(unfilled(size, options));
}

TRIVET_OP(zeros, "zeros(int[] size, *, TensorOptions options) -> Tensor", function) {
  return filled(unfilled(size, options), 0);
}

TRIVET_OP(ones, "ones(int[] size, *, TensorOptions options) -> Tensor", function) {
  return filled(unfilled(size, options), 1);
}

TRIVET_OP(full, "full(int[] size, Scalar fill_value, *, TensorOptions options) -> Tensor",
          function) {
  return filled(unfilled(size, options, fill_value.natural_dtype()), fill_value);
}

TRIVET_OP(scalar_tensor, "scalar_tensor(Scalar s, *, TensorOptions options) -> Tensor", function) {
  return filled(unfilled({}, options), s);
}

TRIVET_OP(empty_strided,
          "empty_strided(int[] size, int[] stride, *, TensorOptions options) -> Tensor", function) {
  const DType dtype = options.dtype.value_or(default_dtype());
  return allocated(Tensor(Operand::empty(size, stride, dtype, options.resolved_device())));
}

TRIVET_OP(empty_permuted,
          "empty_permuted(int[] size, int[] physical_layout, *, TensorOptions options) -> Tensor",
          function) {
  const Shape dims = all_dims(std::ssize(size));
  TRIVET_CHECK(std::ranges::is_permutation(physical_layout, dims),
               "physical_layout must list each of the dims {} once, got {}", dims, physical_layout);
  checked_product(size);
  return empty_strided(size, strides_in_order(size, physical_layout), options);
}

TRIVET_OP(empty_like, "empty_like(Tensor input, *, TensorOptions options) -> Tensor", function) {
  return allocated(unfilled_like(input, options));
}

TRIVET_OP(zeros_like, "zeros_like(Tensor input, *, TensorOptions options) -> Tensor", function) {
  return filled(unfilled_like(input, options), 0);
}

TRIVET_OP(ones_like, "ones_like(Tensor input, *, TensorOptions options) -> Tensor", function) {
  return filled(unfilled_like(input, options), 1);
}

TRIVET_OP(full_like,
          "full_like(Tensor input, Scalar fill_value, *, TensorOptions options) -> Tensor",
          function) {
  return filled(unfilled_like(input, options), fill_value);
}

TRIVET_OP(new_empty, "new_empty(Tensor input, int[] size, *, TensorOptions options) -> Tensor",
          method) {
  return empty(size, inherit(input, options));
}

TRIVET_OP(
    new_empty_strided,
    "new_empty_strided(Tensor input, int[] size, int[] stride, *, TensorOptions options) -> Tensor",
    method) {
  return empty_strided(size, stride, inherit(input, options));
}

TRIVET_OP(new_zeros, "new_zeros(Tensor input, int[] size, *, TensorOptions options) -> Tensor",
          method) {
  return zeros(size, inherit(input, options));
}

TRIVET_OP(new_ones, "new_ones(Tensor input, int[] size, *, TensorOptions options) -> Tensor",
          method) {
  return ones(size, inherit(input, options));
}

TRIVET_OP(
    new_full,
    "new_full(Tensor input, int[] size, Scalar fill_value, *, TensorOptions options) -> Tensor",
    method) {
  return full(size, fill_value, inherit(input, options));
}

TRIVET_OP(arange, "arange(Scalar end, *, TensorOptions options) -> Tensor", function) {
  return arange_from(0, end, 1, options);
}

TRIVET_OP(arange_from,
          "arange(Scalar start, Scalar end, Scalar step=1, *, TensorOptions options) -> Tensor",
          function) {
  const bool is_exact = !start.is_inexact() && !end.is_inexact() && !step.is_inexact();
  if (!is_exact && options.dtype == DType::kInt64) {
    arange_length(start, end, step, is_exact);
    TRIVET_CHECK_VALUE(step.to_int() != 0, "the step must be nonzero as an integer, got {}", step);
    return arange_from(start.to_int(), end.to_int(), step.to_int(),
                       {options.dtype, options.device});
  }
  const Tensor result = unfilled({arange_length(start, end, step, is_exact)}, options,
                                 is_exact ? DType::kInt64 : default_dtype());
  check_real(result, "dtype");
  TRIVET_CHECK_IMPLEMENTED(result.dtype() != DType::kBool, "dtype must not be bool");
  generate(result,
           formula_of([](Value i, Value first, Value stride) { return first + i * stride; }),
           is_exact ? DType::kInt64 : DType::kFloat64,
           {MapInput::index_along(result.sizes(), 0), start, step});
  return result;
}

// The older form, which includes `end`.
TRIVET_OP(closed_range,
          "range(Scalar start, Scalar end, Scalar step=1, *, TensorOptions options) -> Tensor",
          function) {
  const DType dtype = options.dtype.value_or(default_dtype());
  arange_length(start, end, step, /*is_exact=*/false);
  const double steps = std::floor((end.to_double() - start.to_double()) / step.to_double());
  const double beyond =
      start.to_double() + (steps + (is_inexact(dtype) ? 0.5 : 1)) * step.to_double();
  return arange_from(start, beyond, step, {dtype, options.device});
}

TRIVET_OP(linspace,
          "linspace(Scalar start, Scalar end, int steps, *, TensorOptions options) -> Tensor",
          function) {
  TRIVET_CHECK(steps >= 0, "steps must not be negative, got {}", steps);
  if (start.kind() == DTypeKind::kComplex || end.kind() == DTypeKind::kComplex) {
    const DType dtype = options.dtype.value_or(complex_dtype(default_dtype()));
    TRIVET_CHECK(is_complex(dtype), "complex bounds need a complex dtype, got {}", dtype);
    const TensorOptions parts{real_dtype(dtype), options.device};
    return complex(linspace(start.to_double(), end.to_double(), steps, parts),
                   linspace(start.imag(), end.imag(), steps, parts));
  }
  const Tensor result = unfilled({steps}, options);
  const bool truncates = !is_inexact(result.dtype());
  const double first = truncates ? std::trunc(start.to_double()) : start.to_double();
  const double last = truncates ? std::trunc(end.to_double()) : end.to_double();
  const double stride = steps > 1 ? (last - first) / static_cast<double>(steps - 1) : 0;
  // Each half is measured from its own end, so that both ends are exact.
  const Formula both_ends = formula_of([](Value i, Value a, Value b, Value step, Value intervals) {
    return fn::select(2 * i <= intervals, a + i * step, b - (intervals - i) * step);
  });
  generate(result, both_ends, DType::kFloat64,
           {MapInput::index_along({steps}, 0), first, last, stride, steps - 1});
  return result;
}

TRIVET_OP(
    logspace,
    "logspace(Scalar start, Scalar end, int steps, float base=10.0, *, TensorOptions options) "
    "-> Tensor",
    function) {
  const bool is_real = start.kind() != DTypeKind::kComplex && end.kind() != DTypeKind::kComplex;
  const Tensor result =
      unfilled({steps}, options, is_real ? default_dtype() : complex_dtype(default_dtype()));
  TRIVET_CHECK(is_real || is_complex(result.dtype()), "complex bounds need a complex dtype, got {}",
               result.dtype());
  const auto bound = [&](const Scalar& x) {
    return is_inexact(result.dtype()) ? x : Scalar(std::trunc(x.to_double()));
  };
  const Tensor exponents =
      linspace(bound(start), bound(end), steps,
               {is_real ? DType::kFloat64 : DType::kComplex128, result.device()});
  run_copy(pow(base, exponents).operand(), result.operand());
  return result;
}

TRIVET_OP(eye, "eye(int n, int? m=None, *, TensorOptions options) -> Tensor", function) {
  const Tensor result = unfilled({n, m.value_or(n)}, options);
  generate(result, formula_of([](Value column_minus_row) { return column_minus_row == 0; }),
           DType::kInt64, {MapInput::counter(result.sizes(), {-1, 1})});
  return result;
}

}  // namespace trivet
