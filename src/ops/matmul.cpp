// Matrix products. All of them are one primitive, whose gradients are that primitive again.

#include "ops/matmul.inc"
//
#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/complex.h"
#include "ops/copy.h"
#include "ops/reduce.h"
#include "ops/support/bilinear.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A batch of matrices, perhaps transposed. A flag costs less than a view and its node on the tape.
struct Factor {
  const Tensor& tensor;
  bool transposed = false;

  Factor t() const { return {tensor, !transposed}; }
  int64_t rank() const { return tensor.dim(); }
  int64_t rows() const { return tensor.sizes()[rank() - (transposed ? 1 : 2)]; }
  int64_t columns() const { return t().rows(); }
  IntList batch() const { return IntList(tensor.sizes()).drop_last(2); }
  Shape sizes() const { return join({batch(), {rows(), columns()}}); }
  Operand operand() const {
    return transposed ? tensor.operand().transpose(rank() - 2, rank() - 1) : tensor.operand();
  }
};

// What the gradient of a factor needs to know of it.
struct FactorLayout {
  explicit FactorLayout(const Factor& factor)
      : transposed(factor.transposed),
        is_matrix(factor.rank() == 2),
        column_major(factor.tensor.stride(-2) == 1 && factor.tensor.stride(-1) > 1) {}

  bool transposed;
  bool is_matrix;
  bool column_major;
};

Tensor multiply(const char* op, const Factor& a, const Factor& b, const Tensor& bias = {});

Shape product_sizes(const Factor& a, const Factor& b) {
  Shape sizes = b.rank() == 2 ? Shape(a.batch()) : broadcast_shapes(a.batch(), b.batch());
  sizes.push_back(a.rows());
  sizes.push_back(b.columns());
  return sizes;
}

void submit_product(Operand a, Operand b, const Tensor& bias, Operand output) {
  Operand shift = bias.defined() ? bias.operand().expand(output.sizes) : Operand();
  if (output.rank() > 2) {
    const IntList batch = IntList(output.sizes).drop_last(2);
    a = a.expand(join({batch, IntList(a.sizes).last(2)}));
    b = b.expand(join({batch, IntList(b.sizes).last(2)}));
  }
  submit(MatmulCall{std::move(a), std::move(b), std::move(shift), std::move(output)});
}

// The rows of all the matrices, as one matrix.
Tensor stacked_rows(const Factor& factor) {
  return reshape(factor.transposed ? transpose(factor.tensor, -1, -2) : factor.tensor,
                 {product(factor.batch()) * factor.rows(), factor.columns()});
}

// What the gradient of `other` keeps of a factor. Where stacking its rows takes a copy, PyTorch
// takes it in the forward pass, so programs may write to the factor afterwards.
Tensor kept_for(const Factor& other, const Factor& factor) {
  if (other.rank() > 2 || factor.rank() == 2 || !other.tensor.requires_grad() ||
      factor.operand().view({product(factor.batch()) * factor.rows(), factor.columns()})) {
    return factor.tensor;
  }
  return factor.transposed ? transpose(contiguous(transpose(factor.tensor, -1, -2)), -1, -2)
                           : contiguous(factor.tensor);
}

// The sum of left @ right over the batch, which never exists as a batch.
Tensor summed_product(const Factor& left, const Factor& right) {
  return multiply("Mm", {stacked_rows(left.t()), true}, {stacked_rows(right)});
}

// left @ right as the gradient of a factor, laid out like it so that a weight can keep it uncopied.
Tensor gradient_of(const FactorLayout& factor, const Factor& left, const Factor& right) {
  const bool swaps = factor.transposed != factor.column_major;
  const Factor first = swaps ? right.t() : left;
  const Factor second = swaps ? left.t() : right;
  const Tensor gradient = factor.is_matrix && left.rank() > 2 ? summed_product(first, second)
                                                              : multiply("Mm", first, second);
  return factor.column_major ? transpose(gradient, -1, -2) : gradient;
}

void check_product(const Factor& a, const Factor& b) {
  TRIVET_CHECK(a.columns() == b.rows(), "inner sizes must match, got {} and {}", a.sizes(),
               b.sizes());
  check_same_dtype(a.tensor, "the first factor", b.tensor, "the second factor");
  check_multipliable(a.tensor.dtype());
}

