#include "ops/concat.inc"

#include <algorithm>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/split.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A tensor of sizes [0] joins tensors of any rank, so that a loop can grow a result from nothing.
bool is_placeholder(IntList sizes) { return sizes.size() == 1 && sizes[0] == 0; }

DType common_dtype(TensorList tensors) {
  DType dtype = tensors.front().dtype();
  for (const Tensor& tensor : tensors) dtype = promote_types(dtype, tensor.dtype());
  return dtype;
}

MemoryFormat common_format(TensorList tensors) {
  const MemoryFormat format = tensors.front().operand().suggested_format();
  const auto agrees = [&](const Tensor& x) { return x.operand().suggested_format() == format; };
  if (format == MemoryFormat::kContiguous || std::ranges::all_of(tensors, agrees)) return format;
  return MemoryFormat::kContiguous;
}

Shape joined_sizes(TensorList tensors, const Tensor& model, int64_t dim) {
  Shape sizes = model.sizes();
  int64_t total = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Shape& own = tensors[i].sizes();
    if (is_placeholder(own)) continue;
    if (own.size() == sizes.size()) sizes[dim] = own[dim];
    TRIVET_CHECK(own == sizes, "sizes must match except in dim {}, got {} and, at position {}, {}",
                 dim, model.sizes(), i, own);
    TRIVET_CHECK(!__builtin_add_overflow(total, own[dim], &total), "the size of dim {} overflows",
                 dim);
  }
  sizes[dim] = total;
  return sizes;
}

void run_concat(std::vector<Operand> inputs, int64_t dim, const Operand& output) {
  if (!is_complex(output.dtype)) return submit(ConcatCall{std::move(inputs), dim, output});
  for (Operand& input : inputs) {
    input = (is_complex(input.dtype) ? input : contiguous_copy(input, output.dtype)).as_real();
  }
  submit(ConcatCall{std::move(inputs), dim, output.as_real()});
}

std::vector<Tensor> each(TensorList tensors, Tensor (*change)(const Tensor&)) {
  std::vector<Tensor> changed;
  changed.reserve(tensors.size());
  for (const Tensor& tensor : tensors) changed.push_back(change(tensor));
  return changed;
}

Tensor as_columns(const Tensor& input) {
  return input.dim() < 2 ? unsqueeze(atleast_1d(input), 1) : input;
}

void check_not_empty(TensorList tensors) {
  TRIVET_CHECK(!tensors.empty(), "expected at least one tensor");
}

}  // namespace

TRIVET_OP(cat, "cat(Tensor[] tensors, int dim=0) -> Tensor", function, alias(concat),
          alias(concatenate)) {
  TRIVET_CHECK_VALUE(!tensors.empty(), "expected at least one tensor");
  std::vector<Operand> inputs;
  inputs.reserve(tensors.size());
  const Tensor* model = nullptr;
  for (const Tensor& tensor : tensors) {
    TRIVET_CHECK(tensor.dim() > 0, "tensors must have at least one dim, got none at position {}",
                 &tensor - tensors.begin());
    if (is_placeholder(tensor.sizes())) continue;
    if (model == nullptr) model = &tensor;
    inputs.push_back(tensor.operand());
  }
  dim = model ? wrap_dim(dim, model->dim()) : 0;
  if (model == nullptr) model = &tensors.front();
  Tensor result = Tensor::empty(joined_sizes(tensors, *model, dim), common_dtype(tensors),
                                model->device(), common_format(tensors));
  run_concat(std::move(inputs), dim, result.operand());

  if (Tape tape{"Cat", tensors}) {
    Shape lengths;
    Shape placeholders;
    for (const Tensor& tensor : tensors) {
      if (is_placeholder(tensor.sizes())) placeholders.push_back(std::ssize(lengths));
      lengths.push_back(is_placeholder(tensor.sizes()) ? 0 : tensor.size(dim));
    }
    tape.record(result, [dim, lengths, placeholders](const Backward& pass) {
      const std::vector<Tensor> pieces = split_with_sizes(pass.grad(), lengths, dim);
      Gradients gradients(pieces.begin(), pieces.end());
      for (const int64_t i : placeholders) gradients[i] = view(gradients[i], {0});
      return gradients;
    });
  }
  return result;
}

TRIVET_OP(stack, "stack(Tensor[] tensors, int dim=0) -> Tensor", function) {
  check_not_empty(tensors);
  const Tensor& model = tensors.front();
  dim = wrap_dim(dim, model.dim() + 1);
  // The tensors are joined along the dim that follows the new one, which keeps them channels-last.
  const bool is_last = dim == model.dim();
  std::vector<Operand> inputs;
  inputs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    TRIVET_CHECK(tensor.sizes() == model.sizes(),
                 "sizes must be equal, got {} and, at position {}, {}", model.sizes(),
                 inputs.size(), tensor.sizes());
    inputs.push_back(is_last ? tensor.operand().unsqueeze(dim) : tensor.operand());
  }
  const int64_t count = std::ssize(tensors);
  Shape sizes = inputs.front().sizes;
  sizes[dim] = checked_product({count, sizes[dim]});
  const MemoryFormat format = is_last ? MemoryFormat::kContiguous : common_format(tensors);
  const Operand joined = Operand::empty(sizes, strides_for_format(sizes, format),
                                        common_dtype(tensors), model.device());
  run_concat(std::move(inputs), dim, joined);

  Tensor result(is_last ? joined : joined.split_dim(dim, count, model.size(dim)));
  if (Tape tape{"Stack", tensors}) {
    tape.record(result, [dim](const Backward& pass) {
      const std::vector<Tensor> pieces = unbind(pass.grad(), dim);
      return Gradients(pieces.begin(), pieces.end());
    });
  }
  return result;
}

TRIVET_OP(atleast_1d, "atleast_1d(Tensor input) -> Tensor", function) {
  return input.dim() < 1 ? unsqueeze(input, 0) : input;
}

TRIVET_OP(each_atleast_1d, "atleast_1d(Tensor[] tensors) -> Tensor[]", function) {
  return each(tensors, atleast_1d);
}

TRIVET_OP(atleast_2d, "atleast_2d(Tensor input) -> Tensor", function) {
  return input.dim() < 2 ? unsqueeze(atleast_1d(input), 0) : input;
}

TRIVET_OP(each_atleast_2d, "atleast_2d(Tensor[] tensors) -> Tensor[]", function) {
  return each(tensors, atleast_2d);
}

TRIVET_OP(atleast_3d, "atleast_3d(Tensor input) -> Tensor", function) {
  return input.dim() < 3 ? unsqueeze(atleast_2d(input), 2) : input;
}

TRIVET_OP(each_atleast_3d, "atleast_3d(Tensor[] tensors) -> Tensor[]", function) {
  return each(tensors, atleast_3d);
}

TRIVET_OP(hstack, "hstack(Tensor[] tensors) -> Tensor", function) {
  check_not_empty(tensors);
  return cat(each_atleast_1d(tensors), tensors.front().dim() <= 1 ? 0 : 1);
}

TRIVET_OP(vstack, "vstack(Tensor[] tensors) -> Tensor", function, alias(row_stack)) {
  check_not_empty(tensors);
  return cat(each_atleast_2d(tensors), 0);
}

TRIVET_OP(dstack, "dstack(Tensor[] tensors) -> Tensor", function) {
  check_not_empty(tensors);
  return cat(each_atleast_3d(tensors), 2);
}

TRIVET_OP(column_stack, "column_stack(Tensor[] tensors) -> Tensor", function) {
  check_not_empty(tensors);
  return cat(each(tensors, as_columns), 1);
}

}  // namespace trivet
