#include "ops/support/subscript.h"

#include <algorithm>

#include "kernel/host.h"
#include "ops/array_indexing.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/view.h"

namespace trivet {
namespace {

int64_t dims_covered(const Subscript& subscript) {
  if (const auto* index = std::get_if<Tensor>(&subscript))
    return is_mask(*index) ? index->dim() : 1;
  return std::holds_alternative<int64_t>(subscript) || std::holds_alternative<Slice>(subscript);
}

// Applies the subscripts that make views, left to right, and keeps the tensors for afterwards.
class Indexer {
 public:
  Indexer(const Tensor& input, List<Subscript> subscripts) : view_(input) {
    int64_t covered = 0;
    for (const Subscript& subscript : subscripts) covered += dims_covered(subscript);
    TRIVET_CHECK_INDEX(covered <= input.dim(), "too many indices for a tensor of sizes {}, got {}",
                       input.sizes(), covered);
    uncovered_ = input.dim() - covered;
    for (const Subscript& subscript : subscripts) {
      std::visit([&](const auto& item) { apply(item); }, subscript);
    }
  }

  const Tensor& view() const { return view_; }
  // Empty if the view is all there is to it.
  TensorList indices() const { return indices_; }

  int64_t result_rank() const {
    int64_t kept = view_.dim();
    int64_t broadcast = 0;
    for (const Tensor& index : indices_) {
      if (!index.defined()) continue;
      kept -= is_mask(index) ? index.dim() : 1;
      broadcast = std::max(broadcast, is_mask(index) ? 1 : index.dim());
    }
    return kept + broadcast;
  }

 private:
  void apply(int64_t position) { view_ = select(view_, dim_, position); }
  void apply(NewAxis) { view_ = unsqueeze(view_, dim_++); }
  void apply(Ellipsis) { dim_ += std::exchange(uncovered_, 0); }
  void apply(bool truth) { apply(full({}, truth, {DType::kBool, kCpu})); }

  void apply(const Slice& range) {
    TRIVET_CHECK_VALUE(range.step > 0,
                       "a slice's step must be positive, got {}; use flip to reverse", range.step);
    if (!range.takes_all()) view_ = slice(view_, dim_, range.start, range.stop, range.step);
    ++dim_;
  }

  void apply(const Tensor& index) {
    if (index.dim() == 0 && is_mask(index)) {
      view_ = unsqueeze(view_, dim_);
      return apply(unsqueeze(index, 0));
    }
    if (is_position(index)) return apply(read_scalar(index.operand()).to_int());
    indices_.resize(indices_.size() + dim_ - indexed_end_);
    indices_.push_back(index);
    dim_ += is_mask(index) ? index.dim() : 1;
    indexed_end_ = dim_;
  }

  Tensor view_;
  SmallVector<Tensor, 4> indices_;
  int64_t dim_ = 0;
  int64_t indexed_end_ = 0;  // the dim after those that `indices_` accounts for
  int64_t uncovered_ = 0;
};

// A value may have leading dims of size 1 that the destination lacks.
Tensor without_leading_ones(Tensor value, int64_t rank) {
  while (value.dim() > rank && value.size(0) == 1) value = squeeze_dim(value, 0);
  return value;
}

}  // namespace

Tensor get_item(const Tensor& input, List<Subscript> subscripts) {
  const OpScope scope("index");
  const Indexer indexer(input, subscripts);
  if (!indexer.indices().empty()) return index_by(indexer.view(), indexer.indices());
  return indexer.view().is(input) ? alias(input) : indexer.view();
}

void set_item(const Tensor& input, List<Subscript> subscripts, const TensorOrScalar& value) {
  const OpScope scope("index assignment");
  const Indexer indexer(input, subscripts);
  TensorOrScalar source = value;
  if (value.is_tensor()) {
    source = without_leading_ones(value.tensor(), indexer.result_rank());
  } else if (is_half(input.dtype())) {
    source = value.scalar().cast(input.dtype());  // `scores[mask] = -1e9` is -inf, not an error
  }
  if (!indexer.indices().empty()) {
    index_put_(indexer.view(), indexer.indices(), source);
  } else if (source.is_tensor()) {
    copy_(indexer.view(), source.tensor());
  } else {
    fill_(indexer.view(), source.scalar());
  }
}

}  // namespace trivet
