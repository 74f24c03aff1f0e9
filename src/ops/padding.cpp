#include "ops/padding.inc"

#include <algorithm>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/support/axis_filter.h"

namespace trivet {
namespace {

// Far above any size that fits in memory, and low enough that sums of amounts cannot overflow.
constexpr int64_t kLargestAmount = int64_t{1} << 60;

// What is added at each end of a dim of `size`. A negative amount crops.
struct Margins {
  int64_t dim;
  int64_t size;
  int64_t before;
  int64_t after;

  int64_t cropped_size() const {
    return size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  }
  int64_t padded_size() const { return before + size + after; }
};

// `amounts` has a pair for each padded dim, starting from the last.
SmallVector<Margins, 3> margins_of(IntList sizes, IntList amounts) {
  SmallVector<Margins, 3> margins;
  for (size_t i = 0; i < amounts.size() / 2; ++i) {
    const auto dim = static_cast<int64_t>(sizes.size() - 1 - i);
    margins.push_back({dim, sizes[dim], amounts[2 * i], amounts[2 * i + 1]});
  }
  return margins;
}

Operand cropped(Operand elements, List<Margins> margins) {
  for (const Margins& margin : margins) {
    TRIVET_CHECK(margin.cropped_size() >= 0, "cannot crop dim {} of size {} by ({}, {})",
                 margin.dim, margin.size, margin.before, margin.after);
    elements =
        elements.narrow(margin.dim, std::max<int64_t>(-margin.before, 0), margin.cropped_size());
  }
  return elements;
}

Tensor pad_with_constant(const Tensor& input, IntList amounts, const Scalar& value) {
  constexpr int64_t kShortRow = 96;
  const auto margins = margins_of(input.sizes(), amounts);
  const Operand kept = cropped(input.operand(), margins);
  Shape sizes = input.sizes();
  for (const Margins& margin : margins) sizes[margin.dim] = margin.padded_size();
  Tensor output = sizes == kept.sizes ? Tensor(kept).similar()
                                      : Tensor::empty(sizes, input.dtype(), input.device(),
                                                      input.operand().suggested_format());

  Operand inside = output.operand();
  // The margins of short rows touch most cache lines, so one fill of everything is quicker.
  const bool fills_all = std::ranges::any_of(margins, [&](const Margins& margin) {
    return inside.strides[margin.dim] == 1 && margin.padded_size() <= kShortRow &&
           margin.padded_size() > margin.cropped_size();
  });
  if (fills_all) run_fill(value, inside);
  for (const Margins& margin : margins) {
    const int64_t start = std::max<int64_t>(margin.before, 0);
    const int64_t end = start + margin.cropped_size();
    if (!fills_all) {
      run_fill(value, inside.narrow(margin.dim, 0, start));
      run_fill(value, inside.narrow(margin.dim, end, margin.padded_size() - end));
    }
    inside = inside.narrow(margin.dim, start, end - start);
  }
  run_copy(kept, inside);

  if (Tape tape{"ConstantPadNd", {input}}) {
    Shape undoing = amounts;
    for (int64_t& amount : undoing) amount = -amount;
    tape.record(output, [undoing](const Backward& pass) {
      return Gradients{pad_with_constant(pass.grad(), undoing, 0)};
    });
  }
  return output;
}

// For each position of the padded dim, the element of the input that it repeats.
Operand repeated_elements(const Margins& margin, std::string_view mode, DeviceId device) {
  static const Formula kReflect([](Value position, Value last) {
    return integer(last) - fn::abs(integer(last) - fn::abs(integer(position)));
  });
  static const Formula kClamp([](Value position, Value low, Value high) {
    return fn::min(fn::max(integer(position), integer(low)), integer(high));
  });
  static const Formula kWrap([](Value position, Value first, Value count) {
    return integer(first) + fn::remainder(integer(position) - integer(first), integer(count));
  });
  const int64_t widest = std::max(margin.before, margin.after);
  TRIVET_CHECK(margin.size > 0 && margin.padded_size() >= (mode == "circular" ? 0 : 1),
               "padding dim {} of size {} by ({}, {}) leaves no elements", margin.dim, margin.size,
               margin.before, margin.after);
  Operand sources = Operand::empty({1, margin.padded_size()}, DType::kInt64, device);
  const MapInput position = MapInput::counter({margin.padded_size()}, {1}, -margin.before);
  if (mode == "reflect") {
    TRIVET_CHECK(widest < margin.size,
                 "a reflection must be shorter than its dim, got {} for size {}", widest,
                 margin.size);
    run_map(kReflect, DType::kInt64, {position, margin.size - 1}, {sources});
  } else if (mode == "replicate") {
    run_map(kClamp, DType::kInt64, {position, 0, margin.size - 1}, {sources});
  } else {
    TRIVET_CHECK(widest <= margin.cropped_size(),
                 "padding may wrap around only once, got {} for size {}", widest,
                 margin.cropped_size());
    const int64_t first = std::max<int64_t>(-margin.before, 0);
    run_map(kWrap, DType::kInt64, {position, first, margin.cropped_size()}, {sources});
  }
  return sources;
}

Tensor pad_with_own_elements(const Tensor& input, IntList amounts, std::string_view mode) {
  const auto margins = margins_of(input.sizes(), amounts);
  const int64_t leading_dims = input.dim() - std::ssize(margins);
  TRIVET_CHECK_IMPLEMENTED(
      !margins.empty() && margins.size() <= 3 && (leading_dims == 1 || leading_dims == 2),
      "mode '{}' pads 1 to 3 dims that follow 1 or 2 others, got amounts {} for sizes {}", mode,
      amounts, input.sizes());
  const bool keeps_format = mode != "circular" && leading_dims == 2;
  const MemoryFormat format =
      keeps_format ? input.operand().suggested_format() : MemoryFormat::kContiguous;
  std::vector<AxisFilter> filters;
  for (const Margins& margin : margins) {
    if (margin.before == 0 && margin.after == 0) continue;
    filters.push_back({margin.dim, margin.size, repeated_elements(margin, mode, input.device())});
  }
  return filters.empty() ? clone(input, format) : apply_filters(filters, input, format);
}

}  // namespace

TRIVET_OP(constant_pad_nd, "constant_pad_nd(Tensor input, int[] pad, Scalar value=0) -> Tensor",
          function) {
  return trivet::pad(input, pad, "constant", value);
}

TRIVET_OP(pad, "pad(Tensor input, int[] pad, str mode='constant', Scalar? value=None) -> Tensor",
          functional, autocast(inner)) {
  TRIVET_CHECK(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * input.dim(),
               "the amounts must be a pair for each of up to {} dims, got {}", input.dim(), pad);
  for (const int64_t amount : pad) {
    TRIVET_CHECK(-kLargestAmount < amount && amount < kLargestAmount, "the amount {} is too large",
                 amount);
  }
  const Scalar fill = value.value_or(0);
  if (mode == "constant") {
    fill.check_fits(input.dtype());
    return pad_with_constant(input, pad, fill);
  }
  TRIVET_CHECK_IMPLEMENTED(
      mode == "reflect" || mode == "replicate" || mode == "circular",
      "mode must be 'constant', 'reflect', 'replicate' or 'circular', got '{}'", mode);
  TRIVET_CHECK(fill.equals(0), "mode '{}' takes no value, got {}", mode, fill);
  if (mode == "circular" || (mode == "reflect" && pad.size() == 6)) {
    return pad_with_own_elements(input, pad, mode);
  }
  return pad_from_edges(input, pad, mode);
}

// The modes of `pad` that PyTorch's autocast has a rule for.
TRIVET_OP(pad_from_edges, "pad_from_edges(Tensor input, int[] pad, str mode) -> Tensor",
          autocast(float32, none)) {
  return pad_with_own_elements(input, pad, mode);
}

}  // namespace trivet
