// The ops of object detectors, with torchvision's conventions. A box is (x1, y1, x2, y2).

#include "ops/detection.inc"

#include <algorithm>
#include <vector>

#include "kernel/host.h"
#include "ops/concat.h"
#include "ops/convolution.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/grid_sample.h"
#include "ops/indexing.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/support/axis_filter.h"
#include "ops/support/checks.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

template <class Lambda, class... Arguments>
Tensor evaluate(Lambda lambda, const Arguments&... arguments) {
  return pointwise("Detection", kFloatingOnly, lambda, arguments...).evaluate();
}

// 0, 1, ..., count - 1 along the first of `rank` dims.
Tensor counting(int64_t count, int64_t rank, const Tensor& like) {
  return view(arange(count, TensorOptions::like(like)), join({{count}, Shape(rank - 1, 1)}));
}

// The positions of the boxes that no earlier survivor overlaps by more than `threshold`.
// Each verdict depends on those before it, so this runs on the host.
template <class Real>
std::vector<int64_t> survivors(const Tensor& ranked_boxes, double threshold) {
  struct Box {
    Real left, top, right, bottom;
    Real area() const { return (right - left) * (bottom - top); }
  };
  std::vector<Box> boxes(ranked_boxes.size(0));
  read_elements(ranked_boxes.operand(), boxes.data());
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    const Box& a = boxes[i];
    const auto suppresses = [&](int64_t earlier) {
      const Box& b = boxes[earlier];
      const Real shared = std::max<Real>(0, std::min(a.right, b.right) - std::max(a.left, b.left)) *
                          std::max<Real>(0, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
      return shared / (b.area() + a.area() - shared) > threshold;
    };
    if (std::ranges::none_of(kept, suppresses)) kept.push_back(i);
  }
  return kept;
}

// Along one dim, the pixels that each bin of each region averages, as [taps, regions, bins].
struct BinTaps {
  Tensor pixels;
  Tensor weights;
};

// `start` and `length` are [regions, 1], in pixels. Each sample is two taps. Where regions differ
// in their number of samples, the spare ones repeat the last with no weight.
BinTaps bin_taps(const Tensor& start, const Tensor& length, int64_t bins, int64_t size,
                 int64_t sampling_ratio) {
  const Tensor step = length / bins;
  const Tensor samples =
      evaluate([](Value step, Value ratio) { return fn::select(ratio > 0, ratio, fn::ceil(step)); },
               step, sampling_ratio);
  const int64_t most = sampling_ratio > 0 ? sampling_ratio : read_count(amax(samples));
  const Tensor tap = counting(2 * std::max<int64_t>(most, 1), 3, start);
  const Tensor position = evaluate(
      [](Value start, Value step, Value bin, Value tap, Value samples) {
        const Value count = fn::max(samples, 1);
        const Value sample = fn::min(fn::floor(tap / 2), count - 1);
        return start + bin * step + (sample + 0.5) * step / count;
      },
      start, step, counting(bins, 1, start), tap, samples);
  const auto pixel = [](Value x, Value tap, Value size) {
    return fn::min(fn::floor(fn::select(x > 0, x, 0)) + fn::remainder(tap, 2), size - 1);
  };
  const auto weight = [](Value x, Value tap, Value size, Value samples) {
    const Value inside = fn::clamp(x, 0, size - 1);
    const Value fraction = inside - fn::floor(inside);
    const Value share = fn::select(fn::remainder(tap, 2) == 0, 1 - fraction, fraction) / samples;
    return fn::select(x >= -1 && x <= size && tap < 2 * samples, share, 0);
  };
  return {to_dtype(evaluate(pixel, position, tap, size), DType::kInt64),
          evaluate(weight, position, tap, size, samples)};
}

// Where a window's taps lie along one dim, as [taps, outputs], before their offsets.
Tensor window_positions(int64_t taps, int64_t outputs, int64_t stride, int64_t padding,
                        int64_t dilation, const Tensor& like) {
  return counting(taps, 2, like) * dilation + (counting(outputs, 1, like) * stride - padding);
}

}  // namespace

TRIVET_OP(nms, "nms(Tensor boxes, Tensor scores, float iou_threshold) -> Tensor", internal,
          autocast(float32)) {
  check_rank(scores, "scores", 1);
  check_sizes(boxes, "boxes", {scores.size(0), 4});
  check_floating(boxes, "boxes");
  check_same_dtype(boxes, "boxes", scores, "scores");
  const Tensor order = sort(detach(scores), 0, /*descending=*/true, /*stable=*/true)[1];
  const DType dtype = compute_dtype(boxes.dtype());
  const Tensor ranked = to_dtype(index_select(detach(boxes), 0, order), dtype);
  const std::vector<int64_t> kept = dtype == DType::kFloat64
                                        ? survivors<double>(ranked, iou_threshold)
                                        : survivors<float>(ranked, iou_threshold);
  const Tensor positions = order.new_empty({std::ssize(kept)});
  write_elements(kept.data(), positions.operand());
  return index_select(order, 0, positions);
}

