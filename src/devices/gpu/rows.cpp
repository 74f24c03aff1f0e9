// The calls that work along the last dim: arg-reduce, scan and sort. Each has one kernel for a
// compute type, and takes its dtypes as arguments.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "devices/gpu/kernels.h"

namespace trivet::gpu {
namespace {

// What a thread of a scan, a tile's sort and a merge takes at a time.
constexpr int kScanned = 4;
constexpr int kSortedInTile = 4;
constexpr int kMerged = 8;

// The rows of some operands, of which the first is the input. The others may lack the last dim.
Nest rows_of(List<const Operand*> operands) {
  const IntList sizes = IntList(operands[0]->sizes).drop_last(1);
  SmallVector<Shape, 4> strides;
  for (const Operand* operand : operands) {
    strides.emplace_back(IntList(operand->strides).first(sizes.size()));
  }
  return Nest::following(0, sizes, strides).pad(kUsualRank);
}

Teams teams_for(const Context& context, const Operand& input, const Nest& rows, int64_t length) {
  const int64_t across = std::abs(rows.strides[0][0]);
  return {context.capabilities().group_size, rows.count(), length,
          across == 0 || std::abs(input.strides.back()) <= across};
}

void add_input(Launch& launch, const Operand& input, DType type) {
  launch.type("Value", type);
  launch.bytes("input", input);
  launch.option("input_dtype", input.dtype);
  launch.index("input_stride", input.strides.back());
}

// ---- Order ----

// Unsigned keys, in the order of the values or its reverse. The two zeros have one key.
class Order {
 public:
  Order(DType dtype, bool is_reversed, bool nan_stays_highest)
      : dtype_(dtype),
        reversal_(is_reversed ? -1 : 0),
        nan_key_(nan_stays_highest ? -1 : ~reversal_) {}

  DType key_dtype() const { return size_of(dtype_) == 8 ? DType::kUInt64 : DType::kUInt32; }

  void add_arguments(Launch& launch) const {
    const int64_t sign = size_of(dtype_) == 8 ? INT64_MIN : INT32_MIN;
    launch.type("Key", key_dtype());
    launch.number("flip", reversal_ ^ (info(dtype_).is_signed ? sign : 0), DType::kInt64);
    launch.number("nan_key", nan_key_, DType::kInt64);
  }

  // Defines KEY_AT(offset in the input).
  void define(Source& source) const {
    static constexpr const char* kOfInteger = R"(
FUNCTION Key $name(Value a, Key flip, Key nan_key) { return (Key)a ^ flip; })";
    static constexpr const char* kOfFloat = R"(
FUNCTION Key $name(Value a, Key flip, Key nan_key) {
  const Key magnitude = bits_of_$T(a) << 1 >> 1;
  const bool is_negative = magnitude != bits_of_$T(a);
  return a != a ? nan_key : (is_negative ? 0 - magnitude : magnitude) ^ flip;
})";
    static constexpr const char* kMacro = R"(
#define KEY_AT(at) $name($load(input, input_dtype, at), (Key)flip, (Key)nan_key)
)";
    const DType type = compute_dtype(dtype_);
    source.define("order_key",
                  substitute(std::string(is_floating(type) ? kOfFloat : kOfInteger) + kMacro,
                             {{"T", type_name(type)}, {"load", source.load(type)}}));
  }

 private:
  DType dtype_;
  int64_t reversal_;
  int64_t nan_key_;
};

// ---- Arg-reduce ----

