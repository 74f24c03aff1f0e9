#include "ops/embedding_bag.inc"

#include "kernel/host.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/padding.h"
#include "ops/reduce.h"
#include "ops/scan.h"
#include "ops/scatter.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

// Where each bag starts among the flattened indices, followed by where the last one ends.
Tensor bag_bounds(const Tensor& input, const Tensor& offsets, bool include_last_offset) {
  const TensorOptions options{DType::kInt64, input.device()};
  if (input.dim() == 2) {
    TRIVET_CHECK_VALUE(!offsets.defined(),
                       "the rows of a 2-d input are its bags: leave offsets None");
    return arange(input.size(0) + 1, options) * input.size(1);
  }
  TRIVET_CHECK_VALUE(input.dim() == 1, "input must have 1 or 2 dims, got sizes {}", input.sizes());
  TRIVET_CHECK_VALUE(offsets.defined() && offsets.dim() == 1, "a 1-d input needs 1-d offsets");
  TRIVET_CHECK(is_integer(offsets.dtype()), "offsets must be integers, got {}", offsets.dtype());
  TRIVET_CHECK(!include_last_offset || offsets.numel() > 0, "include_last_offset needs an offset");
  const int64_t bags = offsets.numel() - (include_last_offset ? 1 : 0);
  Tensor bounds = full({bags + 1}, input.numel(), options);
  copy_(narrow(bounds, 0, 0, offsets.numel()), offsets);
  const Tensor padded = constant_pad_nd(bounds, {0, 1}, input.numel());
  const bool ascends =
      read_scalar(all(narrow(padded, 0, 0, bags + 1) <= narrow(padded, 0, 1, bags + 1)).operand())
          .to_bool();
  TRIVET_CHECK(ascends && (bags == 0 || read_scalar(bounds.operand()).equals(0)),
               "offsets must start at 0 and ascend to at most {}", input.numel());
  return bounds;
}

}  // namespace

TRIVET_OP(embedding_bag,
          "embedding_bag(Tensor input, Tensor weight, Tensor? offsets=None, float? max_norm=None, "
          "float norm_type=2, bool scale_grad_by_freq=False, str mode='mean', bool sparse=False, "
          "Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None) "
          "-> Tensor",
          functional) {
  if (weight.dtype() == DType::kInt64 && is_floating(input.dtype())) {
    warn("embedding_bag(weight, input) is deprecated: pass the indices first");
    return embedding_bag(weight, input, offsets, max_norm, norm_type, scale_grad_by_freq, mode,
                         sparse, per_sample_weights, include_last_offset, padding_idx);
  }
  TRIVET_CHECK_VALUE(mode == "sum" || mode == "mean" || mode == "max",
                     "mode must be 'sum', 'mean' or 'max', got '{}'", mode);
  TRIVET_CHECK_IMPLEMENTED(mode == "sum" || !per_sample_weights.defined(),
                           "per_sample_weights need mode 'sum', got '{}'", mode);
  check_sizes(per_sample_weights, "per_sample_weights", input.sizes());
  const Tensor bounds = bag_bounds(input, offsets, include_last_offset);
  const int64_t bags = bounds.numel() - 1;
  const Tensor indices = flatten(input);
  Tensor rows =
      embedding(indices, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse);
  if (per_sample_weights.defined()) rows = rows * unsqueeze(flatten(per_sample_weights), 1);
  if (input.dim() == 2 && input.size(1) > 0 && !padding_idx && mode != "max") {
    rows = unflatten(rows, 0, input.sizes());
    return mode == "sum" ? sum(rows, IntList{1}) : mean(rows, IntList{1});
  }

  // Padding, and whatever follows the last bag, goes to one more bag, which is dropped.
  const Tensor ends = index_add(new_zeros(bounds, {indices.numel() + 1}), 0,
                                narrow(bounds, 0, 1, bags), new_ones(bounds, {bags}));
  Tensor bag = cumsum(narrow(ends, 0, 0, indices.numel()), 0);
  if (padding_idx) {
    bag = masked_fill(
        bag, indices == (*padding_idx < 0 ? *padding_idx + weight.size(0) : *padding_idx), bags);
  }
  const Tensor empty_bags = zeros({bags + 1, weight.size(1)}, TensorOptions::like(rows));
  const Tensor reduced =
      mode == "sum" ? index_add(empty_bags, 0, bag, rows)
                    : index_reduce(empty_bags, 0, bag, rows, mode == "max" ? "amax" : "mean",
                                   /*include_self=*/false);
  return narrow(reduced, 0, 0, bags);
}

}  // namespace trivet
