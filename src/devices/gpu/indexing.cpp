// Gather and scatter. Every index is in range already.

#include <algorithm>

#include "devices/gpu/kernels.h"

namespace trivet::gpu {
namespace {

// A thread applies this many updates in turn sooner than they are sorted.
constexpr int64_t kMostUnsorted = 32;
// With a million updates of one element, no thread then takes more than three thousand steps.
constexpr int64_t kStretch = 1024;

constexpr const char* kGather = R"(
  const Index from = at[1] + (Index)indices[at[2]] * indexed_stride;
  *(GLOBAL $pack*)(output + at[0]) = *(GLOBAL $pack*)(source + from);
)";

// A *line* is a set of updates that may collide, and a sorted line is cut into *stretches*. `at` is
// in the updates, the destination, the targets, the line, and the totals of the stretches.
constexpr const char* kScatterMacros = R"(
#define UPDATE(i) (is_sorted ? (Index)order[at[2] + (i)] : (i))
#define TARGET(i) ((Index)targets[at[2] + UPDATE(i)])
#define HAS_ONE_TARGET(i) ((i) + STRETCH <= line_length && TARGET(i) == TARGET((i) + STRETCH - 1))
#define STRETCH_TOTAL(i) stretch_totals[at[4] + (i) / STRETCH]
#define COMBINE(a, b) (assigns ? b : $narrow($combine(reducer, $widen(a), $widen(b))))
)";

// A thread combines a stretch, if all of that has one target.
constexpr const char* kCombineStretch = R"(
  if (!HAS_ONE_TARGET(at[3])) return;
  Element total = 0;
  for (Index i = at[3]; i < at[3] + STRETCH; ++i) {
    LOCATE(line, UPDATE(i), line_at);
    const Element term = updates[at[0] + line_at[0]];
    total = i == at[3] ? term : COMBINE(total, term);
  }
  STRETCH_TOTAL(at[3]) = total;
)";

// A thread applies a whole line or, after a stable sort, those updates of it that have one target.
// So each element is combined in the CPU's order, but for the stretches that have a total.
constexpr const char* kScatter = R"(
  Index target = TARGET(at[3]);
  if (at[3] > 0 && TARGET(at[3] - 1) == target) return;
  Element total = destination[at[1] + target];
  for (Index i = at[3]; i < line_length;) {
    const Index next = TARGET(i);
    if (next != target) {
      if (is_sorted) break;
      destination[at[1] + target] = total;
      target = next;
      total = destination[at[1] + target];
    }
    const bool takes_total = has_stretches && i % STRETCH == 0 && HAS_ONE_TARGET(i);
    LOCATE(line, UPDATE(i), line_at);
    const Element term = takes_total ? STRETCH_TOTAL(i) : updates[at[0] + line_at[0]];
    total = COMBINE(total, term);
    i += takes_total ? STRETCH : 1;
  }
  destination[at[1] + target] = total;
)";

bool varies_along(List<Operand> indices, int64_t dim) {
  return std::ranges::any_of(indices, [&](const Operand& x) { return x.strides[dim] != 0; });
}

DType offset_dtype(const Operand& indexed) {
  return has_narrow_offsets(indexed) ? DType::kInt32 : DType::kInt64;
}

// Writes the offset in `indexed` that the indices stand for. They may repeat where `offsets` has
// the size 1.
void write_offsets(Context& context, List<Operand> indices, const Operand& indexed,
                   const Operand& offsets) {
  Program program{.constants = {0}};
  const auto emit = [&](Opcode opcode, size_t a, size_t b = 0, size_t c = 0) {
    program.instructions.push_back(
        {opcode,
         DType::kInt64,
         {static_cast<uint16_t>(a), static_cast<uint16_t>(b), static_cast<uint16_t>(c)}});
    return program.instructions.size() - 1;
  };
  MapCall map{&program, {}, {offsets}};
  size_t sum = emit(Opcode::kConstant, 0);
  for (size_t i = 0; i < indices.size(); ++i) {
    map.inputs.push_back(indices[i].restrided(offsets.sizes, indices[i].strides));
    map.inputs.push_back(indexed.strides[i]);
    const size_t index = emit(Opcode::kLoad, 2 * i);
    sum = emit(Opcode::kMulAdd, index, emit(Opcode::kLoad, 2 * i + 1), sum);
  }
  program.outputs = {static_cast<uint16_t>(sum)};
  run(context, map);
}

// Whole rows, as an embedding's, move 16 bytes at a time if they are aligned to that.
int gathered_lanes(const Nest& nest, const GatherCall& call) {
  const int64_t size = size_of(call.output.dtype);
  if (nest.inner_strides() != Shape{1, 1, 0}) return 1;
  int64_t bits = reinterpret_cast<int64_t>(call.output.data()) |
                 reinterpret_cast<int64_t>(call.source.data()) | nest.sizes[0] * size;
  for (int64_t dim = 1; dim < nest.rank(); ++dim) {
    bits |= (nest.strides[0][dim] | nest.strides[1][dim]) * size;
  }
  for (size_t i = 0; i < call.indices.size(); ++i) bits |= call.source.strides[i] * size;
  return bits % 16 == 0 ? static_cast<int>(16 / size) : 1;
}

}  // namespace

