#include "ops/grid_sample.inc"

#include <algorithm>

#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/support/checks.h"
#include "ops/support/interpolation.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

// Each value is the number of samples that the method reads along a dim.
enum Method : uint8_t { kNearest = 1, kLinear = 2, kCubic = 4 };
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

Method parse_method(std::string_view mode) {
  if (mode == "nearest") return kNearest;
  if (mode == "bilinear") return kLinear;
  TRIVET_CHECK_VALUE(mode == "bicubic", "mode must be 'bilinear', 'nearest' or 'bicubic', got '{}'",
                     mode);
  return kCubic;
}

Outside parse_outside(std::string_view mode) {
  if (mode == "zeros") return Outside::kZeros;
  if (mode == "border") return Outside::kBorder;
  TRIVET_CHECK_VALUE(mode == "reflection",
                     "padding_mode must be 'zeros', 'border' or 'reflection', got '{}'", mode);
  return Outside::kReflection;
}

// NaN becomes 0, and the gradient stops at the bounds.
Value clipped(Value x, Value last) { return fn::select(x > 0, fn::select(x < last, x, last), 0); }

template <class Lambda, class... Arguments>
Tensor evaluate(Lambda lambda, const Arguments&... arguments) {
  return pointwise("GridSampler", kFloatingOnly, lambda, arguments...).evaluate();
}

// The samples that each point reads, as [batch, taps, points].
struct Taps {
  Operand indices;  // int64; -1 for a sample outside the input, which counts as zero
  Tensor weights;
};

// One spatial dim of the input.
struct Axis {
  int64_t size;
  Method method;
  Outside outside;
  bool align_corners;

  // `coordinates` are [batch, 1, points], with -1 and 1 at the ends of the dim.
  Taps taps(const Tensor& coordinates) const {
    Tensor position =
        evaluate([](Value x, Value span, Value low) { return (x + 1) * span / 2 + low; },
                 coordinates, span(), low());
    // The cubic brings each tap inside, and the other methods the point itself.
    if (method != kCubic) position = brought_inside(position);
    const Tensor tap = position.new_empty({method, 1});
    run_map(formula_of([](Value k) { return k; }), tap.dtype(),
            {MapInput::index_along(tap.sizes(), 0)}, {tap.operand()});
    return {indices(samples(detach(position), tap)), weights(position, tap)};
  }

  // The positions to which coordinates -1 and 1 map are `low` and `low + span`.
  double low() const { return align_corners ? 0 : -0.5; }
  int64_t span() const { return align_corners ? size - 1 : size; }

  Tensor brought_inside(const Tensor& position) const {
    if (outside == Outside::kZeros) return position;
    if (outside == Outside::kBorder) {
      return evaluate([](Value x, Value last) { return clipped(x, last); }, position, size - 1);
    }
    const auto reflected = [](Value x, Value low, Value span, Value last) {
      // The remainder of a negative number would be rounded, perhaps across a pixel's edge.
      const Value phase = fn::fmod(fn::abs(x - low), 2 * span);
      return clipped(low + fn::select(phase < span, phase, 2 * span - phase), last);
    };
    return evaluate(reflected, position, low(), std::max<int64_t>(span(), 1), size - 1);
  }

  Tensor samples(const Tensor& position, const Tensor& tap) const {
    if (method == kNearest) return evaluate([](Value x) { return fn::round(x); }, position);
    const Tensor around =
        evaluate([](Value x, Value k, Value back) { return fn::floor(x) + k - back; }, position,
                 tap, method / 2 - 1);
    return method == kCubic ? brought_inside(around) : around;
  }

  Operand indices(const Tensor& samples) const {
    static const Formula kIndex(
        [](Value x, Value size) { return integer(fn::select(x >= 0 && x < size, x, -1)); });
    Operand result = Operand::empty(samples.sizes(), DType::kInt64, samples.device());
    run_map(kIndex, samples.dtype(), {samples.operand(), size}, {result});
    return result;
  }

  Tensor weights(const Tensor& position, const Tensor& tap) const {
    if (method == kLinear) {
      return evaluate([](Value x, Value k) { return linear_weight(x - fn::floor(x), k); }, position,
                      tap);
    }
    if (method == kCubic) {
      return evaluate([](Value x, Value k) { return cubic_weight(x - fn::floor(x), k); }, position,
                      tap);
    }
    return evaluate([](Value x, Value k) { return fn::with_slope(k + 1, x, 0); }, position, tap);
  }
};

// Every pair of a tap of the outer dims and one of the next dim, whose size is `inner_size`.
Taps combined(const Taps& outer, const Taps& inner, int64_t inner_size) {
  static const Formula kFlatIndex([](Value row, Value column, Value columns) {
    return fn::select(fn::min(row, column) < 0, -1, row * columns + column);
  });
  const Tensor weights = unsqueeze(outer.weights, 2) * unsqueeze(inner.weights, 1);
  const Operand indices = Operand::empty(weights.sizes(), DType::kInt64, weights.device());
  run_map(kFlatIndex, DType::kInt64,
          {outer.indices.unsqueeze(2), inner.indices.unsqueeze(1), inner_size}, {indices});
  const Tensor flat_weights = flatten(weights, 1, 2);
  return {reshaped(indices, flat_weights.sizes()), flat_weights};
}

