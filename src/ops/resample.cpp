#include "ops/resample.inc"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/copy.h"
#include "ops/math.h"
#include "ops/pooling.h"
#include "ops/support/axis_filter.h"
#include "ops/support/checks.h"
#include "ops/support/interpolation.h"

namespace trivet {
namespace {

enum class Method : uint8_t { kNearest, kNearestExact, kLinear, kCubic, kLanczos, kArea };

// How far from a position the samples that count may lie.
constexpr int radius_of(Method method) {
  switch (method) {
    case Method::kLinear: return 1;
    case Method::kCubic: return 2;
    case Method::kLanczos: return 3;
    default: return 0;
  }
}

struct Mode {
  std::string_view name;
  Method method;
  int64_t spatial_dims;  // 0 for any
};

constexpr std::array<Mode, 8> kModes{{
    {"nearest", Method::kNearest, 0},
    {"nearest-exact", Method::kNearestExact, 0},
    {"area", Method::kArea, 0},
    {"linear", Method::kLinear, 1},
    {"bilinear", Method::kLinear, 2},
    {"trilinear", Method::kLinear, 3},
    {"bicubic", Method::kCubic, 2},
    {"lanczos", Method::kLanczos, 2},
}};

Method method_for(std::string_view name, const Tensor& input) {
  const int64_t dims = input.dim() - 2;
  const auto* mode = std::ranges::find(kModes, name, &Mode::name);
  TRIVET_CHECK_IMPLEMENTED(
      mode != kModes.end(),
      "mode must be nearest, nearest-exact, area, linear, bilinear, trilinear, bicubic or lanczos, "
      "got '{}'",
      name);
  TRIVET_CHECK_IMPLEMENTED(dims >= 1 && dims <= 3, "input must have 3 to 5 dims, got sizes {}",
                           input.sizes());
  TRIVET_CHECK_IMPLEMENTED(mode->spatial_dims == 0 || mode->spatial_dims == dims,
                           "mode '{}' needs an input of {} dims, got sizes {}", name,
                           mode->spatial_dims + 2, input.sizes());
  return mode->method;
}

// One dim to resize. Output element o stands at scale * (o + shift) - shift in the input.
struct Axis {
  int64_t input_size;
  int64_t output_size;
  double scale;
  double shift;  // 0.5 if elements are the centres of cells, and 0 if the corners are aligned
};

Value clamped_index(Value position, Value last) {
  return fn::min(fn::max(integer(position), 0), integer(last));
}

Value kernel_at(Value distance, Method method) {
  if (method == Method::kLinear) return 1 - distance;
  if (method == Method::kCubic) return cubic_kernel(distance, -0.5);
  const auto sinc = [](Value x) { return fn::select(x == 0, 1, fn::sin(x) / x); };
  return sinc(distance * std::numbers::pi) * sinc(distance * std::numbers::pi / radius_of(method));
}

// A box-shaped neighbourhood would alias when shrinking, so the kernel is stretched by the scale.
// The samples outside the input are dropped, and the caller normalizes what is left.
template <Method kMethod>
Formula stretched_taps() {
  return formula_of([](Value tap, Value output, Value scale, Value last) {
    constexpr int kRadius = radius_of(kMethod);
    const Value stretch = fn::max(scale, 1);
    const Value centre = scale * (output + 0.5);
    const Value source = fn::max(fn::trunc(centre - kRadius * stretch + 0.5), 0) + tap;
    const Value distance = fn::abs(source - centre + 0.5) / stretch;
    return Values{clamped_index(source, last), fn::select(distance < kRadius && source <= last,
                                                          kernel_at(distance, kMethod), 0)};
  });
}

Operand on_device(const Operand& table, DeviceId device) {
  if (device == kCpu) return table;
  Operand copy = Operand::empty(table.sizes, table.dtype, device);
  run_copy(table, copy);
  return copy;
}

// Fills the tables of an AxisFilter, on the device, so that nothing waits for the host.
class FilterTables {
 public:
  FilterTables(const Axis& axis, Method method, bool antialias, DType dtype, DeviceId device)
      : axis_(axis), dtype_(dtype), device_(device) {
    if (method == Method::kNearest || method == Method::kNearestExact) {
      fill_nearest(method == Method::kNearestExact ? 0.5 : 0);
    } else if (antialias) {
      fill_stretched(method);
    } else {
      fill_neighbours(method == Method::kCubic);
    }
  }

  // Bytes are blended in fixed point, so that the pixels are exactly those that PyTorch and a
  // pretrained model's preprocessing give. That needs float64, which only the host surely has.
  static FilterTables for_bytes(const Axis& axis, Method method, bool antialias, DeviceId device) {
    FilterTables tables(axis, method, antialias, DType::kFloat64, kCpu);
    if (method == Method::kCubic && !antialias) tables.merge_cubic_edges();
    tables.round_to_fixed_point();
    tables.sources = on_device(tables.sources, device);
    tables.weights = on_device(contiguous_copy(tables.weights, DType::kFloat32), device);
    return tables;
  }

