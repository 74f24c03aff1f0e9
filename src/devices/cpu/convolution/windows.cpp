#include "devices/cpu/convolution/windows.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace trivet::cpu {
namespace {

using gemm::Axis;
using gemm::Loop;
using gemm::Offsets;

int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

// The outputs `o` for which `o * stride + shift` is inside the input.
gemm::Range outputs_inside(int64_t shift, int64_t stride, int64_t input_size, int64_t output_size) {
  const int64_t begin = std::max<int64_t>(-floor_div(shift, stride), 0);
  const int64_t end = std::min(floor_div(input_size - 1 - shift, stride) + 1, output_size);
  return {begin, std::max<int64_t>(end - begin, 0)};
}

}  // namespace

Windows Windows::forward(const Window& window, IntList input_sizes, IntList output_sizes) {
  Windows windows;
  for (size_t i = 0; i < input_sizes.size(); ++i) {
    const int64_t stride = window.stride[i];
    Dim& dim = windows.dims_.emplace_back();
    for (int64_t tap = 0; tap < window.size[i]; ++tap) {
      const int64_t shift = tap * window.dilation[i] - window.padding[i];
      const gemm::Range outputs = outputs_inside(shift, stride, input_sizes[i], output_sizes[i]);
      dim.tap_spans.push_back({0, outputs.first, outputs.end()});
    }
    dim.find_regions(output_sizes[i], 1);
    for (Series& region : dim.regions) {
      region.source_first = region.first * stride - window.padding[i];
      region.source_step = region.count > 1 ? stride : 0;
    }
    dim.taps.push_back({window.size[i], 0, 1, 0, window.dilation[i], 0, 1});
  }
  return windows;
}

// Input pixel p meets output (p + padding - tap * dilation) / stride where that divides, and then
// the pixel's and the tap's share can be rounded down separately.
Windows Windows::backward(const Window& window, IntList input_sizes, IntList output_sizes) {
  Windows windows;
  for (size_t i = 0; i < input_sizes.size(); ++i) {
    const int64_t stride = window.stride[i];
    const int64_t dilation = window.dilation[i];
    Dim& dim = windows.dims_.emplace_back();
    for (int64_t tap = 0; tap < window.size[i]; ++tap) {
      const int64_t shift = tap * dilation - window.padding[i];
      const gemm::Range outputs = outputs_inside(shift, stride, input_sizes[i], output_sizes[i]);
      const int64_t begin = outputs.count > 0 ? outputs.first * stride + shift : 0;
      dim.tap_spans.push_back({begin % stride, begin, begin + outputs.count * stride});
    }
    dim.find_regions(input_sizes[i], stride);
    for (Series& region : dim.regions) {
      region.source_first = floor_div(region.first + window.padding[i], stride);
      region.source_step = 1;
    }
    const int64_t common = std::gcd(stride, dilation);
    const int64_t period = stride / common;  // taps this far apart serve the same phase
    for (int64_t tap = 0; tap < std::min(period, window.size[i]); ++tap) {
      dim.taps.push_back({(window.size[i] - tap - 1) / period + 1, tap, period,
                          -(tap * dilation / stride), -dilation / common, tap, period});
    }
  }
  return windows;
}

// Cuts each phase wherever a tap begins or ceases to meet the source.
void Windows::Dim::find_regions(int64_t size, int64_t period) {
  std::vector<std::pair<int64_t, int64_t>> cuts;
  for (int64_t phase = 0; phase < std::min(period, size); ++phase) {
    cuts.emplace_back(phase, phase);
    cuts.emplace_back(phase, phase + ((size - phase - 1) / period + 1) * period);
  }
  for (const Span& span : tap_spans) {
    if (span.begin == span.end) continue;
    cuts.emplace_back(span.phase, span.begin);
    cuts.emplace_back(span.phase, span.end);
  }
  std::ranges::sort(cuts);
  for (size_t i = 1; i < cuts.size(); ++i) {
    const auto [phase, begin] = cuts[i - 1];
    const int64_t end = cuts[i].second;
    if (cuts[i].first != phase || end == begin) continue;
    region_spans.push_back({phase, begin, end});
    regions.push_back({.count = (end - begin) / period,
                       .first = begin,
                       .step = period,
                       .label_first = std::ssize(regions)});
  }
}

int Windows::Dim::label_bits() const {
  return static_cast<int>(std::bit_width(std::max(tap_spans.size(), regions.size())));
}