// A row of `rois` is an image's index and a box. The result is linear in the input's pixels.
TRIVET_OP(roi_align,
          "roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
          "int pooled_width, int sampling_ratio, bool aligned) -> Tensor",
          internal, autocast(widest)) {
  check_rank(input, "input", 4);
  check_rank(rois, "rois", 2);
  check_sizes(rois, "rois", {rois.size(0), 5});
  check_floating(input, "input");
  check_same_dtype(input, "input", rois, "rois");
  TRIVET_CHECK(pooled_height > 0 && pooled_width > 0, "the output size must be positive, got {}",
               Shape{pooled_height, pooled_width});
  TRIVET_CHECK(sampling_ratio <= INT32_MAX, "sampling_ratio is too large, got {}", sampling_ratio);
  const int64_t regions = rois.size(0), channels = input.size(1);
  const int64_t height = input.size(2), width = input.size(3);
  if (regions == 0 || input.numel() == 0) {
    // The sum of no elements is zero, and keeps the result on the tape.
    const Tensor zero = sum(narrow(input, 0, 0, 0));
    return contiguous(expand(zero, {regions, channels, pooled_height, pooled_width}));
  }
  const DType dtype = compute_dtype(input.dtype());
  const Tensor table = to_dtype(detach(rois), dtype);
  const Tensor image = narrow(table, 1, 0, 1);
  TRIVET_CHECK_INDEX(all_true((image >= 0) & (image < input.size(0))),
                     "each of rois must start with the index of one of {} images", input.size(0));
  TRIVET_CHECK_VALUE(all_true((table > -INT32_MAX) & (table < INT32_MAX)),
                     "the boxes must be finite, and below 2^31");
  const Tensor box = narrow(table, 1, 1, 4) * spatial_scale - (aligned ? 0.5 : 0);
  const auto along = [&](int64_t column, int64_t bins, int64_t size) {
    const Tensor start = narrow(box, 1, column, 1);
    Tensor length = narrow(box, 1, column + 2, 1) - start;
    if (!aligned) length = evaluate([](Value x) { return fn::max(x, 1); }, length);
    return bin_taps(start, length, bins, size, sampling_ratio);
  };
  const BinTaps rows = along(1, pooled_height, height), columns = along(0, pooled_width, width);

  // Every pair of a row's tap and a column's, as [taps, regions * bins].
  const auto of_row = [](const Tensor& x) { return unsqueeze(unsqueeze(x, 1), 4); };
  const auto of_column = [](const Tensor& x) { return unsqueeze(x, 2); };
  const auto flat = [](const Tensor& x) { return flatten(flatten(x, 2), 0, 1).operand(); };
  const Tensor row = to_dtype(image, DType::kInt64) * height + rows.pixels;
  const AxisFilter filter{0, input.size(0) * height * width,
                          flat(of_row(row * width) + of_column(columns.pixels)),
                          flat(of_row(rows.weights) * of_column(columns.weights))};
  const Tensor pixels = contiguous(flatten(permute(to_dtype(input, dtype), {0, 2, 3, 1}), 0, 2));
  const Tensor bins = unflatten(apply_filters({filter}, pixels, MemoryFormat::kContiguous), 0,
                                {regions, pooled_height, pooled_width});
  return to_dtype(contiguous(permute(bins, {0, 3, 1, 2})), input.dtype());
}

// A convolution whose every tap is moved by `offset`, (y, x) for each, and scaled by `mask`.
TRIVET_OP(deform_conv2d,
          "deform_conv2d(Tensor input, Tensor offset, Tensor weight, Tensor? bias, int[2] stride, "
          "int[2] padding, int[2] dilation, Tensor? mask) -> Tensor",
          internal, autocast(float32)) {
  check_rank(input, "input", 4);
  check_rank(offset, "offset", 4);
  check_rank(weight, "weight", 4);
  check_same_dtype(input, "input", offset, "offset");
  const int64_t batch = input.size(0), channels = input.size(1);
  const int64_t taps = weight.size(2) * weight.size(3);
  TRIVET_CHECK(weight.numel() > 0 && channels % weight.size(1) == 0,
               "a weight of sizes {} does not fit {} channels", weight.sizes(), channels);
  const int64_t groups = channels / weight.size(1), offset_groups = offset.size(1) / (2 * taps);
  TRIVET_CHECK(offset_groups > 0 && channels % offset_groups == 0,
               "offset must have {} channels for each group of the input's {}, got {}", 2 * taps,
               channels, offset.size(1));
  // An ordinary convolution checks the window, and knows the result's sizes.
  const auto blank = [](const Tensor& x) { return Tensor::empty(x.sizes(), x.dtype(), kMeta); };
  const Shape sizes =
      conv2d(blank(input), blank(weight), Tensor(), stride, padding, dilation, groups).sizes();
  const int64_t height = sizes[2], width = sizes[3];
  check_sizes(offset, "offset", {batch, offset_groups * taps * 2, height, width});
  check_sizes(mask, "mask", {batch, offset_groups * taps, height, width});

  const DType dtype = compute_dtype(input.dtype());
  const int64_t images = batch * offset_groups;
  const Tensor moves =
      reshape(to_dtype(offset, dtype), {images, weight.size(2), weight.size(3), 2, height, width});
  const auto coordinate = [&](int64_t dim) {
    const Tensor positions = window_positions(weight.size(2 + dim), sizes[2 + dim], stride[dim],
                                              padding[dim], dilation[dim], moves);
    const Tensor spread = unsqueeze(unsqueeze(positions, 2 - dim), 1 - dim);
    return (2 * (select(moves, 3, dim) + spread) + 1) / input.size(2 + dim) - 1;
  };
  const Tensor grid = stack({coordinate(1), coordinate(0)}, -1);
  Tensor samples = grid_sample(reshape(to_dtype(input, dtype), {images, channels / offset_groups,
                                                                input.size(2), input.size(3)}),
                               reshape(grid, {images, taps, height * width, 2}));
  if (mask.defined()) samples = samples * reshape(mask, {images, 1, taps, height * width});
  const Tensor columns = reshape(samples, {batch, channels * taps, height, width});
  return conv2d(to_dtype(columns, input.dtype()), reshape(weight, {weight.size(0), -1, 1, 1}), bias,
                {1, 1}, {0, 0}, {1, 1}, groups);
}

}  // namespace trivet