void check_addend(const Tensor& addend, DType dtype, IntList sizes) {
  TRIVET_CHECK(addend.dtype() == dtype, "the term added must have the product's dtype {}, got {}",
               dtype, addend.dtype());
  TRIVET_CHECK(broadcasts_to(addend.sizes(), sizes),
               "the term added must broadcast to the product's sizes {}, got {}", sizes,
               addend.sizes());
}

Tensor multiply(const char* op, const Factor& a, const Factor& b, const Tensor& bias) {
  check_product(a, b);
  const Shape sizes = product_sizes(a, b);
  if (bias.defined()) check_addend(bias, a.tensor.dtype(), sizes);
  if (is_complex(a.tensor.dtype())) {
    const Tensor result =
        over_real_parts(a.tensor, b.tensor, [&](const Tensor& x, const Tensor& y) {
          return multiply(op, {x, a.transposed}, {y, b.transposed});
        });
    return bias.defined() ? result + bias : result;
  }

  Tensor result = a.tensor.new_empty(sizes);
  submit_product(a.operand(), b.operand(), bias, result.operand());
  if (Tape tape{op, {a.tensor, b.tensor, bias}}) {
    tape.record(
        result,
        [saved_a = tape.save_for(1, kept_for(b, a)), saved_b = tape.save_for(0, kept_for(a, b.t())),
         a = FactorLayout(a), b = FactorLayout(b),
         bias_sizes = bias.defined() ? Shape(bias.sizes()) : Shape()](const Backward& pass) {
          const Factor grad{pass.grad()};
          // A layer's input comes last, so that the next map can be that product's epilogue.
          Gradients gradients(3);
          if (pass.needs(2)) gradients[2] = sum_to_size(pass.grad(), bias_sizes);
          if (pass.needs(1)) gradients[1] = gradient_of(b, {pass[saved_a], !a.transposed}, grad);
          if (pass.needs(0)) gradients[0] = gradient_of(a, grad, {pass[saved_b], !b.transposed});
          return gradients;
        });
  }
  return result;
}

void check_matrices(const Tensor& a, const char* a_name, const Tensor& b, const char* b_name,
                    int64_t rank) {
  check_rank(a, a_name, rank);
  check_rank(b, b_name, rank);
  TRIVET_CHECK(Factor{a}.batch() == Factor{b}.batch(), "batch sizes must match, got {} and {}",
               a.sizes(), b.sizes());
}

Tensor scaled(const Tensor& tensor, const Scalar& factor) {
  if (factor.equals(1)) return tensor;
  TRIVET_CHECK(factor.imag() == 0 || is_complex(tensor.dtype()),
               "a complex factor needs complex tensors, got {} for {}", factor, tensor.dtype());
  return tensor * (is_inexact(tensor.dtype()) ? factor : factor.cast(tensor.dtype()));
}

// beta * input + alpha * a @ b. With a beta of zero, not even a NaN in `input` has an effect.
Tensor multiply_add(const char* op, const Tensor& input, const Factor& a, const Factor& b,
                    const Scalar& beta, const Scalar& alpha) {
  check_addend(input, a.tensor.dtype(), product_sizes(a, b));
  if (is_half(input.dtype()) && !(alpha.equals(1) && (beta.equals(0) || beta.equals(1)))) {
    // A half is rounded once, and a product that overflows it may be scaled back into range.
    check_product(a, b);
    return type_as(multiply_add(op, to_float(input), {to_float(a.tensor), a.transposed},
                                {to_float(b.tensor), b.transposed}, beta, alpha),
                   input);
  }
  Tensor addend;
  if (!beta.equals(0)) {
    addend = scaled(input, beta);
  } else if (input.requires_grad()) {
    addend = zero_(clone(input));
  }
  if (alpha.equals(1)) return multiply(op, a, b, addend);
  const Tensor result = scaled(multiply(op, a, b), alpha);
  return addend.defined() ? result + addend : result;
}

}  // namespace

TRIVET_OP(matmul, "matmul(Tensor input, Tensor other) -> Tensor", function, method,
          autocast(lower)) {
  TRIVET_CHECK(input.dim() > 0 && other.dim() > 0, "both tensors need a dim, got {} and {}",
               input.sizes(), other.sizes());
  if (other.dim() == 1) return squeeze_dim(matmul(input, unsqueeze(other, 1)), -1);
  if (input.dim() == 1) return squeeze_dim(matmul(unsqueeze(input, 0), other), -2);
  return multiply(other.dim() == 2 ? "Mm" : "Bmm", {input}, {other});
}

