// Reading through an index tensor.

#include "ops/indexing.inc"

#include "autograd/part_nodes.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/counting.h"
#include "ops/factory.h"
#include "ops/reduce.h"
#include "ops/scatter.h"
#include "ops/statistics.h"
#include "ops/support/along_dim.h"
#include "ops/support/checks.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

void check_int64(const Tensor& index, const char* name) {
  TRIVET_CHECK(index.dtype() == DType::kInt64, "{} must be int64, got {}", name, index.dtype());
}

// Scales down, in place, the rows that are about to be read.
void limit_row_norms(const Tensor& weight, const Tensor& ids, double limit, double norm_type) {
  constexpr double kEpsilon = 1e-7;
  const NoGrad no_grad;
  const Selection selection = Selection::slices(weight.sizes(), ids, 0);
  const Tensor rows = read_selection("Embedding", weight, selection);
  const Tensor norms = vector_norm(rows, norm_type, IntList{-1}, /*keepdim=*/true);
  const Tensor limited = where(norms > limit, rows * (limit / (norms + kEpsilon)), rows);
  write_selection("Embedding", weight, selection, limited, Write::kAssign);
}

// How often each of `ids` occurs among them.
Tensor frequencies(const Tensor& ids, int64_t rows) {
  const Selection selection = Selection::slices({rows}, ids, 0);
  const Tensor one = new_ones(ids, {});
  return read_selection("Gather", spread(one, selection, {rows}), selection);
}

}  // namespace

TRIVET_OP(gather,
          "gather(Tensor input, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
          function, method) {
  TRIVET_CHECK_IMPLEMENTED(!sparse_grad, "gradients are dense: leave sparse_grad False");
  dim = wrap_dim(dim, input.dim());
  if (index.numel() == 0) return view(slice(reshape(input, {-1}), 0, 0, 0), index.sizes());
  check_element_index(input, dim, index);
  return read_selection("Gather", input,
                        Selection::elements(index, dim, {.error = ErrorKind::kRuntime}));
}

TRIVET_OP(index_select, "index_select(Tensor input, int dim, Tensor index) -> Tensor", function,
          method) {
  dim = wrap_dim(dim, input.dim());
  TRIVET_CHECK_INDEX(index.dim() <= 1, "index must be a vector, got sizes {}", index.sizes());
  check_index_dtype(index, "index");
  TRIVET_CHECK(input.dim() > 0 || index.numel() == 1,
               "a tensor without dims takes one index, got {}", index.numel());
  // PyTorch raises IndexError only when it selects rows.
  const bool raises_index_error = dim == 0 && input.numel() > 0;
  const ErrorKind error = raises_index_error ? ErrorKind::kIndex : ErrorKind::kRuntime;
  return read_selection(
      "IndexSelect", input,
      Selection::slices(input.sizes(), index_vector(input, index), dim, {.error = error}));
}

TRIVET_OP(take, "take(Tensor input, Tensor index) -> Tensor", function, method) {
  check_int64(index, "index");
  const Tensor flat = reshape(input, {-1});
  return read_selection("Take", flat,
                        Selection::slices(flat.sizes(), index, 0, {.wraps_negative = true}));
}

TRIVET_OP(take_along_dim, "take_along_dim(Tensor input, Tensor indices, int? dim=None) -> Tensor",
          function, method) {
  check_int64(indices, "indices");
  if (!dim) return take_along_dim(reshape(input, {-1}), reshape(indices, {-1}), 0);
  TRIVET_CHECK(input.dim() == indices.dim(), "input and indices must have one rank, got {} and {}",
               input.sizes(), indices.sizes());
  const int64_t along = wrap_dim(*dim, input.dim());
  const Shape sizes =
      broadcast_shapes(resized(input.sizes(), along, 1), resized(indices.sizes(), along, 1));
  const auto broadcast = [&](const Tensor& x) {
    return expand(x, resized(sizes, along, length_along(x, along)));
  };
  return read_selection(
      "Gather", broadcast(input),
      Selection::elements(broadcast(indices), along,
                          {.wraps_negative = true, .error = ErrorKind::kRuntime}));
}

// `sparse` asks for a form of the gradient and not for other values, so the gradient stays dense.
TRIVET_OP(embedding,
          "embedding(Tensor input, Tensor weight, int? padding_idx=None, float? max_norm=None, "
          "float norm_type=2.0, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor",
          functional) {
  static_cast<void>(sparse);
  check_index_dtype(input, "input");
  check_rank(weight, "weight", 2);
  const int64_t rows = weight.size(0);
  TRIVET_CHECK_KIND(kAssertion, !padding_idx || (*padding_idx >= -rows && *padding_idx < rows),
                    "padding_idx must be one of the {} rows, got {}", rows, *padding_idx);
  if (max_norm) limit_row_norms(weight, input, *max_norm, norm_type);

  const Selection selection = Selection::slices(weight.sizes(), input, 0);
  Tensor result = weight.new_empty(selection.sizes);
  run_gather(weight.operand(), selection, result.operand());
  if (PartTape tape{"Embedding", weight}) {
    tape.record_gather(result, [saved = tape.save(input), padding_idx, scale_grad_by_freq](
                                   const Tensor& total, const Backward& pass) {
      const Tensor ids = pass[saved];
      Tensor grad = pass.grad();
      if (scale_grad_by_freq) grad = grad / unsqueeze(frequencies(ids, total.size(0)), -1);
      const Tensor untouched = padding_idx ? clone(select(total, 0, *padding_idx)) : Tensor();
      write_selection("ScatterAdd", total, Selection::slices(total.sizes(), ids, 0), grad,
                      Write::kAdd);
      if (padding_idx) copy_(select(total, 0, *padding_idx), untouched);
    });
  }
  return result;
}

TRIVET_OP(one_hot, "one_hot(Tensor tensor, int num_classes=-1) -> Tensor", functional) {
  check_int64(tensor, "tensor");
  if (num_classes == -1) {
    TRIVET_CHECK(tensor.numel() > 0, "num_classes cannot be inferred from an empty tensor");
    num_classes = bin_count(tensor);
  }
  const Selection ones =
      Selection::elements(unsqueeze(tensor, -1), tensor.dim(), {.error = ErrorKind::kRuntime});
  return write_selection("Scatter", new_zeros(tensor, join({tensor.sizes(), {num_classes}})), ones,
                         1, Write::kAssign);
}

TRIVET_OP(unravel_index, "unravel_index(Tensor indices, int[1] shape) -> Tensor[]", function) {
  TRIVET_CHECK_TYPE(is_integer(indices.dtype()), "indices must be integers, got {}",
                    indices.dtype());
  for (const int64_t size : shape)
    TRIVET_CHECK_VALUE(size >= 0, "sizes must not be negative, got {}", shape);
  TRIVET_CHECK(checked_product(shape) > 0 || indices.numel() == 0, "shape {} has no elements",
               shape);
  const Shape strides = contiguous_strides(shape);
  std::vector<Tensor> coordinates;
  coordinates.reserve(shape.size());
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    coordinates.push_back(remainder(floor_divide(to_long(indices), strides[dim]), shape[dim]));
  }
  return coordinates;
}

}  // namespace trivet
