#pragma once

#include <array>
#include <cstddef>
#include <forward_list>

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

// How many elements a tile may have, for the values in use at one time to stay in L1.
int64_t tile_size_for(DType widest_type);
int64_t tile_size_for(const Program& program);

// Runs a program a tile at a time, one vector loop an instruction. Operands whose columns are
// adjacent or all the same are used where they lie, and what is the same at every index is
// computed once. Each thread needs its own.
class Interpreter {
 public:
  // The tiling's operands are the outputs, if the caller passes any, and then the inputs.
  // If the caller's tiles follow each other in memory, each is prefetched during the one before.
  Interpreter(const Program& program, List<MapInput> inputs, List<Operand> outputs,
              const Tiling& tiling, bool tiles_are_adjacent = true);

  void run(const Tiling::Tile& tile);
  // After `run`: a tile of values in the result's type, with adjacent columns.
  const TileView& result(size_t output) const { return slots_[results_[output]]; }

 private:
  // Where an instruction's values are.
  struct Slot : TileView {
    std::byte* buffer;  // its own memory, for when `data` is not an operand's
    int last_use;       // the last instruction that reads it
    DType type;
    bool varies;
  };
  // An operand, looked up once and not for each tile.
  struct Place {
    std::byte* at(const Tiling::Tile& tile) const {
      return memory + strides.offset(tile) * element_size;
    }
    Block block(const Tiling::Tile& tile) const { return strides.block(tile, memory, dtype); }
    bool serves_in_place(const Tiling::Tile& tile) const {
      return is_direct && (tile.columns >= shortest_row || tile.rows == 1 ||
                           strides.row == tile.columns * strides.column);
    }

    std::byte* memory;  // null for a counter
    Tiling::Strides strides;
    int64_t element_size;
    int64_t shortest_row;  // shorter ones are gathered into one run in a buffer
    DType dtype;
    bool is_direct = false;  // whether a loop can use it at all
  };
  struct Load : Place {
    int slot;
    int64_t start;  // of a counter
    // What the buffer holds, so that a broadcast input is not expanded again for every tile.
    int64_t held_offset = 0;
    int64_t held_rows = 0;
    int64_t held_columns = 0;
  };
  struct Step {
    Loop loop;
    int slot;
    std::array<uint16_t, 3> operands;
    int direct_output = -1;  // the output that it may write straight to
    bool is_joint = false;   // it does two instructions
  };
  // A dense operand that is too large to be in cache.
  struct Stream {
    Place place;
    const std::byte* next = nullptr;  // the part that is still to be asked for
    const std::byte* end = nullptr;
    int64_t bytes_per_pass = 0;
  };

  void find_last_uses();
  std::byte* take_memory(int64_t bytes);
  std::byte* take_tile(DType type);
  std::byte* take_register(DType type);
  Place plan_place(size_t operand, const Operand& elements, bool in_memory);
  void plan_uniform(int at, const Scalar& value);
  void plan_load(int at, size_t operand, const MapInput& input);
  void plan_step(int at);
  void absorb_last_step(Step& step);
  void plan_result(size_t output);
  void plan_prefetching();
  bool may_write_directly(const Step& step, const Place& destination) const;

  void execute(const Step& step, int64_t rows, int64_t columns);
  void load_through_buffer(Load& load, const Tiling::Tile& tile);
  void store(const Slot& values, const Block& destination);
  void prefetch();

  static constexpr int64_t kArenaBytes = 32 << 10;

  const Program& program_;
  const Tiling& tiling_;
  size_t output_count_;

  SmallVector<Slot, 48> slots_;
  SmallVector<Load, 8> loads_;
  SmallVector<Step, 32> steps_;
  SmallVector<int, 4> results_;
  SmallVector<Place, 4> destinations_;
  SmallVector<Stream, 8> streams_;
  SmallVector<std::pair<Place, int>, 4> followed_streams_;  // by a loop, through this slot
  SmallVector<std::pair<std::byte*, DType>, 8> free_registers_;

  // Most programs need no more than the first, and so allocate nothing.
  alignas(64) std::array<std::byte, kArenaBytes> first_arena_;
  std::forward_list<Scratch<std::byte>> more_arenas_;
  std::byte* arena_ = first_arena_.data();
  int64_t arena_used_ = 0;
};

}  // namespace trivet::cpu
