// Pooling, with a thread for each element that is written. A gradient's thread looks for the
// windows that hold its element, so nothing is scattered. The windows are kernel/pool_spans.h's.

#include "devices/gpu/kernels.h"

namespace trivet::gpu {
namespace {

// Every call has three spatial dims here. Those before FIRST_DIM have one element, and the compiler
// drops their loops. `at` is in the input, the output and the indices, and then the coordinates.
constexpr const char* kFunctions = R"(
#define FOR_EACH_DIM(d) UNROLL for (int d = FIRST_DIM; d < 3; ++d)
#define OFFSET(strides) (z * strides.at[0] + y * strides.at[1] + x * strides.at[2])
#define FLAT(z, y, x) (((z) * input_size.at[1] + (y)) * input_size.at[2] + (x))
#define FOR_EACH_PLACE(begin, end, gap)                 \
  for (Index z = begin[0]; z < end[0]; z += gap[0])     \
    for (Index y = begin[1]; y < end[1]; y += gap[1])   \
      for (Index x = begin[2]; x < end[2]; x += gap[2])
// The inputs that output `o` covers along dim `d`, and what an average counts of them.
#define SPAN(d, o) \
  (is_adaptive ? adaptive_span(o, input_size.at[d], output_size.at[d]) \
               : sliding_span((o) * stride.at[d] - padding.at[d], window.at[d], dilation.at[d], \
                              input_size.at[d], counts_padding ? padding.at[d] : -1))
typedef struct { Index begin, end, counted; } Span;
FUNCTION Span adaptive_span(Index o, Index from, Index to) {
  Span span;
  span.begin = (Index)((i64)o * from / to);
  span.end = (Index)((((i64)o + 1) * from + to - 1) / to);
  span.counted = span.end - span.begin;
  return span;
}
FUNCTION Span sliding_span(Index start, Index taps, Index gap, Index size, Index counted_padding) {
  Span span;
  const Index stop = start + taps * gap;
  span.begin = start < 0 ? start + (gap - 1 - start) / gap * gap : start;
  span.end = lesser(stop, size);
  span.counted =
      counted_padding < 0 ? span.end - span.begin : lesser(stop, size + counted_padding) - start;
  return span;
}
)";

constexpr const char* kPool = R"(
  Index begin[3] = {0, 0, 0}, end[3] = {1, 1, 1}, gap[3] = {1, 1, 1};
  i64 counted = 1;
  bool is_empty = false;
  FOR_EACH_DIM(d) {
    const Span span = SPAN(d, at[3 + d]);
    begin[d] = span.begin;
    end[d] = span.end;
    gap[d] = dilation.at[d];
    counted *= span.counted;
    is_empty = is_empty || span.begin >= span.end;
  }
  Value result = is_max ? lowest : 0;
  Index place = is_empty ? FLAT(input_size.at[0], 0, 0) : FLAT(begin[0], begin[1], begin[2]);
  FOR_EACH_PLACE(begin, end, gap) {
    const Value value = $load(input, input_dtype, at[0] + OFFSET(input_stride));
    if (!is_max) {
      result = $add(result, value);
    } else if (value > result || value != value) {
      result = value;
      place = FLAT(z, y, x);
    }
  }
  if (!is_max) result = $divide(result, (Value)(divisor != 0 ? divisor : counted));
  $store(output, output_dtype, at[1], result);
  if (has_indices) $store_index(indices, indices_dtype, at[2], place);
)";

constexpr const char* kPoolGradient = R"(
  Index begin[3] = {0, 0, 0}, end[3] = {1, 1, 1};
  const Index gap[3] = {1, 1, 1};
  FOR_EACH_DIM(d) {
    if (is_adaptive) {
      const Span span = adaptive_span(at[3 + d], output_size.at[d], input_size.at[d]);
      begin[d] = span.begin;
      end[d] = span.end;
    } else {
      const Index latest = at[3 + d] + padding.at[d];
      const Index earliest = latest - (window.at[d] - 1) * dilation.at[d];
      begin[d] = earliest <= 0 ? 0 : (earliest - 1) / stride.at[d] + 1;
      end[d] = lesser(latest / stride.at[d] + 1, output_size.at[d]);
    }
  }
  Value sum = 0;
  FOR_EACH_PLACE(begin, end, gap) {
    if (is_max && $load_index(indices, indices_dtype, at[2] + OFFSET(indices_stride)) !=
                      FLAT(at[3], at[4], at[5])) {
      continue;
    }
    Value share = $load(output, output_dtype, at[1] + OFFSET(output_stride));
    if (!is_max) {
      const Index place[3] = {z, y, x};
      i64 counted = 1;
      FOR_EACH_DIM(d) counted *= SPAN(d, place[d]).counted;
      share = $divide(share, (Value)(divisor != 0 ? divisor : counted));
    }
    sum = $add(sum, share);
  }
  $store(input, input_dtype, at[0], sum);
)";

