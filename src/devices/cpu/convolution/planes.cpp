// Each plane is copied into a frame of zeros that holds all of its windows. Every tap is then one
// distance in memory, so a plane is a single run of pixels, whatever its rank. The results that
// fall on the frame are computed too, and dropped.

#include "devices/cpu/convolution/planes.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/convolution/planes.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "devices/cpu/layers/slots.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

// result[p] = bias + the sum over t of weights[t] * source[p + distances[t]]
void weigh_taps(const float* source, List<int64_t> distances, const float* weights, float bias,
                float* result, int64_t length) {
  constexpr int64_t kVectors = 8;
  const Tag<float> d;
  for (int64_t first = 0; first < length; first += kVectors * kLanes<float>) {
    Vector<float> sums[kVectors];  // std::array cannot construct NEON's vectors
    for (Vector<float>& sum : sums) sum = hn::Set(d, bias);
    for (size_t tap = 0; tap < distances.size(); ++tap) {
      const Vector<float> weight = hn::Set(d, weights[tap]);
      const float* values = source + first + distances[tap];
      for (int64_t i = 0; i < kVectors; ++i) {
        sums[i] = hn::MulAdd(hn::LoadU(d, values + i * kLanes<float>), weight, sums[i]);
      }
    }
    for (int64_t i = 0; i < kVectors; ++i)
      hn::StoreU(sums[i], d, result + first + i * kLanes<float>);
  }
}

float dot_planes(const float* a, const float* b, int64_t length) {
  return hn::GetLane(
      sum_row<float>(length, [=](auto slot) HWY_ATTR { return slot.load(a) * slot.load(b); }));
}

}  // namespace
}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(weigh_taps);
HWY_EXPORT(dot_planes);

namespace planes {
namespace {

using Target = ConvolutionCall::Target;

// A whole number of steps of `weigh_taps` on every target.
constexpr int64_t kRun = 128;
constexpr int64_t kProductsPerRange = 1 << 18;

IntList spatial(IntList items) { return items.drop_first(3); }

// The layout of planes that have room for a window at each of these pixels.
class Frame {
 public:
  Frame(IntList pixels, const Window& window) : sizes_(pixels) {
    for (size_t dim = 0; dim < pixels.size(); ++dim) {
      sizes_[dim] += (window.size[dim] - 1) * window.dilation[dim];
    }
    strides_ = contiguous_strides(sizes_);
    int64_t last_pixel = 0;
    for (size_t dim = 0; dim < pixels.size(); ++dim) {
      last_pixel += (pixels[dim] - 1) * strides_[dim];
      std::vector<int64_t> longer;
      for (const int64_t distance : taps_) {
        for (int64_t tap = 0; tap < window.size[dim]; ++tap) {
          longer.push_back(distance + tap * window.dilation[dim] * strides_[dim]);
        }
      }
      taps_ = std::move(longer);
    }
    length_ = round_up(last_pixel + 1, kRun);
    pitch_ = round_up(length_ + taps_.back(), 16);
  }

  int64_t length() const { return length_; }
  int64_t pitch() const { return pitch_; }
  const std::vector<int64_t>& taps() const { return taps_; }

  // [images, groups, channels, pitch], for the planes of `images`.
  Operand allocate(const Operand& images) const {
    return Operand::empty(join({IntList(images.sizes).first(3), {pitch_}}), DType::kFloat32, kCpu);
  }
  // The first pixels of each plane of that memory, as many as `images` has.
  Operand pixels_of(const Operand& memory, const Operand& images) const {
    return memory.restrided(images.sizes, join({IntList(memory.strides).first(3), strides_}));
  }

  // A copy with `padding` zeros before each dim, which may be negative, and zeros all after it.
  Operand around(Operand images, IntList padding) const {
    Operand memory = allocate(images);
    fill(0, memory);
    int64_t start = 0;
    for (int64_t dim = 0; dim < std::ssize(sizes_); ++dim) {
      const int64_t first = std::max<int64_t>(-padding[dim], 0);
      const int64_t end = std::min(images.sizes[3 + dim], sizes_[dim] - padding[dim]);
      if (end <= first) return memory;
      images = images.narrow(3 + dim, first, end - first);
      start += (first + padding[dim]) * strides_[dim];
    }
    Operand inside = pixels_of(memory, images);
    inside.offset += start;
    copy(images, inside);
    return memory;
  }

