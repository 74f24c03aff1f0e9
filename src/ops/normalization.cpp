// Normalizations along given dims. Those with statistics by channel are in channel_norm.cpp.

#include "ops/normalization.inc"

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/math.h"
#include "ops/pooling.h"
#include "ops/reduce.h"
#include "ops/statistics.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/support/standardize.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A tensor as a NormCall sees it: rows, each of which is the last dims flattened.
struct Rows {
  Rows(const Tensor& input, IntList normalized_shape)
      : row_sizes(normalized_shape),
        count(product(IntList(input.sizes()).drop_last(row_sizes.size()))) {}

  Operand matrix(const Tensor& tensor) const {
    return tensor.defined() ? reshaped(tensor.operand(), {count, product(row_sizes)}) : Operand();
  }
  Operand vector(const Tensor& tensor) const {
    return tensor.defined() ? reshaped(tensor.operand(), {product(row_sizes)}) : Operand();
  }

  Shape row_sizes;
  int64_t count;
};

struct RowNormGradient {
  Gradients operator()(const Backward& pass) const {
    return Backward::is_differentiable() ? in_ops(pass) : in_one_call(pass);
  }

  Gradients in_one_call(const Backward& pass) const {
    const Tensor x = pass[input];
    const auto gradient_for = [&](size_t which, IntList sizes, DType dtype) {
      return pass.needs(which) ? x.new_empty(sizes, dtype) : Tensor();
    };
    Gradients results{gradient_for(0, x.sizes(), x.dtype()),
                      gradient_for(1, rows.row_sizes, compute_dtype(x.dtype())),
                      gradient_for(2, rows.row_sizes, compute_dtype(x.dtype()))};
    submit(NormGradientCall{rows.matrix(pass.grad()), rows.matrix(x), rows.vector(pass[weight]),
                            pass[mean].optional_operand(), pass[inverse_std].operand(),
                            rows.matrix(results[0]), rows.vector(results[1]),
                            rows.vector(results[2])});
    return results;
  }

  // The engine sums the parameters' gradients over the rows.
  Gradients in_ops(const Backward& pass) const {
    const Tensor x = pass[input];
    const Tensor scale = pass[weight];
    const Tensor& grad = pass.grad();
    const Shape dims = IntList(all_dims(x.dim())).last(rows.row_sizes.size());
    const Standardized standardized(x, dims, epsilon, pass[mean].defined());
    return {pass.needs(0) ? standardized.input_gradient(scale.defined() ? grad * scale : grad)
                          : Tensor(),
            pass.needs(1) ? grad * standardized.values() : Tensor(),
            pass.needs(2) ? grad : Tensor()};
  }

  Rows rows;
  double epsilon;
  Saved input;
  Saved weight;
  Saved mean;
  Saved inverse_std;
};

void check_rows(const Tensor& input, IntList normalized_shape, const Tensor& weight,
                const Tensor& bias) {
  const size_t rank = normalized_shape.size();
  TRIVET_CHECK(rank > 0 && rank <= input.sizes().size() &&
                   IntList(input.sizes()).last(rank) == normalized_shape,
               "normalized_shape must be the last sizes of the input, got {} and {}",
               normalized_shape, input.sizes());
  check_sizes(weight, "weight", normalized_shape);
  check_sizes(bias, "bias", normalized_shape);
}

Tensor normalize_rows(const Tensor& input, IntList normalized_shape, const Tensor& weight,
                      const Tensor& bias, double epsilon, bool centered) {
  check_rows(input, normalized_shape, weight, bias);
  check_floating(input, "input");

  const Rows rows(input, normalized_shape);
  const Tensor inverse_std = input.new_empty({rows.count}, compute_dtype(input.dtype()));
  const Tensor mean = centered ? inverse_std.similar() : Tensor();
  Tensor output = input.new_empty(input.sizes());
  submit(NormCall{rows.matrix(input), rows.vector(weight), rows.vector(bias), epsilon,
                  rows.matrix(output), mean.optional_operand(), inverse_std.operand()});
  if (Tape tape{centered ? "NativeLayerNorm" : "RmsNorm", {input, weight, bias}}) {
    tape.record(output, RowNormGradient{rows, epsilon, tape.save(input), tape.save(weight),
                                        tape.save(mean), tape.save(inverse_std)});
  }
  return output;
}

}  // namespace

TRIVET_OP(layer_norm,
          "layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, "
          "Tensor? bias=None, float eps=1e-05) -> Tensor",
          function, functional, autocast(none, float32)) {
  check_norm_parameter_dtype(weight, "weight", input);
  check_norm_parameter_dtype(bias, "bias", input);
  return normalize_rows(input, normalized_shape, weight, bias, eps, /*centered=*/true);
}

TRIVET_OP(rms_norm,
          "rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None) "
          "-> Tensor",
          function, functional, autocast(none, float32)) {
  const bool is_double = compute_dtype(input.dtype()) == DType::kFloat64;
  const double epsilon = eps.value_or(is_double ? std::numeric_limits<double>::epsilon()
                                                : std::numeric_limits<float>::epsilon());
  if (is_complex(input.dtype())) {
    check_rows(input, normalized_shape, weight, {});
    const Shape dims = IntList(all_dims(input.dim())).last(normalized_shape.size());
    const Tensor values = input * rsqrt(mean(input * input, dims, /*keepdim=*/true) + epsilon);
    return weight.defined() ? type_as(values * weight, input) : values;
  }
  check_floating(weight, "weight");
  const Tensor output =
      normalize_rows(input, normalized_shape, weight, {}, epsilon, /*centered=*/false);
  return contiguous(output, input.operand().suggested_format());
}

TRIVET_OP(normalize,
          "normalize(Tensor input, float p=2.0, int[1] dim=1, float eps=1e-12) -> Tensor",
          functional, autocast(none, float32)) {
  return input / clamp_min(vector_norm(input, p, dim, /*keepdim=*/true), eps);
}

TRIVET_OP(local_response_norm,
          "local_response_norm(Tensor input, int size, float alpha=0.0001, float beta=0.75, "
          "float k=1.0) -> Tensor",
          functional, autocast(float32)) {
  TRIVET_CHECK_VALUE(input.dim() >= 3, "input must have at least 3 dims, got sizes {}",
                     input.sizes());
  if (input.numel() == 0) return input;
  // The channels become the height of an image whose own channels are the positions.
  const Tensor squares = unsqueeze(transpose(flatten(input * input, 2), 1, 2), 3);
  const Tensor windows = avg_pool2d(squares, {size, 1}, IntList{1}, {size / 2, 0});
  const Tensor energy =
      reshape(transpose(narrow(windows, 2, 0, input.size(1)), 1, 2), input.sizes());
  const auto formula = [](Value x, Value energy, Value alpha, Value beta, Value k) {
    return x * fn::pow(fn::mul_add(energy, alpha, k), -beta);
  };
  return pointwise("LocalResponseNorm", kToFloating, formula, input, energy, Unpromoted{alpha},
                   Unpromoted{beta}, Unpromoted{k})
      .evaluate();
}

}  // namespace trivet