TRIVET_OP(mm, "mm(Tensor input, Tensor mat2) -> Tensor", function, method, autocast(lower)) {
  check_matrices(input, "input", mat2, "mat2", 2);
  return multiply("Mm", {input}, {mat2});
}

TRIVET_OP(bmm, "bmm(Tensor input, Tensor mat2) -> Tensor", function, method, autocast(lower)) {
  check_matrices(input, "input", mat2, "mat2", 3);
  return multiply("Bmm", {input}, {mat2});
}

TRIVET_OP(mv, "mv(Tensor input, Tensor vec) -> Tensor", function, method, autocast(none, lower)) {
  check_rank(input, "input", 2);
  check_rank(vec, "vec", 1);
  return matmul(input, vec);
}

TRIVET_OP(dot, "dot(Tensor input, Tensor tensor) -> Tensor", function, method,
          autocast(none, widest)) {
  check_rank(input, "input", 1);
  check_rank(tensor, "tensor", 1);
  return matmul(input, tensor);
}

TRIVET_OP(vdot, "vdot(Tensor input, Tensor other) -> Tensor", function, method,
          autocast(none, widest)) {
  return dot(conj(input), other);
}

TRIVET_OP(outer, "outer(Tensor input, Tensor vec2) -> Tensor", function, method, alias(ger)) {
  check_rank(input, "input", 1);
  check_rank(vec2, "vec2", 1);
  return unsqueeze(input, 1) * vec2;
}

TRIVET_OP(
    addmm,
    "addmm(Tensor input, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
    function, method, inplace, autocast(lower)) {
  check_matrices(mat1, "mat1", mat2, "mat2", 2);
  return multiply_add("Addmm", input, {mat1}, {mat2}, beta, alpha);
}

TRIVET_OP(addmv,
          "addmv(Tensor input, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
          function, method, inplace, autocast(none, lower)) {
  check_rank(mat, "mat", 2);
  check_rank(vec, "vec", 1);
  return squeeze_dim(addmm(unsqueeze(input, -1), mat, unsqueeze(vec, 1), beta, alpha), 1);
}

TRIVET_OP(
    addr,
    "addr(Tensor input, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
    function, method, inplace, autocast(none, lower)) {
  check_rank(vec1, "vec1", 1);
  check_rank(vec2, "vec2", 1);
  const DType dtype = promoted_dtype({input, vec1, vec2});
  if (dtype == DType::kBool) {
    return expand(input * beta.to_bool(), {vec1.numel(), vec2.numel()}) +
           outer(vec1, vec2) * alpha.to_bool();
  }
  return addmm(to_dtype(input, dtype), unsqueeze(to_dtype(vec1, dtype), 1),
               unsqueeze(to_dtype(vec2, dtype), 0), beta, alpha);
}

TRIVET_OP(
    baddbmm,
    "baddbmm(Tensor input, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
    function, method, inplace, autocast(lower)) {
  check_matrices(batch1, "batch1", batch2, "batch2", 3);
  return multiply_add("Baddbmm", input, {batch1}, {batch2}, beta, alpha);
}

TRIVET_OP(
    addbmm,
    "addbmm(Tensor input, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
    function, method, inplace, autocast(lower)) {
  check_matrices(batch1, "batch1", batch2, "batch2", 3);
  check_product({batch1}, {batch2});
  return multiply_add("Addbmm", input, {stacked_rows({batch1, true}), true},
                      {stacked_rows({batch2})}, beta, alpha);
}

TRIVET_OP(linear, "linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", functional,
          autocast(lower)) {
  TRIVET_CHECK(input.dim() > 0 && (weight.dim() == 1 || weight.dim() == 2),
               "input needs a dim and weight one or two, got {} and {}", input.sizes(),
               weight.sizes());
  if (weight.dim() == 1) {
    return squeeze_dim(
        linear(input, unsqueeze(weight, 0), bias.defined() ? unsqueeze(bias, -1) : bias), -1);
  }
  if (input.dim() == 1) return squeeze_dim(linear(unsqueeze(input, 0), weight, bias), 0);
  return multiply(bias.defined() ? "Addmm" : "Mm", {input}, {weight, true}, bias);
}

}  // namespace trivet
