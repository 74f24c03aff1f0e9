// Ops that move the patches of an image into channels, and back.

#include "ops/patches.inc"

#include "autograd/tape.h"
#include "kernel/lowering/windows.h"
#include "kernel/submit.h"
#include "ops/complex.h"
#include "ops/copy.h"
#include "ops/support/checks.h"
#include "ops/view.h"

namespace trivet {
namespace {

// Low enough that the product of two of them, and a few sums, cannot overflow.
constexpr int64_t kLargestSetting = std::numeric_limits<int32_t>::max();

Shape pair_of(IntList values, const char* name, int64_t least) {
  TRIVET_CHECK(values.size() == 2, "{} must have 2 items, got {}", name, values);
  for (const int64_t value : values) {
    TRIVET_CHECK(value >= least && value <= kLargestSetting, "{} must be from {} to {}, got {}",
                 name, least, kLargestSetting, values);
  }
  return values;
}

// Relates images [n, c, h, w] to their sliding windows, as columns [n, c * taps, positions].
class Columns {
 public:
  Columns(IntList image_size, IntList kernel_size, IntList dilation, IntList padding,
          IntList stride)
      : image_size_(image_size),
        window_{pair_of(kernel_size, "kernel_size", 1), pair_of(stride, "stride", 1),
                pair_of(padding, "padding", 0), pair_of(dilation, "dilation", 1)} {
    for (size_t dim = 0; dim < 2; ++dim) {
      const int64_t slack =
          image_size[dim] + 2 * padding[dim] - dilation[dim] * (kernel_size[dim] - 1) - 1;
      TRIVET_CHECK(slack >= 0, "a window of {} with dilation {} does not fit in {} with padding {}",
                   kernel_size, dilation, image_size, padding);
      positions_.push_back(slack / stride[dim] + 1);
    }
  }

  int64_t taps() const { return product(window_.size); }
  int64_t positions() const { return checked_product(positions_); }

  Tensor unfold(const Tensor& image) const {
    Tensor columns =
        image.new_empty({image.size(0), checked_product({image.size(1), taps()}), positions()});
    run_copy(padded_windows(image.operand(), window_, positions_, image.dtype(), 0),
             as_windows(columns));
    if (Tape tape{"Im2Col", {image}}) {
      tape.record(columns, [*this](const Backward& pass) { return Gradients{fold(pass.grad())}; });
    }
    return columns;
  }

  Tensor fold(const Tensor& columns) const {
    if (is_complex(columns.dtype())) return complex(fold(real(columns)), fold(imag(columns)));
    Tensor image =
        columns.new_empty(join({{columns.size(0), columns.size(1) / taps()}, image_size_}));
    run_copy(summed_windows(as_windows(columns), window_, image.sizes()), image.operand());
    if (Tape tape{"Col2Im", {columns}}) {
      tape.record(image, [*this](const Backward& pass) { return Gradients{unfold(pass.grad())}; });
    }
    return image;
  }

 private:
  // A view as [n, c, positions..., taps...].
  Operand as_windows(const Tensor& columns) const {
    return columns.operand()
        .split_dim(2, positions_[0], positions_[1])
        .split_dim(1, columns.size(1) / taps(), taps())
        .split_dim(2, window_.size[0], window_.size[1])
        .permute({0, 1, 4, 5, 2, 3});
  }