 private:
  Shape sizes_;
  Shape strides_;
  std::vector<int64_t> taps_{0};  // the distance of each from the first
  int64_t length_;                // from the first pixel to beyond the last
  int64_t pitch_;                 // from one plane to the next
};

Operand dense_copy(const Operand& operand) {
  Operand dense = Operand::empty(operand.sizes, DType::kFloat32, kCpu);
  copy(operand, dense);
  return dense;
}

// The weight is [group, target channel, source channel, ...].
void filter(const Operand& source, const Operand& weight, const Operand& bias, const Window& window,
            const Operand& target) {
  const Frame frame(spatial(target.sizes), window);
  const Operand framed = frame.around(source, window.padding);
  const Operand results = frame.allocate(target);
  const Operand weights = dense_copy(weight);
  const Operand biases = bias.defined() ? dense_copy(bias) : bias;
  std::vector<int64_t> distances;
  for (int64_t channel = 0; channel < source.sizes[2]; ++channel) {
    for (const int64_t tap : frame.taps()) distances.push_back(channel * frame.pitch() + tap);
  }
  const int64_t taps = std::ssize(distances);
  const int64_t groups = target.sizes[1];
  const int64_t channels = target.sizes[2];
  const int64_t runs = frame.length() / kRun;
  float* const first_result = results.data<float>();
  const auto filter_runs = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t set = index / runs;  // of planes: an image's group
      const int64_t first = index % runs * kRun;
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t kernel = set % groups * channels + channel;
        HWY_DYNAMIC_DISPATCH(weigh_taps)
        (framed.data<float>() + set * framed.strides[1] + first, distances,
         weights.data<float>() + kernel * taps, biases.defined() ? biases.data<float>()[kernel] : 0,
         first_result + (set * channels + channel) * frame.pitch() + first, kRun);
      }
    }
  };
  parallel_for(target.sizes[0] * groups * runs, kProductsPerRange / (kRun * taps * channels),
               filter_runs);
  copy(frame.pixels_of(results, target), target);
}

void correlate(const ConvolutionCall& call) {
  const Frame frame(spatial(call.output.sizes), call.window);
  const Operand input = frame.around(call.input, call.window.padding);
  const Operand output = frame.around(call.output, Shape(call.window.size.size(), 0));
  const Operand sums = Operand::empty(call.weight.sizes, DType::kFloat32, kCpu);
  const int64_t taps = std::ssize(frame.taps());
  const int64_t inputs = input.sizes[2];
  const int64_t outputs = output.sizes[2];
  const int64_t images = input.sizes[0];
  float* const first_sum = sums.data<float>();
  const auto sum_taps = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t kernel = index / taps / inputs;
      const int64_t channel = kernel / outputs * inputs + index / taps % inputs;
      const float* x = input.data<float>() + channel * frame.pitch() + frame.taps()[index % taps];
      const float* y = output.data<float>() + kernel * frame.pitch();
      double sum = 0;
      for (int64_t image = 0; image < images; ++image) {
        sum += HWY_DYNAMIC_DISPATCH(dot_planes)(x + image * input.strides[0],
                                                y + image * output.strides[0], frame.length());
      }
      first_sum[index] = static_cast<float>(sum);
    }
  };
  parallel_for(sums.numel(), kProductsPerRange / (images * frame.length()), sum_taps);
  copy(sums, call.weight);
}

}  // namespace

bool is_faster(const ConvolutionCall& call) {
  constexpr int64_t kMostChannels = 3;
  constexpr int64_t kMostGroups = 7;
  const Window& window = call.window;
  const int64_t outputs = call.weight.sizes[1];
  const int64_t inputs = call.weight.sizes[2];
  const int64_t channels = call.target == Target::kOutput  ? outputs
                           : call.target == Target::kInput ? inputs
                                                           : std::max(inputs, outputs);
  if (channels > kMostChannels || call.groups > kMostGroups || product(window.size) == 1 ||
      product(window.stride) > 1 || compute_dtype(call.input.dtype) != DType::kFloat32 ||
      call.input.numel() == 0 || call.output.numel() == 0) {
    return false;
  }
  // Most of a plane must be pixels, and not frame.
  const IntList pixels = spatial((call.target == Target::kInput ? call.input : call.output).sizes);
  double growth = 1;
  for (size_t dim = 0; dim < pixels.size(); ++dim) {
    const int64_t reach = (window.size[dim] - 1) * window.dilation[dim];
    growth *= 1 + static_cast<double>(reach) / static_cast<double>(pixels[dim]);
  }
  return product(pixels) >= kRun && growth <= 3;
}

void convolve(const ConvolutionCall& call) {
  if (call.target == Target::kWeight) return correlate(call);
  if (call.target == Target::kOutput) {
    return filter(call.input, call.weight, call.bias, call.window, call.output);
  }
  // The input gathers from the output through the mirror image of the window.
  Operand weight = call.weight.transpose(1, 2);
  Window window = call.window;
  for (int64_t dim = 0; dim < std::ssize(window.size); ++dim) {
    weight = weight.flip(3 + dim);
    window.padding[dim] = (window.size[dim] - 1) * window.dilation[dim] - window.padding[dim];
  }
  filter(call.output, weight, call.bias, window, call.input);
}

}  // namespace planes
}  // namespace trivet::cpu
#endif