Shape in_three_dims(IntList spatial, int64_t missing) {
  return join({Shape(3 - spatial.size(), missing), spatial});
}

Shape spatial_part(IntList all, int64_t missing) {
  return in_three_dims(all.drop_first(2), missing);
}

Nest written_positions(const PoolCall& call, const Operand& indices) {
  // An operand that is read moves only with the batch and the channel.
  const auto strides_of = [](const Operand& operand, bool is_written) {
    return join({IntList(operand.strides).first(2),
                 is_written ? spatial_part(operand.strides, 0) : Shape(3, 0)});
  };
  const Shape& sizes = (call.gradient ? call.input : call.output).sizes;
  return Nest::following(call.gradient ? 0 : 1,
                         join({IntList(sizes).first(2), spatial_part(sizes, 1)}),
                         {strides_of(call.input, call.gradient),
                          strides_of(call.output, !call.gradient),
                          strides_of(indices, !call.gradient),
                          {0, 0, 1, 0, 0},
                          {0, 0, 0, 1, 0},
                          {0, 0, 0, 0, 1}});
}

}  // namespace

void run(Context& context, const PoolCall& call) {
  const DType type = compute_dtype(call.input.dtype);
  const Operand& indices = call.indices.defined() ? call.indices : call.output;
  const bool is_large = !context.is_small(call.input.numel());
  Launch launch(context, call.gradient ? "pool's gradient" : "pool");
  const auto add_image = [&](Name name, Name dtype, Name stride, const Operand& image) {
    launch.bytes(name, image);
    launch.option(dtype, image.dtype, is_large);
    launch.indices(stride, spatial_part(image.strides, 0));
  };
  add_image("input", "input_dtype", "input_stride", call.input);
  add_image("output", "output_dtype", "output_stride", call.output);
  add_image("indices", "indices_dtype", "indices_stride", indices);
  launch.indices("input_size", spatial_part(call.input.sizes, 1));
  launch.indices("output_size", spatial_part(call.output.sizes, 1));

  const Window& window = call.window;
  launch.indices("window", in_three_dims(window.size, 1));
  launch.indices("stride", in_three_dims(window.stride, 1));
  launch.indices("padding", in_three_dims(window.padding, 0));
  launch.indices("dilation", in_three_dims(window.dilation, 1));
  for (size_t i = 0; i < window.size.size(); ++i) {
    launch.reach(call.input.sizes[2 + i] + 2 * window.padding[i] + window.stride[i] +
                 window.size[i] * window.dilation[i]);
  }
  launch.reach(call.input.numel());
  launch.constant("FIRST_DIM", is_large ? 5 - call.input.rank() : 0);
  launch.option("is_max", call.kind == PoolCall::Kind::kMax, is_large);
  launch.option("is_adaptive", window.size.empty(), is_large);
  launch.option("has_indices", call.indices.defined());
  launch.option("counts_padding", call.counts_padding);
  launch.type("Value", type);
  launch.number("divisor", call.divisor, DType::kInt64);
  launch.number(
      "lowest",
      is_floating(type) ? identity_of(Reducer::kMax, type) : lowest_value(call.input.dtype), type);

  Nest positions = written_positions(call, indices);
  launch.run_over(positions.pad(is_large ? kUsualRank : 5), [&](Source& source) {
    source.define("spans", kFunctions);
    const Opcode division = is_floating(type) ? Opcode::kDiv : Opcode::kTruncDiv;
    return substitute(call.gradient ? kPoolGradient : kPool,
                      {{"load", source.load(type)},
                       {"store", source.store(type)},
                       {"load_index", source.load(DType::kInt64)},
                       {"store_index", source.store(DType::kInt64)},
                       {"add", source.operation(Opcode::kAdd, type)},
                       {"divide", source.operation(division, type)}});
  });
}

}  // namespace trivet::gpu