  Operand sources;
  Operand weights;

 private:
  void allocate(int64_t taps) {
    sources = Operand::empty({taps, axis_.output_size}, DType::kInt64, device_);
  }
  MapInput tap() const { return MapInput::index_along(sources.sizes, 0); }
  MapInput output() const { return MapInput::index_along(sources.sizes, 1); }
  int64_t last() const { return axis_.input_size - 1; }

  // In float32 whatever the input, as its rounding decides which element is nearest.
  void fill_nearest(double shift) {
    static const Formula kNearest([](Value output, Value shift, Value scale, Value last) {
      return clamped_index((output + shift) * scale, last);
    });
    allocate(1);
    run_map(kNearest, DType::kFloat32, {output(), shift, axis_.scale, last()}, {sources});
  }

  void fill_neighbours(bool cubic) {
    static const Formula kLinear([](Value tap, Value output, Value shift, Value scale, Value last) {
      const Value position = fn::max(scale * (output + shift) - shift, 0);
      const Value base = fn::floor(position);
      return Values{clamped_index(base + tap, last), linear_weight(position - base, tap)};
    });
    static const Formula kCubic([](Value tap, Value output, Value shift, Value scale, Value last) {
      const Value position = scale * (output + shift) - shift;
      const Value base = fn::floor(position);
      return Values{clamped_index(base - 1 + tap, last), cubic_weight(position - base, tap)};
    });
    allocate(cubic ? 4 : 2);
    weights = Operand::empty(sources.sizes, dtype_, device_);
    run_map(cubic ? kCubic : kLinear, dtype_, {tap(), output(), axis_.shift, axis_.scale, last()},
            {sources, weights});
  }

  void fill_stretched(Method method) {
    const Formula taps = method == Method::kLinear  ? stretched_taps<Method::kLinear>()
                         : method == Method::kCubic ? stretched_taps<Method::kCubic>()
                                                    : stretched_taps<Method::kLanczos>();
    static const Formula kShare(
        [](Value weight, Value total) { return fn::select(total == 0, 0, weight / total); });
    const double reach = radius_of(method) * std::max(axis_.scale, 1.0);
    allocate(std::min(2 * static_cast<int64_t>(std::ceil(reach)), axis_.input_size) + 1);
    weights = Operand::empty(sources.sizes, dtype_, device_);
    run_map(taps, dtype_, {tap(), output(), axis_.scale, last()}, {sources, weights});
    const Operand totals = Operand::empty({1, axis_.output_size}, dtype_, device_);
    run_reduce(weights, {totals});
    run_map(kShare, dtype_, {weights, totals}, {weights});
  }

  // The taps that fall on one edge sample are rounded as one weight, which the innermost carries.
  void merge_cubic_edges() {
    static const Formula kMerged([](Value tap, Value output, Value shift, Value scale, Value last) {
      const Value position = scale * (output + shift) - shift;
      const Value base = fn::floor(position);
      const Value source = base - 1 + tap;
      Value weight = 0;
      for (int other = 0; other < 4; ++other) {
        const Value is_same = fn::clamp(base - 1 + other, 0, last) == source;
        weight = weight + fn::select(is_same, cubic_weight(position - base, other), 0);
      }
      return weight;
    });
    run_map(kMerged, dtype_, {tap(), output(), axis_.shift, axis_.scale, last()}, {weights});
  }

  // To the finest binary fraction in whose units the largest weight still fits in an int16.
  void round_to_fixed_point() {
    static const Formula kRounded([](Value weight, Value largest) {
      constexpr int kMostBits = 22;
      const Value bits = fn::min(fn::ceil(fn::log2((INT16_MAX + 0.5) / largest)) - 1, kMostBits);
      const Value one = fn::round(fn::pow(2, bits));
      return fn::trunc(weight * one + fn::copysign(0.5, weight)) / one;
    });
    const Operand largest = Operand::empty({1, 1}, dtype_, device_);
    run_reduce(weights, {largest, Reducer::kMax});
    run_map(kRounded, dtype_, {weights, largest}, {weights});
  }

