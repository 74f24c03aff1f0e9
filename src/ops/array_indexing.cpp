// Indexing by several tensors at once, as NumPy does. An undefined tensor skips a dim, and a mask
// stands for the coordinates of its true elements.

#include "ops/array_indexing.inc"

#include <algorithm>

#include "kernel/submit.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/masks.h"
#include "ops/support/checks.h"
#include "ops/support/selection.h"
#include "ops/support/subscript.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A tensor, or a view of it, and what the indices select there.
struct Target {
  Tensor tensor;
  Selection selection;

  void add_index(Tensor index, int64_t dim) {
    // Indices that were made on the host serve any device.
    if (index.device().is_cpu() && !tensor.device().is_cpu()) {
      const Tensor moved = tensor.new_empty(index.sizes(), index.dtype());
      run_copy(index.operand(), moved.operand());
      index = moved;
    }
    selection.indices.push_back(std::move(index));
    selection.rule.dims.push_back(dim);
  }

  // Returns how many dims of the target it covers.
  int64_t add_mask(const Tensor& mask, int64_t dim) {
    const IntList sizes = tensor.sizes();
    // Where the dims can be viewed as one, flat positions save working out coordinates.
    const Shape merged =
        join({sizes.first(dim), {mask.numel()}, sizes.drop_first(dim + mask.dim())});
    if (tensor.operand().view(merged)) {
      if (mask.dim() != 1) tensor = view(tensor, merged);
      add_index(flat_nonzero(mask), dim);
      return 1;
    }
    for (const Tensor& column : nonzero_columns(mask)) add_index(column, dim++);
    return mask.dim();
  }
};

void check_indices(const Tensor& input, TensorList indices) {
  int64_t dim = 0;
  for (const Tensor& index : indices) {
    const bool masks = index.defined() && is_mask(index);
    const int64_t covered = masks ? index.dim() : 1;
    TRIVET_CHECK_INDEX(dim + covered <= input.dim(), "too many indices for a tensor of sizes {}",
                       input.sizes());
    if (masks) {
      TRIVET_CHECK_INDEX(index.sizes() == IntList(input.sizes()).drop_first(dim).first(covered),
                         "a mask must match the dims that it covers, got sizes {} at dim {} of {}",
                         index.sizes(), dim, input.sizes());
    } else if (index.defined()) {
      check_index_dtype(index, "an index that is not a mask", ErrorKind::kIndex);
    }
    dim += covered;
  }
  TRIVET_CHECK_INDEX(std::ranges::any_of(indices, &Tensor::defined), "expected an index tensor");
}

Shape broadcast_indices(TensorList indices) {
  Shape sizes;
  for (const Tensor& index : indices) {
    const size_t rank = std::min(sizes.size(), index.sizes().size());
    const IntList a = IntList(sizes).last(rank);
    const IntList b = IntList(index.sizes()).last(rank);
    for (size_t i = 0; i < rank; ++i) {
      TRIVET_CHECK_INDEX(a[i] == b[i] || a[i] == 1 || b[i] == 1,
                         "index tensors must broadcast together, got sizes {} and {}", sizes,
                         index.sizes());
    }
    sizes = broadcast_shapes(sizes, index.sizes());
  }
  return sizes;
}

// The indices' dims take the place of the indexed dims if those are adjacent, and else come first.
void arrange(Selection& selection, IntList sizes) {
  const Shape& indexed = selection.rule.dims;
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    if (std::ranges::find(indexed, dim) == indexed.end()) selection.follows.push_back(dim);
  }
  const Shape kept = selection.follows;
  const Shape kept_sizes = permuted(sizes, kept);
  const bool adjacent = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  const int64_t before = adjacent ? indexed.front() : 0;
  const auto insert = [&](IntList items, IntList middle) {
    return join({items.first(before), middle, items.drop_first(before)});
  };
  const Shape common = broadcast_indices(selection.indices);
  selection.sizes = insert(kept_sizes, common);
  selection.follows = insert(kept, Shape(common.size(), Selection::kNoDim));
  selection.trailing_dims = std::ssize(kept) - before;
}

Target resolve(const Tensor& input, TensorList indices) {
  Target target{input, {.rule = {.wraps_negative = true}}};
  int64_t dim = 0;
  for (const Tensor& index : indices) {
    if (index.defined() && is_mask(index)) {
      dim += target.add_mask(index, dim);
    } else {
      if (index.defined()) target.add_index(index, dim);
      ++dim;
    }
  }
  arrange(target.selection, target.tensor.sizes());
  return target;
}

// As for an elementwise op on the source and the indices, reshaped to the result's rank.
Shape result_strides(const Tensor& source, const Selection& selection) {
  SmallVector<Shape, 2> strides{selection.strides_in(source.operand())};
  for (const Tensor& index : selection.indices) {
    Shape& own = strides.emplace_back(selection.expanded(index).strides);
    for (size_t dim = 0; dim < own.size() && selection.follows[dim] != Selection::kNoDim; ++dim) {
      if (selection.sizes[dim] == 1) own[dim] = index.numel();
    }
  }
  return strides_like(selection.sizes, strides);
}

// If the only index is a mask, that mask as it broadcasts to the input.
Tensor sole_mask(const Tensor& input, TensorList indices) {
  const auto* index = std::ranges::find_if(indices, &Tensor::defined);
  if (std::ranges::count_if(indices, &Tensor::defined) > 1 || !is_mask(*index) ||
      index->device() != input.device()) {
    return {};
  }
  Tensor mask = to_dtype(*index, DType::kBool);
  while (mask.dim() < input.dim() - (index - indices.begin())) mask = unsqueeze(mask, -1);
  return mask;
}

}  // namespace

TRIVET_OP(index_by, "index(Tensor input, Tensor?[] indices) -> Tensor") {
  check_indices(input, indices);
  const auto [source, selection] = resolve(input, indices);
  checked_product(selection.sizes);
  return read_selection("Index", source, selection, result_strides(source, selection));
}

TRIVET_OP(index_put_,
          "index_put_(Tensor input, Tensor?[] indices, Tensor|Scalar values, "
          "bool accumulate=False) -> Tensor",
          function, method) {
  check_indices(input, indices);
  const Tensor& tensor = values.tensor();
  if (!accumulate && (!values.is_tensor() || tensor.numel() == 1)) {
    // Filling needs no count of the true elements, and so no wait for the device.
    if (const Tensor mask = sole_mask(input, indices); mask.defined()) {
      return masked_fill_(input, mask,
                          values.is_tensor() ? type_as(view(tensor, {}), input) : values);
    }
  }
  const auto [destination, selection] = resolve(input, indices);
  if (values.is_tensor()) {
    check_same_dtype(input, "input", tensor, "values");
    TRIVET_CHECK(broadcasts_to(tensor.sizes(), selection.sizes),
                 "values must broadcast to the selection, got sizes {} for {}", tensor.sizes(),
                 selection.sizes);
  }
  write_selection("IndexPut", destination, selection,
                  values.is_tensor() ? type_as(tensor, input) : values,
                  accumulate ? Write::kAdd : Write::kAssign);
  return input;
}

TRIVET_OP(index_put,
          "index_put(Tensor input, Tensor?[] indices, Tensor|Scalar values, "
          "bool accumulate=False) -> Tensor",
          function, method, autocast(none, widest)) {
  return index_put_(clone(input), indices, values, accumulate);
}

}  // namespace trivet
