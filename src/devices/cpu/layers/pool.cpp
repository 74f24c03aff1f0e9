// Pooling, with neighbouring channels in the lanes of a vector. The call is cut into pieces of a
// few images or channels, and a piece in another layout or dtype goes through a buffer in cache.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/layers/pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <limits>
#include <span>

#include "base/element.h"
#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/layers/slots.h"
#include "kernel/pool_spans.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kElementsPerPiece = 1 << 14;

// A position has the width of a value, so that one mask chooses both.
template <class T>
using Position = hwy::MakeSigned<T>;

// An image whose channels are adjacent.
template <class T>
struct Image {
  T* at(int64_t position, int64_t channel) const { return data + position * pitch + channel; }

  T* data;
  int64_t pitch;
};

// Calls `body(tag, first channel)` with ever narrower vectors.
template <class T, class Body>
HWY_INLINE void for_each_channel_vector(int64_t channels, const Body& body) {
  int64_t channel = 0;
  for (; channel + kLanes<T> <= channels; channel += kLanes<T>) body(Tag<T>(), channel);
  if constexpr (kLanes<T> > 4) {
    for (; channel + 4 <= channels; channel += 4) body(hn::CappedTag<T, 4>(), channel);
  }
  for (; channel < channels; ++channel) body(hn::CappedTag<T, 1>(), channel);
}