  Axis axis_;
  DType dtype_;
  DeviceId device_;
};

Tensor filter_axes(const Tensor& input, List<Axis> axes, Method method, bool antialias) {
  const bool blends = radius_of(method) > 0;
  const bool is_bytes = input.dtype() == DType::kUInt8;
  const DType dtype = !blends    ? input.dtype()
                      : is_bytes ? DType::kFloat32
                                 : compute_dtype(input.dtype());
  const MemoryFormat format = input.operand().suggested_format();
  Tensor output = to_dtype(input, dtype);
  // The last dim's gathers are the slowest, so it goes when the data is smallest. Bytes are rounded
  // after each dim, and keep PyTorch's order.
  const bool from_last = is_bytes || axes.back().output_size >= axes.back().input_size;
  std::vector<AxisFilter> filters;
  for (int64_t step = 0; step < std::ssize(axes); ++step) {
    const int64_t i = from_last ? std::ssize(axes) - 1 - step : step;
    const Axis& axis = axes[i];
    const bool ignores_scale = method == Method::kLinear || antialias;
    if (axis.input_size == axis.output_size && (axis.scale == 1 || ignores_scale)) continue;
    const FilterTables tables =
        blends && is_bytes ? FilterTables::for_bytes(axis, method, antialias, input.device())
                           : FilterTables(axis, method, antialias, dtype, input.device());
    const AxisFilter filter{2 + i, axis.input_size, tables.sources, tables.weights};
    if (blends && is_bytes) {
      output = clamp_(floor_(add_(apply_filters({filter}, output, format), 0.5)), 0, 255);
    } else {
      filters.push_back(filter);
    }
  }
  if (!filters.empty()) output = apply_filters(filters, output, format);
  return output.is(input) ? clone(input, format) : to_dtype(output, input.dtype());
}

Shape requested_sizes(IntList current, const std::optional<IntList>& size,
                      const std::optional<List<double>>& factors) {
  TRIVET_CHECK_VALUE(size.has_value() != factors.has_value(), "give either size or scale_factor");
  const size_t given = size ? size->size() : factors->size();
  TRIVET_CHECK_VALUE(given == current.size(),
                     "give a size or a factor for each of {} spatial dims, got {}", current.size(),
                     given);
  if (size) return *size;
  Shape sizes;
  for (size_t i = 0; i < given; ++i) {
    const double scaled = static_cast<double>(current[i]) * (*factors)[i];
    TRIVET_CHECK(scaled >= 0 && scaled < 0x1p62, "scale_factor {} is out of range", (*factors)[i]);
    sizes.push_back(static_cast<int64_t>(scaled));
  }
  return sizes;
}

// `factor` is the caller's own, where it should place the samples instead of the rounded size.
Axis make_axis(int64_t from, int64_t to, bool align_corners, std::optional<double> factor) {
  const auto ratio = [](int64_t a, int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  if (align_corners) return {from, to, to > 1 ? ratio(from - 1, to - 1) : 0, 0};
  return {from, to, factor ? 1 / *factor : ratio(from, to), 0.5};
}

Tensor average_areas(const Tensor& input, IntList sizes) {
  if (sizes.size() == 1) return adaptive_avg_pool1d(input, sizes);
  return sizes.size() == 2 ? adaptive_avg_pool2d(input, sizes) : adaptive_avg_pool3d(input, sizes);
}

}  // namespace

TRIVET_OP(interpolate,
          "interpolate(Tensor input, int[]? size=None, float[]? scale_factor=None, "
          "str mode='nearest', bool? align_corners=None, bool? recompute_scale_factor=None, "
          "bool antialias=False) -> Tensor",
          functional, autocast(none, float32)) {
  const Method method = method_for(mode, input);
  const bool blends = radius_of(method) > 0;
  const bool recomputes = recompute_scale_factor.value_or(false);
  TRIVET_CHECK_VALUE(blends || !align_corners.has_value(), "mode '{}' takes no align_corners",
                     mode);
  TRIVET_CHECK_VALUE(!antialias || (blends && input.dim() == 4),
                     "antialias needs mode bilinear, bicubic or lanczos, got '{}'", mode);
  TRIVET_CHECK_VALUE(method != Method::kLanczos || (antialias && !align_corners.value_or(false)),
                     "mode 'lanczos' needs antialias=True, and corners that are not aligned");
  TRIVET_CHECK_VALUE(!(recomputes && size),
                     "recompute_scale_factor needs a scale_factor, got a size");
  const IntList current = IntList(input.sizes()).drop_first(2);
  const Shape sizes = requested_sizes(current, size, scale_factor);
  if (method == Method::kArea) return average_areas(input, sizes);

  if (input.dtype() != DType::kUInt8) check_floating(input, "input");
  TRIVET_CHECK(input.size(1) > 0 && product(current) > 0 && checked_product(sizes) > 0,
               "only the batch dim may be empty, got sizes {} to resize to {}", input.sizes(),
               sizes);
  SmallVector<Axis, 3> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto factor =
        scale_factor && !recomputes ? std::optional((*scale_factor)[i]) : std::nullopt;
    axes.push_back(make_axis(current[i], sizes[i], align_corners.value_or(false), factor));
  }
  return filter_axes(input, axes, method, antialias);
}

}  // namespace trivet