// A row's candidates are all of its elements, or the winners of its pieces.
constexpr const char* kArgReduce = R"(
  SHARED Key shared_keys[GROUP_SIZE];
  SHARED Index shared_places[GROUP_SIZE];
  LOCATE(rows, row, at);
  Key best = 0;
  Index place = input_length;
  for (Index i = begin + member; i < end; i += team_size) {
    const Index candidate = has_candidates ? (Index)candidates[row * row_length + i] : i;
    const Key key = KEY_AT(at[0] + candidate * input_stride);
    if (key > best || place == input_length) {
      best = key;
      place = candidate;
    }
  }
  shared_keys[THREAD] = best;
  shared_places[THREAD] = place;
  for (Index half_team = team_size / 2; half_team > 0; half_team /= 2) {
    BARRIER();
    if (member < half_team) {
      const Key key = shared_keys[THREAD + half_team * member_stride];
      const Index candidate = shared_places[THREAD + half_team * member_stride];
      if (key > best || (key == best && candidate < place)) {
        shared_keys[THREAD] = best = key;
        shared_places[THREAD] = place = candidate;
      }
    }
  }
  if (!has_row || member != 0) return;
  winners[pieces > 1 ? row * pieces + piece : at[1]] = place;
  if (has_values && pieces == 1) {
    $store(values, values_dtype, at[2], $load(input, input_dtype, at[0] + place * input_stride));
  }
)";

// ---- Scan ----

// The team takes a stretch of its piece at a time. With several pieces it runs twice: for their
// totals, and then for the results, starting from the scanned totals.
constexpr const char* kScan = R"(
  SHARED Total shared[GROUP_SIZE];
  LOCATE(rows, row, at);
  Total carry = writes_results && piece > 0 ? totals[row * pieces + piece - 1] : identity;
  for (Index stretch = 0; stretch < piece_length; stretch += team_size * SCANNED) {
    const Index first = begin + stretch + member * SCANNED;
    Total own[SCANNED];
    Total total = identity;
    UNROLL for (int i = 0; i < SCANNED; ++i) {
      if (first + i < end) {
        const Value term = $load(input, input_dtype, at[0] + (first + i) * input_stride);
        total = $combine(reducer, total, term);
      }
      own[i] = total;
    }
    shared[THREAD] = total;
    BARRIER();
    for (Index back = 1; back < team_size; back *= 2) {
      if (member >= back) total = $combine(reducer, shared[THREAD - back * member_stride], total);
      BARRIER();
      shared[THREAD] = total;
      BARRIER();
    }
    const Total before =
        member > 0 ? $combine(reducer, carry, shared[THREAD - member_stride]) : carry;
    carry = $combine(reducer, carry, shared[THREAD + (team_size - 1 - member) * member_stride]);
    UNROLL for (int i = 0; i < SCANNED; ++i) {
      if (writes_results && first + i < end) {
        $store(output, output_dtype, at[1] + (first + i) * output_stride,
               (Value)$combine(reducer, before, own[i]));
      }
    }
    BARRIER();
  }
  if (!writes_results && has_row && member == 0) totals[row * pieces + piece] = carry;
)";

// ---- Sort ----

// A bitonic network sorts each run of a tile in shared memory. Ties go by position, so it is
// stable.
constexpr const char* kSortRuns = R"(
  SHARED Key tile_keys[TILE];
  SHARED u32 tile_places[TILE];
  const Index first_run = (Index)GROUP * (TILE / run_length);
  for (int i = THREAD; i < TILE; i += GROUP_SIZE) {
    const Index run = first_run + i / run_length, row = run / runs_in_row;
    const Index place = run % runs_in_row * run_length + i % run_length;
    Key key = ~(Key)0;
    if (row < row_count && place < row_length) {
      LOCATE(rows, row, at);
      key = KEY_AT(at[0] + place * input_stride);
    }
    tile_keys[i] = key;
    tile_places[i] = (u32)place;
  }
  BARRIER();
  for (int sorted = 1, gap = 1; sorted < run_length;) {
    for (int pair = THREAD; pair < TILE / 2; pair += GROUP_SIZE) {
      const int low = 2 * pair - (pair & (gap - 1));
      const int high = gap == sorted ? low ^ (2 * gap - 1) : low + gap;
      const Key a = tile_keys[low], b = tile_keys[high];
      const u32 from_a = tile_places[low], from_b = tile_places[high];
      if (a > b || (a == b && from_a > from_b)) {
        tile_keys[low] = b;
        tile_keys[high] = a;
        tile_places[low] = from_b;
        tile_places[high] = from_a;
      }
    }
    sorted = gap == 1 ? 2 * sorted : sorted;
    gap = gap == 1 ? sorted : gap / 2;
    BARRIER();
  }
  for (int i = THREAD; i < TILE; i += GROUP_SIZE) {
    const Index run = first_run + i / run_length, row = run / runs_in_row;
    const Index place = run % runs_in_row * run_length + i % run_length;
    if (row < row_count && place < row_length) {
      keys[row * row_length + place] = tile_keys[i];
      places[row * row_length + place] = (i32)tile_places[i];
    }
  }
)";

