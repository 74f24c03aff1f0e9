// Between complex tensors and their parts.

#include "ops/complex.inc"

#include <algorithm>
#include <numbers>

#include "autograd/tape.h"
#include "autograd/variable.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/math.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

void check_can_be_part(const Tensor& tensor) {
  TRIVET_CHECK(tensor.dtype() == DType::kFloat32 || tensor.dtype() == DType::kFloat64,
               "the parts of a complex number are float32 or float64, got {}", tensor.dtype());
}

bool has_adjacent_pairs(const Tensor& input) {
  const auto is_even = [](int64_t count) { return count % 2 == 0; };
  return input.stride(-1) == 1 && is_even(input.offset()) &&
         std::ranges::all_of(IntList(input.strides()).drop_last(1), is_even);
}

}  // namespace

TRIVET_OP(view_as_real, "view_as_real(Tensor input) -> Tensor", function) {
  TRIVET_CHECK(is_complex(input.dtype()), "the input must be complex, got {}", input.dtype());
  Tensor view = make_view(input, input.operand().as_real());
  if (Tape tape{"ViewAsReal", {input}}) {
    tape.record(view, [](const Backward& pass) {
      const Tensor& pairs = pass.grad();
      return Gradients{view_as_complex(
          has_adjacent_pairs(pairs) ? pairs : clone(pairs, MemoryFormat::kContiguous))};
    });
  }
  return view;
}

TRIVET_OP(view_as_complex, "view_as_complex(Tensor input) -> Tensor", function,
          autocast(float32, none)) {
  check_can_be_part(input);
  TRIVET_CHECK(input.dim() > 0 && input.size(-1) == 2 && has_adjacent_pairs(input),
               "the last dim must have size 2 and stride 1, and the other strides and the offset "
               "must be even, got sizes {}, strides {} and offset {}",
               input.sizes(), input.strides(), input.offset());
  Operand elements = input.operand().select(input.dim() - 1, 0);
  elements.dtype = complex_dtype(input.dtype());
  elements.offset /= 2;
  for (int64_t& stride : elements.strides) stride /= 2;
  Tensor view = make_view(input, std::move(elements));
  if (Tape tape{"ViewAsComplex", {input}}) {
    tape.record(view, [](const Backward& pass) { return Gradients{view_as_real(pass.grad())}; });
  }
  return view;
}

TRIVET_OP(real, "real(Tensor input) -> Tensor", function, property) {
  return is_complex(input.dtype()) ? select(view_as_real(input), -1, 0) : input;
}

TRIVET_OP(imag, "imag(Tensor input) -> Tensor", function, property) {
  return select(view_as_real(input), -1, 1);
}

TRIVET_OP(complex, "complex(Tensor real, Tensor imag) -> Tensor", function) {
  check_can_be_part(real);
  check_same_dtype(real, "real", imag, "imag");
  const Shape sizes = broadcast_shapes(real.sizes(), imag.sizes());
  const Shape strides = strides_like(
      sizes, {real.operand().expand(sizes).strides, imag.operand().expand(sizes).strides});
  Tensor result(Operand::empty(sizes, strides, complex_dtype(real.dtype()), real.device()));
  const Operand pairs = result.operand().as_real();
  run_copy(real.operand(), pairs.select(result.dim(), 0));
  run_copy(imag.operand(), pairs.select(result.dim(), 1));
  if (Tape tape{"Complex", {real, imag}}) {
    tape.record(result, [](const Backward& pass) {
      return Gradients{trivet::real(pass.grad()), trivet::imag(pass.grad())};
    });
  }
  return result;
}

TRIVET_OP(polar, "polar(Tensor abs, Tensor angle) -> Tensor", function, autocast(float32, none)) {
  check_same_dtype(abs, "abs", angle, "angle");
  check_can_be_part(abs);
  return complex(abs * cos(angle), abs * sin(angle));
}

// A copy, where PyTorch gives a lazy view.
TRIVET_OP(conj, "conj(Tensor input) -> Tensor", function, method) {
  return is_complex(input.dtype()) ? complex(real(input), -imag(input)) : input;
}

TRIVET_OP(conj_physical, "conj_physical(Tensor input) -> Tensor", function, method, inplace) {
  return conj(input);
}

// No tensor waits to be conjugated or negated.
TRIVET_OP(is_conj, "is_conj(Tensor input) -> bool", function, method, alias(is_neg)) {
  return false;
}

TRIVET_OP(isreal, "isreal(Tensor input) -> Tensor", function, method) {
  return is_complex(input.dtype()) ? imag(input) == 0 : ones_like(input, {DType::kBool});
}

TRIVET_OP(resolve_conj, "resolve_conj(Tensor input) -> Tensor", function, method,
          alias(resolve_neg)) {
  return input;
}

TRIVET_OP(adjoint, "adjoint(Tensor input) -> Tensor", function, method) { return conj(mT(input)); }

TRIVET_OP(mH, "mH(Tensor input) -> Tensor", property, alias(H)) { return adjoint(input); }

TRIVET_OP(angle, "angle(Tensor input) -> Tensor", function, method) {
  if (is_complex(input.dtype())) return atan2(imag(input), real(input));
  const auto side = [](Value x) {
    return fn::select(fn::is_nan(x), fn::detach(x), (x < 0) * std::numbers::pi);
  };
  return pointwise("Angle", kToFloating, side, input).evaluate();
}

}  // namespace trivet
