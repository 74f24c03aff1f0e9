#include "devices/cpu/tile/interpreter.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/element.h"
#include "devices/cpu/prefetch.h"

namespace trivet::cpu {
namespace {

constexpr int kNeverFreed = INT_MAX;
constexpr int64_t kCachedElements = 1 << 17;

bool varies(const MapInput& input) { return input.kind != MapInput::Kind::kScalar; }

// Enough for every instruction to have a tile of its own; what is not used is never touched.
int64_t memory_bound(const Program& program, int64_t tile_capacity) {
  int64_t bytes = 0;
  for (const Instruction& instruction : program.instructions) bytes += size_of(instruction.type);
  return bytes * tile_capacity + std::ssize(program.outputs) * kGroupSize * 8;
}

template <class T>
void count_into(T* buffer, int64_t start, int64_t row_step, int64_t column_step,
                const Tiling::Tile& tile) {
  for (int64_t row = 0; row < tile.rows; ++row, start += row_step) {
    for (int64_t column = 0; column < tile.columns; ++column) {
      *buffer++ = static_cast<T>(start + column * column_step);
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

Interpreter::Interpreter(const Program& program, List<MapInput> inputs, List<Operand> outputs,
                         const Tiling& tiling)
    : program_(program),
      outputs_(outputs),
      tiling_(tiling),
      tile_capacity_(round_up(tiling.largest_tile(), kGroupSize)),
      slots_(program.instructions.size()),
      memory_(memory_bound(program, tile_capacity_)) {
  find_last_uses();
  for (size_t index = 0; index < program.instructions.size(); ++index) {
    const auto at = static_cast<uint16_t>(index);
    const auto& [opcode, type, operands] = program.instructions[at];
    if (opcode == Opcode::kConstant) {
      plan_uniform(at, program.constants[operands[0]]);
    } else if (opcode == Opcode::kLoad) {
      const size_t earlier = std::ranges::count_if(inputs.first(operands[0]), varies);
      plan_load(at, outputs.size() + earlier, inputs[operands[0]]);
    } else {
      plan_step(at);
    }
  }
  plan_results();
  for (size_t output = 0; output < outputs.size(); ++output) {
    destinations_.emplace_back(output, outputs[output]);
    plan_stream(output, outputs[output]);
  }
  if (steps_.size() < 2) streams_.clear();  // one loop streams by itself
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
  return memory_.data() + std::exchange(memory_used_, memory_used_ + bytes);
}

std::byte* Interpreter::take_register(DType type) {
  const auto* spare =
      std::ranges::find(free_registers_, type, &std::pair<std::byte*, DType>::second);
  if (spare == free_registers_.end()) return take_memory(tile_capacity_ * size_of(type));
  std::byte* buffer = spare->first;
  free_registers_.erase(spare);
  return buffer;
}

void Interpreter::plan_uniform(uint16_t at, const Scalar& value) {
  visit_compute_type(program_.instructions[at].type, [&]<class T>(T) {
    Slot& slot = slots_[at];
    slot.data = slot.buffer = take_memory(kGroupSize * sizeof(T));
    const T number =
        std::is_integral_v<T> ? static_cast<T>(value.to_int()) : static_cast<T>(value.to_double());
    std::fill_n(reinterpret_cast<T*>(slot.buffer), kGroupSize, number);
  });
}

void Interpreter::plan_load(uint16_t at, size_t operand, const MapInput& input) {
  const Operand& elements = input.operand;
  const bool in_memory = input.kind == MapInput::Kind::kMemory;
  if (!varies(input) || (in_memory && elements.numel() == 1)) {
    plan_uniform(at, in_memory ? Scalar::load(elements.data(), elements.dtype) : input.scalar);
    return;
  }
  const DType type = program_.instructions[at].type;
  Slot& slot = slots_[at];
  slot.buffer = take_memory(tile_capacity_ * size_of(type));
  slot.advance = 1;
  // An input that is also a result could be overwritten by an earlier output before it is stored.
  const bool is_at_risk = slot.last_use == kNeverFreed && outputs_.size() > 1;
  const bool in_place = in_memory && elements.dtype == type && tiling_.is_dense(operand);
  loads_.push_back({at, type, operand, &input, in_memory ? elements.data() : nullptr,
                    in_place && !is_at_risk, 0, 0, 0});
  if (in_memory) plan_stream(operand, elements);
}

void Interpreter::plan_stream(size_t operand, const Operand& elements) {
  if (elements.numel() > kCachedElements && tiling_.is_dense(operand) &&
      !elements.repeats_elements()) {
    streams_.emplace_back(operand, elements);
  }
}

void Interpreter::plan_step(uint16_t at) {
  const auto& [opcode, type, given] = program_.instructions[at];
  const DType operand_type = program_.instructions[given[0]].type;
  const Loop loop = opcode == Opcode::kCast     ? cast_loop(operand_type, type)
                    : opcode == Opcode::kNarrow ? narrow_loop(static_cast<DType>(given[1]))
                                                : loop_for(opcode, type);
  Step step{loop, at, given, -1};
  std::fill(step.operands.begin() + info(opcode).operands, step.operands.end(), given[0]);

  Slot& slot = slots_[at];
  for (const uint16_t operand : step.operands) slot.advance |= slots_[operand].advance;
  if (slot.advance == 0) {
    slot.buffer = take_memory(kGroupSize * size_of(type));
    execute(step, slot.buffer, kGroupSize);
    return;
  }
  for (const uint16_t operand : step.operands) {
    Slot& read = slots_[operand];
    const bool is_load = program_.instructions[operand].opcode == Opcode::kLoad;
    if (read.last_use != at || read.advance == 0 || is_load) continue;
    free_registers_.emplace_back(read.buffer, operand_type);
    read.last_use = -1;  // so that `x * x` frees it once
  }
  slot.buffer = take_register(type);
  steps_.push_back(step);
}

void Interpreter::plan_results() {
  for (size_t output = 0; output < program_.outputs.size(); ++output) {
    const uint16_t at = program_.outputs[output];
    Slot& slot = slots_[at];
    if (slot.advance == 0) {
      const int64_t size = size_of(program_.instructions[at].type);
      slot.buffer = take_memory(tile_capacity_ * size);
      for (int64_t i = 0; i < tile_capacity_; i += kGroupSize) {
        std::memcpy(slot.buffer + i * size, slot.data, kGroupSize * size);
      }
      slot.data = slot.buffer;
      slot.advance = 1;
    }
    auto* step = std::ranges::find(steps_, at, &Step::slot);
    if (step != steps_.end() && output < outputs_.size() && may_write_directly(*step, output)) {
      step->direct_output = static_cast<int>(output);
    }
  }
}

bool Interpreter::may_write_directly(const Step& step, size_t output) const {
  const Operand& destination = outputs_[output];
  if (destination.dtype != program_.instructions[step.slot].type) return false;
  return tiling_.is_dense(output) && std::ranges::none_of(loads_, [&](const Load& load) {
           return load.memory == destination.data() && slots_[load.slot].last_use > step.slot;
         });
}

void Interpreter::execute(const Step& step, std::byte* out, int64_t count) {
  const auto [a, b, c] = step.operands;
  step.loop(out, {slots_[a], slots_[b], slots_[c]}, count);
  slots_[step.slot].data = out;
}

inline void Interpreter::load(Load& load, const Tiling::Tile& tile, bool whole_groups) {
  Slot& slot = slots_[load.slot];
  const int64_t offset = tile.offsets[load.operand];
  if (load.in_place && whole_groups) {
    slot.data = load.memory + offset * size_of(load.type);
    return;
  }
  slot.data = slot.buffer;
  if (offset != load.held_offset || tile.columns != load.held_columns ||
      tile.rows > load.held_rows) {
    fill_buffer(load, tile);
  }
}

void Interpreter::fill_buffer(Load& load, const Tiling::Tile& tile) {
  const Slot& slot = slots_[load.slot];
  const Operand& elements = load.input->operand;
  const int64_t offset = tile.offsets[load.operand];
  load.held_offset = offset;
  load.held_rows = tile.rows;
  load.held_columns = tile.columns;
  visit_compute_type(load.type, [&]<class T>(T) {
    auto* buffer = reinterpret_cast<T*>(slot.buffer);
    if (load.memory != nullptr) {
      load_block(tiling_.block(tile, load.operand, load.memory, elements.dtype), buffer);
    } else {
      count_into(buffer, elements.offset + offset, tiling_.row_stride(load.operand),
                 tiling_.column_stride(load.operand), tile);
    }
    // Stray bits in the rest of the last group could be denormals or NaN, which are slow.
    std::fill(buffer + tile.size(), buffer + round_up(tile.size(), kGroupSize), T{1});
  });
}

// Only one step of a tile touches each operand, and memory would idle during the others. So every
// step first asks for its share of the next tile.
void Interpreter::prefetch(const Tiling::Tile& tile, int64_t first, int64_t count) const {
  for (const Stream& stream : streams_) {
    prefetch_bytes(stream.at(tile, tile.size() + first), count * stream.element_size);
  }
}

void Interpreter::run(const Tiling::Tile& tile) {
  // Loops run on to the end of a group, so a ragged tile goes through the buffers.
  const bool whole_groups = tile.size() % kGroupSize == 0;
  for (Load& input : loads_) load(input, tile, whole_groups);
  const int64_t share = streams_.empty() ? 0 : ceil_div(tile.size(), std::ssize(steps_));
  for (const Step& step : steps_) {
    if (share > 0) prefetch(tile, (&step - steps_.begin()) * share, share);
    const bool is_direct = whole_groups && step.direct_output >= 0;
    execute(step, is_direct ? destinations_[step.direct_output].at(tile) : slots_[step.slot].buffer,
            tile.size());
  }
  for (size_t output = 0; output < outputs_.size(); ++output) {
    const Stream& destination = destinations_[output];
    if (result(output) == destination.at(tile)) continue;
    const Block block = tiling_.block(tile, output, destination.memory, outputs_[output].dtype);
    visit_compute_type(program_.instructions[program_.outputs[output]].type, [&]<class T>(T) {
      store_block(reinterpret_cast<const T*>(result(output)), block);
    });
  }
}

}  // namespace trivet::cpu
