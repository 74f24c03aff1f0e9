#include "kernel/pool_spans.h"

#include <algorithm>

namespace trivet {
namespace {

PoolSpan adaptive_span(int64_t output, int64_t input_size, int64_t output_size) {
  const int64_t begin = output * input_size / output_size;
  const int64_t end = ceil_div((output + 1) * input_size, output_size);
  return {begin, end, 1, static_cast<double>(end - begin)};
}

PoolSpan sliding_span(const PoolCall& call, int64_t dim, int64_t output, int64_t input_size) {
  const int64_t padding = call.window.padding[dim];
  const int64_t step = call.window.dilation[dim];
  const int64_t start = output * call.window.stride[dim] - padding;
  const int64_t stop = start + call.window.size[dim] * step;
  const int64_t begin = start < 0 ? start + round_up(-start, step) : start;
  const int64_t end = std::min(stop, input_size);
  const int64_t counted =
      call.counts_padding ? std::min(stop, input_size + padding) - start : end - begin;
  return {begin, end, step, static_cast<double>(counted)};
}

}  // namespace

PoolWindows::PoolWindows(const PoolCall& call) {
  const int64_t dims = call.input.rank() - 2;
  for (int64_t dim = 0; dim < 3 - dims; ++dim) spans_[dim] = {{0, 1, 1, 1}};
  for (int64_t dim = dims - 1; dim >= 0; --dim) {
    const int64_t input_size = call.input.sizes[dim + 2];
    const int64_t output_size = call.output.sizes[dim + 2];
    const int64_t scale = input_positions_;
    std::vector<PoolSpan>& spans = spans_[3 - dims + dim];
    spans.reserve(output_size);
    for (int64_t i = 0; i < output_size; ++i) {
      PoolSpan span = call.window.size.empty() ? adaptive_span(i, input_size, output_size)
                                               : sliding_span(call, dim, i, input_size);
      if (call.divisor != 0) span.divisor = dim == 0 ? static_cast<double>(call.divisor) : 1;
      spans.push_back({span.begin * scale, span.end * scale, span.step * scale, span.divisor});
    }
    input_positions_ *= input_size;
    output_positions_ *= output_size;
  }
}

}  // namespace trivet
