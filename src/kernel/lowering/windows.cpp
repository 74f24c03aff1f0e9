#include "kernel/lowering/windows.h"

#include <algorithm>

#include "kernel/submit.h"

namespace trivet {
namespace {

// Two views of one padded buffer.
struct Canvas {
  Operand image;
  Operand windows;
};

Canvas filled_canvas(IntList sizes, const Window& window, IntList positions, DType dtype,
                     DeviceId device, const Scalar& fill) {
  const int64_t rank = std::ssize(positions);
  Shape padded = sizes;
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t last_start = std::max<int64_t>(positions[i] - 1, 0) * window.stride[i];
    const int64_t reach = last_start + (window.size[i] - 1) * window.dilation[i] + 1;
    padded[2 + i] = std::max(reach, window.padding[i] + sizes[2 + i]);
  }
  const Operand buffer = Operand::empty(padded, dtype, device);
  run_fill(fill, buffer);

  Canvas canvas{buffer, buffer};
  for (int64_t i = 0; i < rank; ++i) {
    canvas.image = canvas.image.narrow(2 + i, window.padding[i], sizes[2 + i]);
    canvas.windows =
        canvas.windows.windows(2 + i, window.size[i], window.stride[i], window.dilation[i])
            .narrow(2 + i, 0, positions[i]);
  }
  return canvas;
}

// The same element of every window; `tap` counts a window's elements in row-major order.
Operand select_tap(Operand windows, IntList window_size, int64_t tap) {
  for (size_t i = window_size.size(); i-- > 0; tap /= window_size[i]) {
    windows = windows.select(windows.rank() - 1, tap % window_size[i]);
  }
  return windows;
}

}  // namespace

Operand padded_windows(const Operand& image, const Window& window, IntList positions, DType dtype,
                       const Scalar& fill) {
  const Canvas canvas = filled_canvas(image.sizes, window, positions, dtype, image.device(), fill);
  run_copy(image, canvas.image);
  return canvas.windows;
}

Operand summed_windows(const Operand& windows, const Window& window, IntList sizes) {
  const IntList positions = IntList(windows.sizes).first(sizes.size()).drop_first(2);
  const Canvas canvas = filled_canvas(sizes, window, positions, windows.dtype, windows.device(), 0);
  // Windows overlap, but no two share the same tap.
  for (int64_t tap = 0; tap < product(window.size); ++tap) {
    const Operand sums = select_tap(canvas.windows, window.size, tap);
    run_map(formula_of([](Value sum, Value entry) { return sum + entry; }), windows.dtype,
            {sums, select_tap(windows, window.size, tap)}, {sums});
  }
  return canvas.image;
}

}  // namespace trivet