void run(Context& context, const GatherCall& call) {
  const Shape& sizes = call.output.sizes;
  const bool has_one_index = call.indices.size() == 1;
  Operand indices;
  if (has_one_index) {
    indices = call.indices[0];
  } else {
    Shape distinct = sizes;
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (!varies_along(call.indices, dim)) distinct[dim] = 1;
    }
    indices = context.empty(distinct, offset_dtype(call.source));
    write_offsets(context, call.indices, call.source, indices);
    indices = indices.expand(sizes);
  }
  Nest nest = Nest::following(
      0, sizes,
      {call.output.strides, IntList(call.source.strides).last(sizes.size()), indices.strides});
  const int lanes = gathered_lanes(nest, call);
  nest.pack(lanes);

  const Operand output = as_words(call.output);
  Launch launch(context, "gather");
  launch.array("output", output);
  launch.array("source", as_words(call.source));
  launch.array("indices", indices);
  launch.index("indexed_stride", has_one_index ? call.source.strides[0] : 1);
  launch.constant("LANES", lanes);
  launch.run_over(nest.pad(kUsualRank), [&](Source& source) {
    return substitute(kGather, {{"pack", source.pack(output.dtype, lanes)}});
  });
}

void run(Context& context, const ScatterCall& call) {
  const Operand updates = call.reducer ? call.updates : as_words(call.updates);
  const Operand destination = call.reducer ? call.destination : as_words(call.destination);
  const IntList plain_strides = IntList(destination.strides).last(updates.sizes.size());

  // Updates collide only along the dims in which the destination stands still.
  Shape lines = updates.sizes;
  Shape line(lines.size(), 1);
  Shape distinct = updates.sizes;
  Shape outer_dims;
  Shape line_dims;
  int64_t closest = INT64_MAX;  // of a line's updates in memory
  for (int64_t dim = 0; dim < updates.rank(); ++dim) {
    const bool collides = plain_strides[dim] == 0;
    (collides ? line_dims : outer_dims).push_back(dim);
    if (collides) std::swap(line[dim], lines[dim]);
    if (!collides && !varies_along(call.indices, dim)) distinct[dim] = 1;
    if (line[dim] > 1) closest = std::min(closest, std::abs(updates.strides[dim]));
  }
  const int64_t length = product(line);
  const Operand targets =
      Operand::empty(distinct, strides_in_order(distinct, join({outer_dims, line_dims})),
                     offset_dtype(destination), context.device);
  write_offsets(context, call.indices, destination, targets);

  const bool is_sorted =
      length > kMostUnsorted && length <= kLongestSort && product(lines) < kBusyThreads / 8;
  const Operand rows = targets.restrided({targets.numel() / length, length}, {length, 1});
  const Operand order = is_sorted ? sorted_positions(context, rows, /*descending=*/false, length)
                                  : context.empty({1}, DType::kInt32);

  // Halves are rounded after each update, so another order would give quite another sum.
  const bool has_stretches = is_sorted && length >= 2 * kStretch && !is_half(updates.dtype);
  const Operand stretch_totals =
      has_stretches ? context.empty(join({lines, {length / kStretch}}), updates.dtype) : updates;

  // With a thread for `count` places in each line, `step` apart.
  const auto run_at_places = [&](const char* name, const char* body, int64_t count, int64_t step) {
    const Shape zeros(lines.size(), 0);
    const IntList total_strides =
        has_stretches ? IntList(stretch_totals.strides).drop_last(1) : IntList(zeros);
    // The last operand only decides the order of the threads.
    Nest nest = Nest::following(
        5, join({lines, {count}}),
        {join({updates.strides, {0}}), join({plain_strides, {0}}),
         join({targets.expand(updates.sizes).strides, {0}}), join({zeros, {step}}),
         join({total_strides, {0}}), join({updates.strides, {is_sorted ? closest * step : 0}})});
    nest.strides.pop_back();
    Launch launch(context, name);
    launch.type("Element", updates.dtype);
    launch.array("updates", updates);
    launch.array("destination", destination);
    launch.array("targets", targets);
    launch.array("order", order);
    launch.array("stretch_totals", stretch_totals);
    launch.nest("line", Nest::row_major(line, {updates.strides}).pad(kUsualRank));
    launch.constant("STRETCH", kStretch);
    launch.index("line_length", length);
    launch.option("is_sorted", is_sorted);
    launch.option("has_stretches", has_stretches);
    launch.option("assigns", !call.reducer);
    launch.option("reducer", call.reducer.value_or(Reducer::kSum));
    launch.run_over(nest.pad(kUsualRank), [&](Source& source) {
      const DType type = compute_dtype(updates.dtype);
      source.define("scatter",
                    substitute(kScatterMacros, {{"widen", source.conversion(updates.dtype, type)},
                                                {"narrow", source.conversion(type, updates.dtype)},
                                                {"combine", source.combination(type)}}));
      return std::string(body);
    });
  };
  if (has_stretches) {
    run_at_places("combine stretches", kCombineStretch, length / kStretch, kStretch);
  }
  run_at_places("scatter", kScatter, is_sorted ? length : 1, 1);
}

}  // namespace trivet::gpu