  Shape image_size_;
  Window window_;
  Shape positions_;
};

// Splits the last three dims of `input` into `parts`, and copies those in `order` into `sizes`.
Tensor reordered(const Tensor& input, IntList parts, IntList order, IntList sizes) {
  const IntList batch = IntList(input.sizes()).drop_last(3);
  const Tensor split = reshape(input, join({{product(batch)}, parts}));
  const Tensor copy = clone(permute(split, join({{0}, order})), MemoryFormat::kContiguous);
  const Tensor result = view(copy, join({batch, sizes}));
  return input.dim() == 4 ? contiguous(result, input.operand().suggested_format()) : result;
}

void check_shuffle(const Tensor& input, int64_t factor) {
  TRIVET_CHECK(input.dim() >= 3, "input must have at least 3 dims, got sizes {}", input.sizes());
  TRIVET_CHECK(factor > 0 && factor <= kLargestSetting, "the factor must be from 1 to {}, got {}",
               kLargestSetting, factor);
}

}  // namespace

TRIVET_OP(im2col,
          "unfold(Tensor input, int[2] kernel_size, int[2] dilation=1, int[2] padding=0, "
          "int[2] stride=1) -> Tensor",
          functional) {
  TRIVET_CHECK(
      (input.dim() == 3 || input.dim() == 4) && product(IntList(input.sizes()).last(3)) > 0,
      "input must be an image or a batch of images, got sizes {}", input.sizes());
  if (input.dtype() != DType::kBool) check_inexact(input, "input");
  const Columns columns(IntList(input.sizes()).last(2), kernel_size, dilation, padding, stride);
  return input.dim() == 4 ? columns.unfold(input)
                          : select(columns.unfold(unsqueeze(input, 0)), 0, 0);
}

TRIVET_OP(col2im,
          "fold(Tensor input, int[2] output_size, int[2] kernel_size, int[2] dilation=1, "
          "int[2] padding=0, int[2] stride=1) -> Tensor",
          functional) {
  TRIVET_CHECK(input.dim() == 2 || input.dim() == 3, "input must have 2 or 3 dims, got sizes {}",
               input.sizes());
  check_inexact(input, "input");
  const Columns columns(pair_of(output_size, "output_size", 1), kernel_size, dilation, padding,
                        stride);
  TRIVET_CHECK(input.size(-2) > 0 && input.size(-2) % columns.taps() == 0 &&
                   input.size(-1) == columns.positions(),
               "input must have {} columns, each a multiple of {} long, got sizes {}",
               columns.positions(), columns.taps(), input.sizes());
  return input.dim() == 3 ? columns.fold(input) : select(columns.fold(unsqueeze(input, 0)), 0, 0);
}

TRIVET_OP(pixel_shuffle, "pixel_shuffle(Tensor input, int upscale_factor) -> Tensor", function,
          functional) {
  check_shuffle(input, upscale_factor);
  const int64_t factor = upscale_factor;
  TRIVET_CHECK(input.size(-3) % (factor * factor) == 0,
               "the square of the factor {} must divide the {} channels", factor, input.size(-3));
  const int64_t channels = input.size(-3) / (factor * factor);
  const int64_t height = input.size(-2);
  const int64_t width = input.size(-1);
  return reordered(input, {channels, factor, factor, height, width}, {1, 4, 2, 5, 3},
                   {channels, checked_product({height, factor}), checked_product({width, factor})});
}

TRIVET_OP(pixel_unshuffle, "pixel_unshuffle(Tensor input, int downscale_factor) -> Tensor",
          function, functional) {
  check_shuffle(input, downscale_factor);
  const int64_t factor = downscale_factor;
  TRIVET_CHECK(input.size(-2) % factor == 0 && input.size(-1) % factor == 0,
               "the factor {} must divide the height and the width, got sizes {}", factor,
               input.sizes());
  const int64_t channels = input.size(-3);
  const int64_t height = input.size(-2) / factor;
  const int64_t width = input.size(-1) / factor;
  return reordered(input, {channels, height, factor, width, factor}, {1, 3, 5, 2, 4},
                   {checked_product({channels, factor, factor}), height, width});
}

TRIVET_OP(channel_shuffle, "channel_shuffle(Tensor input, int groups) -> Tensor", function,
          functional) {
  check_shuffle(input, groups);
  TRIVET_CHECK(input.size(1) % groups == 0, "{} groups must divide the {} channels", groups,
               input.size(1));
  const Tensor grouped = unflatten(input, 1, {groups, input.size(1) / groups});
  const Tensor copy = clone(transpose(grouped, 1, 2), MemoryFormat::kContiguous);
  return contiguous(view(copy, input.sizes()), input.operand().suggested_format());
}

}  // namespace trivet
