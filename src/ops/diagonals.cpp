// Diagonals and triangles of matrices.

#include "ops/diagonals.inc"

#include <algorithm>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/masks.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/view.h"

namespace trivet {
namespace {

enum class Triangle : bool { kLower, kUpper };

// Ones on the given diagonal and on that side of it. All rows are windows on one vector, so the
// strides are negative and this is for calls only.
Operand triangle_mask(IntList sizes, Triangle triangle, int64_t offset, DType dtype,
                      DeviceId device) {
  const int64_t rows = sizes[0];
  const int64_t length = rows + sizes[1];
  Operand diagonals = Operand::empty({length}, dtype, device);
  const int64_t sign = triangle == Triangle::kUpper ? 1 : -1;
  const int64_t bound = sign * (std::clamp(offset, -rows, sizes[1]) + rows);
  run_map(formula_of([](Value diagonal, Value least) { return diagonal >= least; }), DType::kInt64,
          {MapInput::counter({length}, {sign}), bound}, {diagonals});
  diagonals.offset = rows;
  return diagonals.restrided(sizes, {-1, 1});
}

Tensor keep_triangle(const Tensor& input, Triangle triangle, int64_t offset) {
  TRIVET_CHECK(input.dim() >= 2, "input must have at least two dims, got sizes {}", input.sizes());
  Tensor result = input.new_empty(input.sizes());
  const DType dtype = real_dtype(input.dtype());
  const auto parts = [](const Operand& x) {
    return is_complex(x.dtype) ? x.as_real() : x.unsqueeze(x.rank());
  };
  if (input.numel() > 0) {
    const Operand mask =
        triangle_mask(IntList(input.sizes()).last(2), triangle, offset, dtype, input.device());
    run_map(formula_of([](Value x, Value keep) { return fn::select(keep, x, 0); }), dtype,
            {parts(input.operand()), parts(mask)}, {parts(result.operand())});
  }
  if (Tape tape{triangle == Triangle::kUpper ? "Triu" : "Tril", {input}}) {
    tape.record(result, [=](const Backward& pass) {
      return Gradients{keep_triangle(pass.grad(), triangle, offset)};
    });
  }
  return result;
}

Tensor triangle_indices(IntList sizes, Triangle triangle, int64_t offset,
                        const TensorOptions& options) {
  const Tensor indices =
      t(argwhere(keep_triangle(ones(sizes, {DType::kBool, kCpu}), triangle, offset)));
  const DType dtype = options.dtype.value_or(DType::kInt64);
  return copy_(Tensor::empty(indices.sizes(), dtype, options.resolved_device()), indices);
}

}  // namespace

TRIVET_OP(tril, "tril(Tensor input, int diagonal=0) -> Tensor", function, method, inplace) {
  return keep_triangle(input, Triangle::kLower, diagonal);
}

TRIVET_OP(triu, "triu(Tensor input, int diagonal=0) -> Tensor", function, method, inplace) {
  return keep_triangle(input, Triangle::kUpper, diagonal);
}

TRIVET_OP(tril_indices,
          "tril_indices(int row, int col, int offset=0, *, TensorOptions options) -> Tensor",
          function) {
  return triangle_indices({row, col}, Triangle::kLower, offset, options);
}

TRIVET_OP(triu_indices,
          "triu_indices(int row, int col, int offset=0, *, TensorOptions options) -> Tensor",
          function) {
  return triangle_indices({row, col}, Triangle::kUpper, offset, options);
}

TRIVET_OP(diag_embed, "diag_embed(Tensor input, int offset=0, int dim1=-2, int dim2=-1) -> Tensor",
          function, method) {
  const int64_t length = input.size(-1);
  TRIVET_CHECK(offset > length - INT64_MAX && offset < INT64_MAX - length,
               "the matrix is too large for offset {}", offset);
  Shape plane = wrap_dims({dim1, dim2}, input.dim() + 1);
  std::ranges::sort(plane);
  Shape sizes = IntList(input.sizes()).drop_last(1);
  for (const int64_t dim : plane) sizes.insert(sizes.begin() + dim, length + std::abs(offset));
  Tensor result = new_zeros(input, sizes);
  copy_(diagonal(result, offset, dim1, dim2), input);
  return result;
}

TRIVET_OP(diag, "diag(Tensor input, int diagonal=0) -> Tensor", function, method) {
  if (input.dim() == 1) return diag_embed(input, diagonal);
  TRIVET_CHECK(input.dim() == 2, "input must be a vector or a matrix, got sizes {}", input.sizes());
  return clone(trivet::diagonal(input, diagonal));
}

TRIVET_OP(diagflat, "diagflat(Tensor input, int offset=0) -> Tensor", function, method) {
  return diag_embed(reshape(input, {-1}), offset);
}

TRIVET_OP(block_diag, "block_diag(Tensor[] tensors) -> Tensor", function) {
  if (tensors.empty()) return zeros({1, 0});
  const std::vector<Tensor> blocks = each_atleast_2d(tensors);
  int64_t columns = 0;
  for (const Tensor& block : blocks) {
    TRIVET_CHECK(block.dim() == 2, "blocks must have at most two dims, got sizes {}",
                 block.sizes());
    columns += block.size(1);
  }
  std::vector<Tensor> bands;
  int64_t left = 0;
  for (const Tensor& block : blocks) {
    const auto margin = [&](int64_t width) { return new_zeros(block, {block.size(0), width}); };
    bands.push_back(cat({margin(left), block, margin(columns - left - block.size(1))}, 1));
    left += block.size(1);
  }
  return cat(bands);
}

TRIVET_OP(trace, "trace(Tensor input) -> Tensor", function, method, autocast(float32, none)) {
  check_rank(input, "input", 2);
  return sum(diagonal(input));
}

// With `wrap`, a tall matrix's diagonal starts again one row below each end.
TRIVET_OP(fill_diagonal_,
          "fill_diagonal_(Tensor input, Scalar fill_value, bool wrap=False) -> Tensor", method) {
  const Shape& sizes = input.sizes();
  TRIVET_CHECK(input.dim() == 2 || (input.dim() > 2 && sizes == Shape(sizes.size(), sizes[0])),
               "input must be a matrix, or have more dims that are all equal, got sizes {}", sizes);
  Tensor line = input;
  while (line.dim() > 1) line = diagonal(line);
  fill_(line, fill_value);
  for (int64_t top = sizes[1] + 1; wrap && input.numel() > 0 && top < sizes[0];
       top += sizes[1] + 1) {
    fill_(diagonal(input, -top), fill_value);
  }
  return input;
}

}  // namespace trivet