void Windows::drop_unused_taps() {
  for (Dim& dim : dims_) {
    const auto is_unused = [&](int64_t tap) {
      return dim.tap_spans[tap].begin == dim.tap_spans[tap].end;
    };
    for (Series& taps : dim.taps) {
      while (taps.count > 0 && is_unused(taps.first + (taps.count - 1) * taps.step)) --taps.count;
      for (; taps.count > 0 && is_unused(taps.first); --taps.count) {
        taps.first += taps.step;
        taps.source_first += taps.source_step;
        taps.label_first += taps.label_step;
      }
    }
  }
}

bool Windows::always_meet() const {
  return std::ranges::all_of(dims_, [](const Dim& dim) {
    if (dim.region_spans.size() != 1) return false;
    for (const Series& taps : dim.taps) {
      for (int64_t i = 0; i < taps.count; ++i) {
        if (!dim.tap_spans[taps.first + i * taps.step].contains(dim.region_spans[0])) return false;
      }
    }
    return true;
  });
}

bool Windows::meet(int64_t region, int64_t tap) const {
  for (const Dim& dim : dims_) {
    const int bits = dim.label_bits();
    const int64_t mask = (int64_t{1} << bits) - 1;
    if (!dim.tap_spans[tap & mask].contains(dim.region_spans[region & mask])) return false;
    region >>= bits;
    tap >>= bits;
  }
  return true;
}

void Windows::for_each_nest(std::vector<Series> Dim::* series, Placement own, Placement source,
                            NestVisitor visit) const {
  // Without labels, more loops can merge.
  const int64_t first_label_unit = always_meet() ? 0 : 1;
  int64_t nest_count = 1;
  for (const Dim& dim : dims_) nest_count *= std::ssize(dim.*series);
  for (int64_t nest = 0; nest < nest_count; ++nest) {
    Offsets origin;
    Loops loops;
    int64_t label_unit = first_label_unit;
    int64_t inner_count = nest_count;
    for (size_t i = 0; i < dims_.size(); ++i) {
      const std::vector<Series>& choices = dims_[i].*series;
      inner_count /= std::ssize(choices);
      const Series& chosen = choices[nest / inner_count % choices.size()];
      origin.*own.field += chosen.first * own.strides[i];
      origin.*source.field += chosen.source_first * source.strides[i];
      origin.label += chosen.label_first * label_unit;
      if (chosen.count != 1) {
        Offsets step{.label = chosen.label_step * label_unit};
        step.*own.field = chosen.step * own.strides[i];
        step.*source.field = chosen.source_step * source.strides[i];
        loops.push_back({chosen.count, step});
      }
      label_unit <<= dims_[i].label_bits();
    }
    visit(origin, loops);
  }
}

Axis Windows::pixels(const Loop& images, Placement own, Placement source) const {
  Axis axis;
  for_each_nest(&Dim::regions, own, source, [&](const Offsets& origin, List<Loop> spatial) {
    Loops loops{images};
    loops.append(spatial.begin(), spatial.end());
    axis.append(origin, loops);
  });
  return axis;
}

Axis Windows::taps(const Loop& channels, Placement weight, Placement source) const {
  // A block of channels goes inside the taps, so that a tap is a long run, present or absent as a
  // whole, while the block's weights and pixels stay in the cache from one tap to the next.
  constexpr int64_t kChannelBlock = 64;
  const bool has_runs =
      channels.size >= kManyChannels && (channels.step.*source.field == 1 || !always_meet());
  const int64_t block = has_runs ? std::min(channels.size, kChannelBlock) : 1;
  const int64_t tap_nests =
      std::accumulate(dims_.begin(), dims_.end(), int64_t{1},
                      [](int64_t count, const Dim& dim) { return count * std::ssize(dim.taps); });

  Axis axis;
  for (int64_t channel = 0; channel < channels.size;) {
    const int64_t left = channels.size - channel;
    const int64_t width = std::min(block, left);
    // One nest can span many blocks only if it holds all the taps.
    const int64_t blocks = tap_nests == 1 || !has_runs ? left / width : 1;
    for_each_nest(&Dim::taps, weight, source, [&](const Offsets& origin, List<Loop> spatial) {
      Loops loops{{blocks, channels.step * width}};
      loops.append(spatial.begin(), spatial.end());
      loops.push_back({width, channels.step});
      axis.append(origin + channels.step * channel, loops);
    });
    channel += blocks * width;
  }
  return axis;
}

}  // namespace trivet::cpu