// Merges pairs of runs, as far as the first `wanted` of each. A thread finds by bisection how many
// of the results before its own come from the left run.
constexpr const char* kMergeRuns = R"(
  const Index done = at[1] & (run_length - 1 + run_length);
  const Index rest = row_length - (at[1] - done);
  const Index left_length = lesser(lesser(rest, run_length), wanted);
  const Index right_length = lesser(lesser(greater(rest - run_length, 0), run_length), wanted);
  const Index result_length = lesser(left_length + right_length, wanted);
  if (done >= result_length) return;
  const Index left = at[0] + at[1] - done, right = left + lesser(rest, run_length);
  Index low = greater(done - right_length, 0), high = lesser(done, left_length);
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    if (keys[left + middle] <= keys[right + (done - 1 - middle)]) low = middle + 1;
    else high = middle;
  }
  for (Index i = low, j = done - low; i + j < lesser(done + MERGED, result_length);) {
    const Index to = left + i + j;
    const bool takes_left =
        j >= right_length || (i < left_length && keys[left + i] <= keys[right + j]);
    const Index from = takes_left ? left + i++ : right + j++;
    merged_keys[to] = keys[from];
    merged_places[to] = places[from];
  }
)";

// Contiguous, with the input's sizes.
struct Runs {
  Runs(const Context& context, IntList sizes, DType key_dtype)
      : keys(context.empty(sizes, key_dtype)), places(context.empty(sizes, DType::kInt32)) {}

  Operand keys;
  Operand places;
};

// Returns the length of a run.
int64_t sort_runs(Context& context, const Operand& input, const Order& order, const Runs& runs) {
  const int64_t tile = context.capabilities().group_size * kSortedInTile;
  const int64_t length = input.sizes.back();
  const int64_t run_length = std::min<int64_t>(std::bit_ceil<uint64_t>(length), tile);
  const int64_t runs_in_row = ceil_div(length, run_length);
  Nest rows =
      Nest::row_major(IntList(input.sizes).drop_last(1), {IntList(input.strides).drop_last(1)});
  Launch launch(context, "sort runs");
  add_input(launch, input, compute_dtype(input.dtype));
  order.add_arguments(launch);
  launch.nest("rows", rows.pad(kUsualRank));
  launch.constant("TILE", tile);
  launch.index("row_count", rows.count());
  launch.index("row_length", length);
  launch.index("run_length", run_length);
  launch.index("runs_in_row", runs_in_row);
  launch.array("keys", runs.keys);
  launch.array("places", runs.places);
  launch.run(ceil_div(rows.count() * runs_in_row * run_length, tile), [&](Source& source) {
    order.define(source);
    return std::string(kSortRuns);
  });
  return run_length;
}

void merge_runs(Context& context, const Runs& runs, int64_t run_length, int64_t wanted,
                const Runs& merged) {
  const int64_t length = runs.keys.sizes.back();
  Launch launch(context, "merge runs");
  launch.constant("MERGED", kMerged);
  launch.index("row_length", length);
  launch.index("run_length", run_length);
  launch.index("wanted", wanted);
  launch.array("keys", runs.keys);
  launch.array("places", runs.places);
  launch.array("merged_keys", merged.keys);
  launch.array("merged_places", merged.places);
  const Nest stretches{{ceil_div(length, kMerged), runs.keys.numel() / length},
                       {{0, length}, {kMerged, 0}}};
  launch.run_over(stretches, [](Source&) { return std::string(kMergeRuns); });
}

}  // namespace

