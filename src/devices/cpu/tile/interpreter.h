#pragma once

#include <cstddef>
#include <optional>

#include "devices/cpu/scratch.h"
#include "devices/cpu/tile/loops.h"
#include "devices/cpu/tile/tiling.h"
#include "kernel/call.h"

namespace trivet::cpu {

// Appends the strides of the inputs that are not scalars: an Interpreter expects them in its
// tiling, in this order.
void append_input_strides(List<MapInput> inputs, int64_t rank, SmallVector<Shape, 4>& strides);
// Those of a map's outputs, and then of its inputs.
SmallVector<Shape, 4> strides_of(const MapCall& map);

// Runs a program a tile at a time, one vector loop an instruction. Dense inputs are read where they
// lie, results go straight to dense outputs, and what is the same at every index is computed once.
// Each thread needs its own.
class Interpreter {
 public:
  // The tiling's operands are the outputs, if the caller passes any, and then the inputs.
  Interpreter(const Program& program, List<MapInput> inputs, List<Operand> outputs,
              const Tiling& tiling);

  void run(const Tiling::Tile& tile);
  // For a caller whose tiles do not follow each other in memory.
  void stop_prefetching() { streams_.clear(); }
  // After `run`: a tile of values in the result's type.
  const std::byte* result(size_t output) const { return slots_[program_.outputs[output]].data; }

 private:
  // Where an instruction's values are.
  struct Slot : Source {
    std::byte* buffer;  // its own memory, when `data` is not an operand's
    int last_use;       // the last instruction that reads it
  };
  struct Load {
    uint16_t slot;
    DType type;
    size_t operand;
    const MapInput* input;
    std::byte* memory;  // null for a counter
    bool in_place;
    // What the buffer holds, so that a broadcast input is not expanded again for every tile.
    int64_t held_offset;
    int64_t held_rows;
    int64_t held_columns;
  };
  struct Step {
    Loop loop;
    uint16_t slot;
    std::array<uint16_t, 3> operands;
    int direct_output;  // the output that it may write straight to, or -1
  };

  // An operand's memory, looked up once and not for each tile.
  struct Stream {
    Stream(size_t operand, const Operand& elements)
        : memory(elements.data()), operand(operand), element_size(size_of(elements.dtype)) {}
    std::byte* at(const Tiling::Tile& tile, int64_t index = 0) const {
      return memory + (tile.offsets[operand] + index) * element_size;
    }

    std::byte* memory;
    size_t operand;
    int64_t element_size;
  };

  void find_last_uses();
  std::byte* take_memory(int64_t bytes);
  std::byte* take_register(DType type);
  void plan_uniform(uint16_t at, const Scalar& value);
  void plan_load(uint16_t at, size_t operand, const MapInput& input);
  void plan_step(uint16_t at);
  void plan_results();
  void plan_stream(size_t operand, const Operand& elements);
  bool may_write_directly(const Step& step, size_t output) const;

  void execute(const Step& step, std::byte* out, int64_t count);
  void load(Load& load, const Tiling::Tile& tile, bool whole_groups);
  void fill_buffer(Load& load, const Tiling::Tile& tile);
  void prefetch(const Tiling::Tile& tile, int64_t first, int64_t count) const;

  const Program& program_;
  List<Operand> outputs_;
  const Tiling& tiling_;
  int64_t tile_capacity_;

  SmallVector<Slot, 48> slots_;
  SmallVector<Load, 8> loads_;
  SmallVector<Step, 32> steps_;
  SmallVector<Stream, 4> destinations_;
  SmallVector<Stream, 8> streams_;  // the dense operands that are too large to be in cache
  SmallVector<std::pair<std::byte*, DType>, 8> free_registers_;

  Scratch<std::byte> memory_;
  int64_t memory_used_ = 0;
};

}  // namespace trivet::cpu