// Of equal maxima the first wins, and a NaN beats everything.
template <class T, bool kWithPositions>
void maximum(const PoolWindows& windows, int64_t channels, Image<T> input, Image<T> output,
             Image<Position<T>> positions) {
  using Limits = std::numeric_limits<T>;
  constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  const int64_t nowhere = windows.input_positions();
  windows.for_each([=](int64_t at, const PoolWindow& window) HWY_ATTR {
    const auto first = static_cast<Position<T>>(window.first_position().value_or(nowhere));
    for_each_channel_vector<T>(channels, [&](auto d, int64_t channel) HWY_ATTR {
      const hn::RebindToSigned<decltype(d)> di;
      auto best = hn::Set(d, kLowest);
      auto where = hn::Set(di, first);
      window.for_each_position([&](int64_t position) HWY_ATTR {
        const auto value = hn::LoadU(d, input.at(position, channel));
        auto wins = value > best;
        if constexpr (Limits::has_quiet_NaN) wins = hn::Or(wins, hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        where = hn::IfThenElse(hn::RebindMask(di, wins),
                               hn::Set(di, static_cast<Position<T>>(position)), where);
      });
      hn::StoreU(best, d, output.at(at, channel));
      if constexpr (kWithPositions) hn::StoreU(where, di, positions.at(at, channel));
    });
  });
}

template <class T>
void average(const PoolWindows& windows, int64_t channels, Image<T> input, Image<T> output) {
  windows.for_each([=](int64_t at, const PoolWindow& window) HWY_ATTR {
    const double divisor = window.divisor();
    for_each_channel_vector<T>(channels, [&](auto d, int64_t channel) HWY_ATTR {
      auto sum = hn::Zero(d);
      window.for_each_position([&](int64_t position)
                                   HWY_ATTR { sum += hn::LoadU(d, input.at(position, channel)); });
      if constexpr (std::is_floating_point_v<T>) sum /= hn::Set(d, static_cast<T>(divisor));
      hn::StoreU(sum, d, output.at(at, channel));
    });
    if constexpr (std::is_integral_v<T>) {
      for (T& sum : std::span(output.at(at, 0), channels)) {
        sum = static_cast<T>(sum / static_cast<__int128>(divisor));  // wide, so that it cannot trap
      }
    }
  });
}

template <class T>
void clear(const PoolWindows& windows, int64_t channels, Image<T> input) {
  if (input.pitch == channels) {
    std::fill_n(input.data, windows.input_positions() * channels, 0);
    return;
  }
  for (int64_t at = 0; at < windows.input_positions(); ++at)
    std::fill_n(input.at(at, 0), channels, 0);
}

// The positions are checked because a program can overwrite those that it was given.
template <class T>
void maximum_gradient(const PoolWindows& windows, int64_t channels, Image<T> input, Image<T> output,
                      Image<Position<T>> positions) {
  clear(windows, channels, input);
  const int64_t bound = windows.input_positions();
  const auto spread = [=, outputs = windows.output_positions()](auto count) HWY_ATTR {
    for (int64_t at = 0; at < outputs; ++at) {
      for (int64_t channel = 0; channel < count; ++channel) {
        const int64_t position = *positions.at(at, channel);
        if (position >= 0 && position < bound)
          *input.at(position, channel) += *output.at(at, channel);
      }
    }
  };
  channels == 1 ? spread(std::integral_constant<int64_t, 1>()) : spread(channels);
}

template <class T>
void average_gradient(const PoolWindows& windows, int64_t channels, Image<T> input,
                      Image<T> output) {
  clear(windows, channels, input);
  windows.for_each([=](int64_t at, const PoolWindow& window) HWY_ATTR {
    const auto divisor = static_cast<T>(window.divisor());
    for_each_channel_vector<T>(channels, [&](auto d, int64_t channel) HWY_ATTR {
      const auto share = hn::LoadU(d, output.at(at, channel)) / hn::Set(d, divisor);
      window.for_each_position([&](int64_t position) HWY_ATTR {
        T* total = input.at(position, channel);
        hn::StoreU(hn::LoadU(d, total) + share, d, total);
      });
    });
  });
}

template <class T>
void pool_image(const PoolCall& call, const PoolWindows& windows, int64_t channels, Image<T> input,
                Image<T> output, Image<Position<T>> positions) {
  const bool is_max = call.kind == PoolCall::Kind::kMax;
  if (call.gradient) {
    if constexpr (std::is_floating_point_v<T>) {
      is_max ? maximum_gradient(windows, channels, input, output, positions)
             : average_gradient(windows, channels, input, output);
    }
  } else if (!is_max) {
    average(windows, channels, input, output);
  } else {
    (call.indices.defined() ? maximum<T, true> : maximum<T, false>)(windows, channels, input,
                                                                    output, positions);
  }
}

// [batch, channels, positions], if the operand can be seen as Images.
std::optional<Operand> as_images(const Operand& operand) {
  const Shape& sizes = operand.sizes;
  std::optional<Operand> flat =
      operand.view({sizes[0], sizes[1], product(IntList(sizes).drop_first(2))});
  return flat && (sizes[1] == 1 || flat->strides[1] == 1) ? flat : std::nullopt;
}

struct Piece {
  int64_t first_image;
  int64_t images;
  int64_t first_channel;
  int64_t channels;
};

// A piece of an optional operand as Images of T, in place or in a buffer.
template <class T>
class StagedImages {
 public:
  StagedImages(const Operand& operand, const Piece& piece, bool is_read) {
    constexpr DType kDType = std::is_same_v<T, int32_t> ? DType::kInt32 : kComputeDTypeOf<T>;
    if (!operand.defined()) return;
    part_ = operand.narrow(0, piece.first_image, piece.images)
                .narrow(1, piece.first_channel, piece.channels);
    std::optional<Operand> flat = part_.dtype == kDType ? as_images(part_) : std::nullopt;
    if (!flat) {
      const Shape strides = strides_in_order(part_.sizes, channels_last_order(part_.rank()));
      buffer_ = Operand::empty(part_.sizes, strides, kDType, kCpu);
      if (is_read) copy(part_, buffer_);
      flat = as_images(buffer_);
    }
    first_ = {flat->data<T>(), flat->strides[2]};
    image_stride_ = flat->strides[0];
  }

  Image<T> operator[](int64_t image) const {
    return {first_.data + image * image_stride_, first_.pitch};
  }
  void write_back() const {
    if (buffer_.defined()) copy(buffer_, part_);
  }

 private:
  Operand part_;
  Operand buffer_;
  Image<T> first_{};
  int64_t image_stride_ = 0;
};

template <class T>
void pool_piece(const PoolCall& call, const PoolWindows& windows, const Piece& piece) {
  const StagedImages<T> input(call.input, piece, /*is_read=*/!call.gradient);
  const StagedImages<T> output(call.output, piece, /*is_read=*/call.gradient);
  const StagedImages<Position<T>> positions(call.indices, piece, /*is_read=*/call.gradient);
  for (int64_t image = 0; image < piece.images; ++image) {
    pool_image(call, windows, piece.channels, input[image], output[image], positions[image]);
  }
  if (call.gradient) {
    input.write_back();
  } else {
    output.write_back();
    positions.write_back();
  }
}

int64_t channels_per_piece(const PoolCall& call, int64_t plane, int64_t lanes) {
  const int64_t channels = call.input.sizes[1];
  int64_t wanted = ceil_div(kElementsPerPiece, plane);
  if (as_images(call.input)) {
    // Memory is read fastest in whole pixels, so they are cut only to give each thread a piece.
    wanted = std::max(wanted, ceil_div(channels, ceil_div(thread_count(), call.input.sizes[0])));
    return std::min(channels, round_up(wanted, 16));
  }
  return std::min(channels, round_up(wanted, lanes));
}

// The gradient of a maximum gains nothing from vectors. So separate planes of channels are taken
// as images of one channel each, which need no transpose.
std::optional<PoolCall> plane_by_plane(PoolCall call) {
  if (!call.gradient || call.kind != PoolCall::Kind::kMax || as_images(call.input)) return {};
  for (Operand* operand : {&call.input, &call.output, &call.indices}) {
    const IntList sizes = operand->sizes;
    auto planes = operand->view(join({{sizes[0] * sizes[1], 1}, sizes.drop_first(2)}));
    if (!planes) return {};
    *operand = std::move(*planes);
  }
  return call;
}

template <class T>
void pool(const PoolCall& call, const PoolWindows& windows) {
  const int64_t batch = call.input.sizes[0];
  const int64_t channels = call.input.sizes[1];
  const int64_t plane = std::max(windows.input_positions(), windows.output_positions());
  const int64_t width = channels_per_piece(call, plane, kLanes<T>);
  const int64_t images = ceil_div(kElementsPerPiece, width * plane);
  const int64_t across = ceil_div(channels, width);
  parallel_tasks(
      ceil_div(batch, images) * across, thread_count(), [&](int64_t index, int) HWY_ATTR {
        const int64_t image = index / across * images;
        const int64_t channel = index % across * width;
        pool_piece<T>(
            call, windows,
            {image, std::min(images, batch - image), channel, std::min(width, channels - channel)});
      });
}

}  // namespace

void run_pool(const PoolCall& given) {
  const PoolCall call = plane_by_plane(given).value_or(given);
  const PoolWindows windows(call);
  const bool has_wide_positions = windows.input_positions() > std::numeric_limits<int32_t>::max();
  if (!is_floating(call.input.dtype)) {
    pool<int64_t>(call, windows);
  } else if (call.input.dtype == DType::kFloat64 || has_wide_positions) {
    pool<double>(call, windows);
  } else {
    pool<float>(call, windows);
  }
}

}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(run_pool);

void run(const PoolCall& call) { HWY_DYNAMIC_DISPATCH(run_pool)(call); }

}  // namespace trivet::cpu
#endif