void run(Context& context, const ArgReduceCall& call) {
  const Operand& input = call.input;
  const Operand& values = call.values.defined() ? call.values : call.indices;
  const DType type = compute_dtype(input.dtype);
  const Order order(input.dtype, call.reducer == Reducer::kMin, /*nan_stays_highest=*/true);
  const Nest rows = rows_of({&input, &call.indices, &values});
  for (Operand candidates;;) {
    const Teams teams =
        teams_for(context, input, rows, (candidates.defined() ? candidates : input).sizes.back());
    const Operand winners =
        teams.pieces > 1 ? context.empty({teams.rows, teams.pieces}, DType::kInt64) : call.indices;
    Launch launch(context, "arg-reduce");
    launch.teams(teams);
    launch.nest("rows", rows);
    add_input(launch, input, type);
    order.add_arguments(launch);
    launch.index("input_length", input.sizes.back());
    launch.option("has_candidates", candidates.defined());
    launch.array("candidates", candidates.defined() ? candidates : winners);
    launch.array("winners", winners);
    launch.option("has_values", call.values.defined());
    launch.bytes("values", values);
    launch.option("values_dtype", values.dtype);
    launch.run(teams.groups, [&](Source& source) {
      order.define(source);
      return substitute(kArgReduce, {{"load", source.load(type)}, {"store", source.store(type)}});
    });
    if (teams.pieces == 1) return;
    candidates = winners;
  }
}

void run(Context& context, const ScanCall& call) {
  const DType type = compute_dtype(call.output.dtype);
  // As on the CPU, so that a float32 total does not stop growing at 2^24 times its terms.
  const DType total_type =
      is_floating(type) && context.capabilities().has_float64 ? DType::kFloat64 : type;
  const bool adds_floats = call.reducer == Reducer::kSum && is_floating(type);
  const Nest rows = rows_of({&call.input, &call.output});
  const Teams teams = teams_for(context, call.input, rows, call.input.sizes.back());
  const Operand totals =
      context.empty({teams.pieces > 1 ? teams.rows : 1, teams.pieces}, total_type);
  const auto scan_pieces = [&](bool writes_results) {
    Launch launch(context, "scan");
    launch.teams(teams);
    launch.nest("rows", rows);
    add_input(launch, call.input, type);
    launch.type("Total", total_type);
    launch.constant("SCANNED", kScanned);
    launch.option("reducer", call.reducer);
    launch.number("identity", adds_floats ? -0.0 : identity_of(call.reducer, type), total_type);
    launch.option("writes_results", writes_results);
    launch.array("totals", totals);
    launch.bytes("output", call.output);
    launch.option("output_dtype", call.output.dtype);
    launch.index("output_stride", call.output.strides.back());
    launch.run(teams.groups, [&](Source& source) {
      return substitute(kScan, {{"load", source.load(type)},
                                {"store", source.store(type)},
                                {"combine", source.combination(total_type)}});
    });
  };
  if (teams.pieces > 1) {
    scan_pieces(/*writes_results=*/false);
    run(context, ScanCall{totals, call.reducer, totals});
  }
  scan_pieces(/*writes_results=*/true);
}

Operand sorted_positions(Context& context, const Operand& input, bool descending, int64_t count) {
  const Order order(input.dtype, descending, /*nan_stays_highest=*/false);
  Runs runs(context, input.sizes, order.key_dtype());
  Runs merged(context, input.sizes, order.key_dtype());
  for (int64_t run_length = sort_runs(context, input, order, runs); run_length < input.sizes.back();
       run_length *= 2) {
    merge_runs(context, runs, run_length, count, merged);
    std::swap(runs, merged);
  }
  return runs.places;
}

void run(Context& context, const SortCall& call) {
  const int64_t last = call.input.rank() - 1;
  const int64_t count = call.indices.sizes[last];
  const Operand positions =
      sorted_positions(context, call.input, call.descending, count).narrow(last, 0, count);
  const Operand source = call.input.restrided(
      join({{call.input.sizes[last]}, positions.sizes}),
      join({{call.input.strides[last]}, IntList(call.input.strides).drop_last(1), {0}}));
  run(context, GatherCall{source, {positions}, {}, call.values});
  copy(context, positions, call.indices);
}

}  // namespace trivet::gpu
