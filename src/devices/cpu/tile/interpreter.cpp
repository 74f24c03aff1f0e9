#include "devices/cpu/tile/interpreter.h"

#include <algorithm>
#include <climits>

#include "base/element.h"
#include "devices/cpu/prefetch.h"
#include "devices/cpu/rows.h"

namespace trivet::cpu {
namespace {

constexpr int kNeverFreed = INT_MAX;
constexpr int kFreed = -1;
// Operands up to this size are likely to be in the second-level cache.
constexpr int64_t kCachedBytes = 512 << 10;
constexpr int64_t kLastLevelElements = 2 << 20;
// Starting a row costs a loop about as much as gathering this many elements does.
constexpr int64_t kShortestRow = 32;
// The same where the gathered tile would serve for many others.
constexpr int64_t kShortestRepeatedRow = 256;

bool varies(const MapInput& input) { return input.kind != MapInput::Kind::kScalar; }

template <class T>
void count_into(T* buffer, int64_t start, const Tiling::Strides& steps, const Tiling::Tile& tile) {
  const int64_t columns = tile.columns;
  const int64_t step = steps.column;
  for (int64_t row = 0; row < tile.rows; ++row, start += steps.row) {
    for (int64_t column = 0, value = start; column < columns; ++column, value += step) {
      *buffer++ = static_cast<T>(value);
    }
  }
}

}  // namespace

void append_input_strides(List<MapInput> inputs, int64_t rank, SmallVector<Shape, 4>& strides) {
  for (const MapInput& input : inputs) {
    if (!varies(input)) continue;
    strides.push_back(broadcast_strides(input.operand.sizes, input.operand.strides, rank));
  }
}

SmallVector<Shape, 4> strides_of(const MapCall& map) {
  SmallVector<Shape, 4> strides;
  for (const Operand& output : map.outputs) strides.push_back(output.strides);
  append_input_strides(map.inputs, map.outputs[0].rank(), strides);
  return strides;
}

int64_t tile_size_for(DType widest_type) {
  return widest_type == DType::kFloat32 ? kLargestTile / 2 : kLargestTile / 4;
}

int64_t tile_size_for(const Program& program) {
  const auto is_wide = [](const Instruction& step) { return step.type != DType::kFloat32; };
  const auto computes = [](const Instruction& step) { return info(step.opcode).operands > 0; };
  const bool has_wide = std::ranges::any_of(program.instructions, is_wide);
  const bool has_few_steps = std::ranges::count_if(program.instructions, computes) <= 4;
  return tile_size_for(has_wide ? DType::kFloat64 : DType::kFloat32) * (has_few_steps ? 2 : 1);
}

// ---- Planning ----

Interpreter::Interpreter(const Program& program, List<MapInput> inputs, List<Operand> outputs,
                         const Tiling& tiling, bool tiles_are_adjacent)
    : program_(program),
      tiling_(tiling),
      output_count_(outputs.size()),
      slots_(program.instructions.size()) {
  find_last_uses();
  for (int at = 0; at < std::ssize(program.instructions); ++at) {
    const auto& [opcode, type, operands] = program.instructions[at];
    slots_[at].type = type;
    if (opcode == Opcode::kConstant) {
      plan_uniform(at, program.constants[operands[0]]);
    } else if (opcode == Opcode::kLoad) {
      const size_t earlier = std::ranges::count_if(inputs.first(operands[0]), varies);
      plan_load(at, outputs.size() + earlier, inputs[operands[0]]);
    } else {
      plan_step(at);
    }
  }
  for (size_t output = 0; output < outputs.size(); ++output) {
    destinations_.push_back(plan_place(output, outputs[output], /*in_memory=*/true));
  }
  for (size_t output = 0; output < program.outputs.size(); ++output) plan_result(output);
  if (!tiles_are_adjacent) streams_.clear();
  if (!streams_.empty()) plan_prefetching();
}

void Interpreter::find_last_uses() {
  for (int at = 0; at < std::ssize(program_.instructions); ++at) {
    const Instruction& instruction = program_.instructions[at];
    const int count = info(instruction.opcode).operands;
    for (int i = 0; i < count; ++i) slots_[instruction.operands[i]].last_use = at;
  }
  for (const uint16_t output : program_.outputs) slots_[output].last_use = kNeverFreed;
}

std::byte* Interpreter::take_memory(int64_t bytes) {
  if (arena_used_ + bytes > kArenaBytes) {
    arena_ = more_arenas_.emplace_front(kArenaBytes).data();
    arena_used_ = 0;
  }
  return arena_ + std::exchange(arena_used_, arena_used_ + round_up(bytes, 64));
}

std::byte* Interpreter::take_tile(DType type) {
  return take_memory(tiling_.largest_tile() * size_of(type));
}

std::byte* Interpreter::take_register(DType type) {
  const auto* spare =
      std::ranges::find(free_registers_, type, &std::pair<std::byte*, DType>::second);
  if (spare == free_registers_.end()) return take_tile(type);
  std::byte* buffer = spare->first;
  free_registers_.erase(spare);
  return buffer;
}

Interpreter::Place Interpreter::plan_place(size_t operand, const Operand& elements,
                                           bool in_memory) {
  const Tiling::Strides strides = tiling_.strides(operand);
  const bool repeats = strides.row == 0 && tiling_.rows() > 4 * tiling_.tile_rows();
  const Place place{in_memory ? elements.data() : nullptr, strides, size_of(elements.dtype),
                    repeats ? kShortestRepeatedRow : kShortestRow, elements.dtype};
  // The storage tells, since the operand may be one piece of a reduction's input.
  if (in_memory && tiling_.tile_count() > 1 && elements.storage->bytes() > kCachedBytes &&
      tiling_.is_dense(strides) && !repeats &&
      std::ranges::none_of(
          streams_, [&](const Stream& known) { return known.place.memory == place.memory; })) {
    streams_.push_back({place});
  }
  return place;
}

void Interpreter::plan_uniform(int at, const Scalar& value) {
  Slot& slot = slots_[at];
  visit_compute_type(slot.type, [&]<class T>(T) {
    slot.data = take_memory(sizeof(T));
    *slot.row<T>(0) =
        std::is_integral_v<T> ? static_cast<T>(value.to_int()) : static_cast<T>(value.to_double());
  });
}

void Interpreter::plan_load(int at, size_t operand, const MapInput& input) {
  const Operand& elements = input.operand;
  const bool in_memory = input.kind == MapInput::Kind::kMemory;
  if (!varies(input) || (in_memory && elements.numel() == 1)) {
    plan_uniform(at, in_memory ? Scalar::load(elements.data(), elements.dtype) : input.scalar);
    return;
  }
  Slot& slot = slots_[at];
  slot.varies = true;
  Load load{plan_place(operand, elements, in_memory), at, elements.offset};
  // An input that is also a result could be overwritten by an earlier output before it is stored.
  const bool is_result = slot.last_use == kNeverFreed;
  const bool is_at_risk = is_result && output_count_ > 1;
  load.is_direct = in_memory && elements.dtype == slot.type && !is_at_risk &&
                   (load.strides.column == 1 || (load.strides.column == 0 && !is_result));
  loads_.push_back(load);
}

void Interpreter::plan_step(int at) {
  const auto& [opcode, type, given] = program_.instructions[at];
  const Loop loop = opcode == Opcode::kCast     ? cast_loop(slots_[given[0]].type, type)
                    : opcode == Opcode::kNarrow ? narrow_loop(static_cast<DType>(given[1]))
                                                : loop_for(opcode, type);
  Step step{loop, at, given};
  std::fill(step.operands.begin() + info(opcode).operands, step.operands.end(), given[0]);

  Slot& slot = slots_[at];
  for (const uint16_t operand : step.operands) slot.varies |= slots_[operand].varies;
  if (!slot.varies) {
    slot.data = take_memory(size_of(type));
    execute(step, 1, 1);
    return;
  }
  for (const uint16_t operand : step.operands) {
    Slot& read = slots_[operand];
    if (read.last_use != at || read.buffer == nullptr) continue;
    free_registers_.emplace_back(read.buffer, read.type);
    read.last_use = kFreed;  // so that `x * x` frees it once
  }
  slot.buffer = take_register(type);
  slot.column_stride = 1;
  if (type == DType::kFloat32 && !steps_.empty()) absorb_last_step(step);
  steps_.push_back(step);
}

// Saves a pass, if `step` alone reads the one before it and one loop can do both.
void Interpreter::absorb_last_step(Step& step) {
  const Step last = steps_.back();
  const Opcode first = program_.instructions[last.slot].opcode;
  const Opcode second = program_.instructions[step.slot].opcode;
  if (last.is_joint || slots_[last.slot].last_use != kFreed) return;
  auto [fed, other, unused] = step.operands;
  if (other == last.slot && (second == Opcode::kAdd || second == Opcode::kMul)) {
    std::swap(fed, other);
  }
  const bool has_other = info(second).operands > 1;
  if (fed != last.slot || (has_other && other == fed)) return;
  const Loop both = joint_loop(first, second);
  if (both == nullptr) return;
  const auto [a, b, c] = last.operands;
  step = {
      .loop = both, .slot = step.slot, .operands = {a, b, has_other ? other : c}, .is_joint = true};
  steps_.pop_back();
}

void Interpreter::plan_result(size_t output) {
  const uint16_t source = program_.outputs[output];
  const DType type = slots_[source].type;
  int at = source;
  if (!slots_[source].varies) {
    // One more step spreads the value over a tile.
    at = static_cast<int>(slots_.size());
    slots_.push_back({{nullptr, 0, 1}, take_tile(type), kNeverFreed, type, true});
    steps_.push_back({cast_loop(type, type), at, {source, source, source}});
  }
  results_.push_back(at);
  auto* step = std::ranges::find(steps_, at, &Step::slot);
  if (step == steps_.end() || output >= output_count_ || step->direct_output >= 0) return;
  destinations_[output].is_direct = may_write_directly(*step, destinations_[output]);
  if (destinations_[output].is_direct) step->direct_output = static_cast<int>(output);
}

bool Interpreter::may_write_directly(const Step& step, const Place& destination) const {
  return destination.dtype == slots_[step.slot].type && destination.strides.column == 1 &&
         std::ranges::none_of(loads_, [&](const Load& load) {
           return load.memory == destination.memory && slots_[load.slot].last_use > step.slot;
         });
}

// Only one pass over a tile touches each operand, and memory would idle during the others. So the
// next tile is asked for meanwhile: by a slow loop as it goes, or else a share before every pass.
void Interpreter::plan_prefetching() {
  for (Step& step : steps_) {
    if (step.slot >= std::ssize(program_.instructions)) continue;
    const Instruction& instruction = program_.instructions[step.slot];
    if (!prefetches(instruction.opcode, instruction.type)) continue;
    for (size_t spare = 1; spare < step.operands.size() && !streams_.empty(); ++spare) {
      step.operands[spare] = static_cast<uint16_t>(slots_.size());
      slots_.emplace_back();
      followed_streams_.push_back({streams_.back().place, step.operands[spare]});
      streams_.pop_back();
    }
  }
  const auto is_buffered = [](const Place& place) { return !place.is_direct; };
  const int64_t passes = std::ssize(steps_) + std::ranges::count_if(loads_, is_buffered) +
                         std::ranges::count_if(destinations_, is_buffered);
  // One loop reads the last-level cache fastest by itself.
  const bool is_alone = passes == 1 && output_count_ > 0 &&
                        tiling_.tile_count() * tiling_.largest_tile() <= kLastLevelElements;
  if (passes == 0 || is_alone) streams_.clear();
  for (Stream& stream : streams_) {
    const int64_t bytes = tiling_.largest_tile() * stream.place.element_size;
    stream.bytes_per_pass = round_up(ceil_div(bytes, passes), 64);
  }
}

// ---- Running ----

inline void Interpreter::execute(const Step& step, int64_t rows, int64_t columns) {
  const auto [a, b, c] = step.operands;
  step.loop(slots_[step.slot], slots_[a], slots_[b], slots_[c], rows, columns);
}

inline void Interpreter::prefetch() {
  for (Stream& stream : streams_) {
    const int64_t bytes = std::min(stream.bytes_per_pass, stream.end - stream.next);
    prefetch_bytes<Cache::kFirst>(stream.next, bytes);
    stream.next += bytes;
  }
}

void Interpreter::load_through_buffer(Load& load, const Tiling::Tile& tile) {
  Slot& slot = slots_[load.slot];
  if (slot.buffer == nullptr) slot.buffer = take_tile(slot.type);
  static_cast<TileView&>(slot) = {slot.buffer, tile.columns, 1};
  if (!load.is_direct) prefetch();
  const int64_t offset = load.strides.offset(tile);
  if (offset == load.held_offset && tile.columns == load.held_columns &&
      tile.rows <= load.held_rows) {
    return;
  }
  load.held_offset = offset;
  load.held_rows = tile.rows;
  load.held_columns = tile.columns;
  visit_compute_type(slot.type, [&]<class T>(T) {
    if (load.memory != nullptr) {
      load_block(load.block(tile), slot.row<T>(0));
    } else {
      count_into(slot.row<T>(0), load.start + offset, load.strides, tile);
    }
  });
}

void Interpreter::store(const Slot& values, const Block& destination) {
  prefetch();
  if (values.type == destination.dtype) {
    copy_block(
        {values.data, values.type, destination.rows, destination.columns, values.row_stride, 1},
        destination);
    return;
  }
  const int64_t height = values.is_one_run(destination.columns) ? destination.rows : 1;
  visit_compute_type(values.type, [&]<class T>(T) {
    for (int64_t top = 0; top < destination.rows; top += height) {
      store_block(values.row<const T>(top), rows_of(destination, top, height));
    }
  });
}

void Interpreter::run(const Tiling::Tile& tile) {
  for (Stream& stream : streams_) {
    const int64_t bytes = tile.size() * stream.place.element_size;
    stream.next = stream.place.at(tile) + bytes;
    stream.end = stream.next + bytes;
  }
  for (const auto& [place, slot] : followed_streams_) {
    slots_[slot].data = place.at(tile) + tile.size() * place.element_size;
  }
  for (Load& load : loads_) {
    if (load.serves_in_place(tile)) {
      static_cast<TileView&>(slots_[load.slot]) = {load.at(tile), load.strides.row,
                                                   load.strides.column};
    } else {
      load_through_buffer(load, tile);
    }
  }
  for (const Step& step : steps_) {
    Slot& slot = slots_[step.slot];
    slot.data = slot.buffer;
    slot.row_stride = tile.columns;
    if (step.direct_output >= 0 && destinations_[step.direct_output].serves_in_place(tile)) {
      const Place& destination = destinations_[step.direct_output];
      slot.data = destination.at(tile);
      slot.row_stride = destination.strides.row;
    }
    prefetch();
    execute(step, tile.rows, tile.columns);
  }
  for (size_t output = 0; output < output_count_; ++output) {
    const Place& destination = destinations_[output];
    if (!destination.serves_in_place(tile))
      store(slots_[results_[output]], destination.block(tile));
  }
}

}  // namespace trivet::cpu