// The weighted sums, as [batch, channels, points], of `image`, which is [batch, channels, pixels].
Tensor blend(const Tensor& image, const Taps& taps) {
  const Shape& sizes = taps.indices.sizes;
  const Tensor inside = image.new_empty({sizes[0], 1, sizes[1], sizes[2]});
  const Tensor pixels = inside.similar(DType::kInt64);
  run_map(formula_of([](Value index) { return Values{index >= 0, fn::max(index, 0)}; }),
          DType::kInt64, {taps.indices.unsqueeze(1)}, {inside.operand(), pixels.operand()});
  const Tensor for_each_channel = expand(flatten(pixels, 2, 3), {-1, image.size(1), -1});
  const Tensor values = unflatten(gather(image, 2, for_each_channel), 2, {sizes[1], sizes[2]});
  const auto term = [](Value value, Value weight, Value is_inside) {
    return fn::select(is_inside, value, 0) * weight;
  };
  const Tensor sums =
      pointwise("GridSampler", kFloatingOnly, term, values, unsqueeze(taps.weights, 1), inside)
          .evaluate_sum({sizes[0], image.size(1), 1, sizes[2]});
  return squeeze_dim(sums, 2);
}

void check_grid(const Tensor& input, const Tensor& grid, Method method) {
  const int64_t dims = input.dim() - 2;
  TRIVET_CHECK(dims == 2 || (dims == 3 && method != kCubic),
               "input must have 4 dims, or 5 unless the mode is bicubic, got sizes {}",
               input.sizes());
  TRIVET_CHECK(
      grid.dim() == input.dim() && grid.size(0) == input.size(0) && grid.size(-1) == dims,
      "grid must have the input's rank and batch size, and {} coordinates, got sizes {} for {}",
      dims, grid.sizes(), input.sizes());
  TRIVET_CHECK(product(IntList(input.sizes()).last(dims)) > 0,
               "the input's spatial dims must not be empty, got sizes {}", input.sizes());
  check_floating(input, "input");
  check_same_dtype(input, "input", grid, "grid");
}

// The coordinates (x, y, ..., 1) of the elements of an image, as [sizes..., coordinates].
Tensor homogeneous_coordinates(IntList sizes, bool align_corners, const Tensor& like) {
  static const Formula kCoordinate(
      [](Value index, Value size, Value span) { return (2 * index + 1 - size) / span; });
  const int64_t dims = std::ssize(sizes);
  Tensor points = like.new_empty(join({sizes, {dims + 1}}));
  for (int64_t dim = 0; dim < dims; ++dim) {
    const int64_t span = std::max<int64_t>(align_corners ? sizes[dim] - 1 : sizes[dim], 1);
    run_map(kCoordinate, like.dtype(), {MapInput::index_along(sizes, dim), sizes[dim], span},
            {points.operand().select(dims, dims - 1 - dim)});
  }
  run_fill(1, points.operand().select(dims, dims));
  return points;
}

}  // namespace

TRIVET_OP(grid_sample,
          "grid_sample(Tensor input, Tensor grid, str mode='bilinear', str padding_mode='zeros', "
          "bool? align_corners=None) -> Tensor",
          functional, autocast(float32, widest)) {
  const Method method = parse_method(mode);
  const Outside outside = parse_outside(padding_mode);
  check_grid(input, grid, method);
  const int64_t dims = input.dim() - 2;
  const DType dtype = compute_dtype(input.dtype());
  // As [batch, coordinates, points]. A grid lists the coordinates from the last dim: x, y, z.
  const Tensor points = contiguous(transpose(flatten(to_dtype(grid, dtype), 1, dims), 1, 2));
  Taps taps;
  for (int64_t dim = 0; dim < dims; ++dim) {
    const Axis axis{input.size(2 + dim), method, outside, align_corners.value_or(false)};
    const Taps along = axis.taps(narrow(points, 1, dims - 1 - dim, 1));
    taps = dim == 0 ? along : combined(taps, along, axis.size);
  }
  const Tensor output = contiguous(blend(flatten(to_dtype(input, dtype), 2, -1), taps));
  return to_dtype(unflatten(output, 2, IntList(grid.sizes()).drop_first(1).first(dims)),
                  input.dtype());
}

TRIVET_OP(affine_grid, "affine_grid(Tensor theta, int[] size, bool? align_corners=None) -> Tensor",
          functional) {
  const int64_t dims = std::ssize(size) - 2;
  TRIVET_CHECK_VALUE(is_floating(theta.dtype()), "theta must be floating, got {}", theta.dtype());
  TRIVET_CHECK_IMPLEMENTED(dims == 2 || dims == 3, "size must have 4 or 5 items, got {}", size);
  TRIVET_CHECK_VALUE(theta.dim() == 3 && theta.size(1) == dims && theta.size(2) == dims + 1,
                     "theta must have sizes [batch, {}, {}], got {}", dims, dims + 1,
                     theta.sizes());
  TRIVET_CHECK_VALUE(std::ranges::min(size) > 0, "size must be positive, got {}", size);
  TRIVET_CHECK(theta.size(0) == size[0], "theta must have a batch of {}, got {}", size[0],
               theta.size(0));
  const Tensor points =
      homogeneous_coordinates(size.last(dims), align_corners.value_or(false), theta);
  const Tensor batch = expand(reshape(points, {1, -1, dims + 1}), {size[0], -1, -1});
  return unflatten(bmm(batch, transpose(theta, 1, 2)), 1, size.last(dims));
}

}  // namespace trivet
