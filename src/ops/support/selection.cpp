#include "ops/support/selection.h"

#include <algorithm>

#include "autograd/accumulate.h"
#include "autograd/part_nodes.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/support/checks.h"
#include "ops/view.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

// The tensor as a call wants it: the indexed dims, and then the selection's.
Operand indexed_view(const Operand& tensor, const Selection& selection) {
  Shape sizes;
  Shape strides;
  for (const int64_t dim : selection.rule.dims) {
    // A tensor without dims is indexed as if it had one.
    sizes.push_back(tensor.rank() > 0 ? tensor.sizes[dim] : 1);
    strides.push_back(tensor.rank() > 0 ? tensor.strides[dim] : 0);
    // A call that writes an empty tensor never runs, so it would not notice.
    if (sizes.back() == 0 && std::ranges::all_of(selection.indices, &Tensor::numel)) {
      fail(selection.rule.error, "no index is in bounds for dimension {} with size 0", dim);
    }
  }
  return real_elements(tensor.restrided(join({sizes, selection.sizes}),
                                        join({strides, selection.strides_in(tensor)})));
}

SmallVector<Operand, 1> index_operands(const Selection& selection, const Operand& written) {
  SmallVector<Operand, 1> operands;
  for (const Tensor& index : selection.indices) {
    // A write must not change an index after it has been checked.
    const bool overlaps = index.operand().may_overlap(written);
    Operand operand = selection.expanded(
        overlaps ? Tensor(contiguous_copy(index.operand(), index.dtype())) : index);
    if (is_complex(written.dtype)) {
      operand = operand.restrided(join({operand.sizes, {2}}), join({operand.strides, {0}}));
    }
    operands.push_back(std::move(operand));
  }
  return operands;
}

}  // namespace

Selection Selection::elements(const Tensor& index, int64_t dim, IndexRule rule) {
  Shape follows = all_dims(index.dim());
  if (!follows.empty()) follows[dim] = kNoDim;
  rule.dims = {dim};
  return {index.sizes(), std::move(follows), {index}, 0, std::move(rule)};
}

Selection Selection::slices(IntList sizes, const Tensor& index, int64_t dim, IndexRule rule) {
  const int64_t rank = std::ssize(sizes);
  const int64_t after = rank > 0 ? rank - dim - 1 : 0;
  const Shape dims = all_dims(rank);
  rule.dims = {dim};
  return {join({sizes.first(dim), index.sizes(), sizes.last(after)}),
          join({IntList(dims).first(dim), Shape(index.dim(), kNoDim), IntList(dims).last(after)}),
          {index},
          after,
          std::move(rule)};
}

Shape Selection::strides_in(const Operand& tensor) const {
  Shape strides;
  for (const int64_t dim : follows) strides.push_back(dim == kNoDim ? 0 : tensor.strides[dim]);
  return strides;
}

Operand Selection::expanded(const Tensor& index) const {
  Shape strides =
      broadcast_strides(index.sizes(), index.strides(), std::ssize(sizes) - trailing_dims);
  strides.resize(sizes.size(), 0);
  return index.operand().restrided(sizes, strides);
}

Selection SavedSelection::unpack(const Backward& pass) const {
  Selection selection = selection_;
  for (const Saved index : indices_) selection.indices.push_back(pass[index]);
  return selection;
}

void check_index_dtype(const Tensor& index, const char* name, ErrorKind kind) {
  if (index.dtype() == DType::kInt64 || index.dtype() == DType::kInt32) return;
  fail(kind, "{} must be int64 or int32, got {}", name, index.dtype());
}

void check_element_index(const Tensor& tensor, int64_t dim, const Tensor& index) {
  check_index_dtype(index, "index");
  TRIVET_CHECK(std::max<int64_t>(index.dim(), 1) == std::max<int64_t>(tensor.dim(), 1),
               "index must have the input's rank, got sizes {} for {}", index.sizes(),
               tensor.sizes());
  for (int64_t d = 0; d < index.dim(); ++d) {
    TRIVET_CHECK(d == dim || index.size(d) <= tensor.size(d),
                 "index must be no larger than the input except in dim {}, got sizes {} for {}",
                 dim, index.sizes(), tensor.sizes());
  }
}

Tensor index_vector(const Tensor& tensor, const Tensor& index) {
  if (tensor.dim() == 0) return index.numel() == 1 ? view(index, {}) : index;
  return index.dim() == 0 ? unsqueeze(index, 0) : index;
}

void run_gather(const Operand& source, const Selection& selection, const Operand& output) {
  submit(GatherCall{indexed_view(source, selection), index_operands(selection, output),
                    selection.rule, real_elements(output)});
}

void run_scatter(const Operand& updates, const Selection& selection, std::optional<Reducer> reducer,
                 const Operand& destination) {
  // A bfloat16 total stops growing at 256 times its terms. With more updates than elements the sums
  // may be that long, and a wide copy costs no more than the updates do.
  if (reducer == Reducer::kSum && is_half(destination.dtype) &&
      product(selection.sizes) > destination.numel()) {
    const Operand totals = contiguous_copy(destination, DType::kFloat32);
    run_scatter(contiguous_copy(updates, totals.dtype), selection, reducer, totals);
    return run_copy(totals, destination);
  }
  const bool overlaps = updates.may_overlap(destination);
  const Operand readable = overlaps ? contiguous_copy(updates, updates.dtype) : updates;
  submit(ScatterCall{real_elements(readable.expand(selection.sizes)),
                     index_operands(selection, destination), selection.rule, reducer,
                     indexed_view(destination, selection)});
}

Tensor read_selection(const char* op, const Tensor& source, const Selection& selection,
                      IntList strides) {
  Tensor result =
      strides.empty()
          ? source.new_empty(selection.sizes)
          : Tensor(Operand::empty(selection.sizes, strides, source.dtype(), source.device()));
  run_gather(source.operand(), selection, result.operand());
  if (PartTape tape{op, source}) {
    tape.record_gather(result, [saved = SavedSelection(tape, selection)](const Tensor& total,
                                                                         const Backward& pass) {
      write_selection("ScatterAdd", total, saved.unpack(pass), pass.grad(), Write::kAdd);
    });
  }
  return result;
}

Tensor write_selection(const char* op, const Tensor& destination, const Selection& selection,
                       const TensorOrScalar& updates, Write write) {
  check_no_repeats(destination);
  checked_product(selection.sizes);
  const Tensor values = updates.is_tensor()
                            ? updates.tensor()
                            : full({}, updates.scalar(), TensorOptions::like(destination));
  InPlaceTape tape(op, {destination, values});
  run_scatter(values.operand(), selection,
              write == Write::kAdd ? std::optional(Reducer::kSum) : std::nullopt,
              destination.operand());
  if (tape) {
    tape.record(destination, [saved = SavedSelection(tape, selection),
                              write](const Backward& pass) {
      const Selection written = saved.unpack(pass);
      const Tensor& grad = pass.grad();
      const Tensor of_values = pass.needs(1) ? read_selection("Gather", grad, written) : Tensor();
      if (!pass.needs(0) || write == Write::kAdd) return Gradients{grad, of_values};
      const Tensor whole = can_overwrite(grad) ? grad : clone(grad);
      return Gradients{write_selection("Scatter", whole, written, 0, write), of_values};
    });
  }
  return destination;
}

Tensor spread(const Tensor& values, const Selection& selection, IntList sizes) {
  return write_selection("ScatterAdd", new_zeros(values, sizes), selection, values, Write::kAdd);
}

}  // namespace trivet
