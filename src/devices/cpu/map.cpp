#include "base/element.h"
#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/tile/interpreter.h"
#include "devices/cpu/tile/truth_table.h"
#include "kernel/submit.h"

namespace trivet::cpu {
namespace {

// A thread is worth its hand-over for about this many opcode evaluations.
constexpr int64_t kWorkPerRange = 1 << 16;

// Without buffers to keep in L1, tiles can be larger.
constexpr int64_t kCopiedTileSize = 4096;

template <class Visit>
void for_each_tile_in_parallel(const Tiling& tiling, const Visit& visit) {
  parallel_for(tiling.tile_count(), kWorkPerRange / 2 / tiling.largest_tile(),
               [&](int64_t begin, int64_t end) { tiling.for_each_tile(begin, end, visit); });
}

void fill_tiles(const Scalar& value, DType type, const Operand& output) {
  alignas(int64_t) std::array<std::byte, sizeof(int64_t)> element;
  visit_compute_type(type, [&]<class T>(T) {
    const T number =
        std::is_integral_v<T> ? static_cast<T>(value.to_int()) : static_cast<T>(value.to_double());
    store_block(&number, Block::row(element.data(), output.dtype, 1, 1));
  });
  const Tiling tiling(output.sizes, {output.strides}, kCopiedTileSize);
  for_each_tile_in_parallel(tiling, [&](const Tiling::Tile& tile) {
    copy_block({element.data(), output.dtype, tile.rows, tile.columns, 0, 0},
               tiling.strides(0).block(tile, output.data(), output.dtype));
  });
}

// Runs a map that only moves its input to its output, if that takes one pass.
bool try_moving(const MapCall& call) {
  const std::vector<Instruction>& code = call.program->instructions;
  if (code.size() != 1 || code[0].opcode != Opcode::kLoad || call.outputs.size() != 1 ||
      call.inputs.size() != 1 || call.inputs[0].kind == MapInput::Kind::kCounter) {
    return false;
  }
  const DType type = code[0].type;
  const Operand& output = call.outputs[0];
  if (call.inputs[0].kind == MapInput::Kind::kScalar) {
    fill_tiles(call.inputs[0].scalar, type, output);
    return true;
  }
  const Operand& input = call.inputs[0].operand;
  const bool is_copy = input.dtype == output.dtype && compute_dtype(input.dtype) == type;
  const bool loads = output.dtype == type;
  if (!is_copy && ((!loads && input.dtype != type) || input.storage == output.storage))
    return false;
  const Tiling tiling(output.sizes, strides_of(call), kCopiedTileSize);
  // A conversion takes the side that has the compute type for its buffer.
  if (!is_copy && !tiling.is_dense(tiling.strides(loads ? 0 : 1))) return false;
  for_each_tile_in_parallel(tiling, [&](const Tiling::Tile& tile) {
    const Block source = tiling.strides(1).block(tile, input.data(), input.dtype);
    const Block destination = tiling.strides(0).block(tile, output.data(), output.dtype);
    if (is_copy) return copy_block(source, destination);
    visit_compute_type(type, [&]<class T>(T) {
      loads ? load_block(source, reinterpret_cast<T*>(destination.data))
            : store_block(reinterpret_cast<const T*>(source.data), destination);
    });
  });
  return true;
}

void run_identity(MapInput input, DType dtype, const Operand& destination) {
  const Program& program = formula_of([](Value x) { return x; }).program(dtype);
  run(MapCall{&program, {std::move(input)}, {destination}});
}

}  // namespace

void run(const MapCall& call) {
  const Operand& first = call.outputs[0];
  if (first.numel() == 0) return;
  // A kernel's own staging buffer is not allocated yet.
  for (const Operand& output : call.outputs) output.storage->data();
  if (try_moving(call)) return;
  if (const std::optional<TruthTable> table = TruthTable::of(call)) {
    const Tiling tiling(first.sizes, strides_of(call), TruthTable::kTileSize);
    for_each_tile_in_parallel(tiling, [&](const Tiling::Tile& tile) { table->run(tiling, tile); });
    return;
  }
  const Tiling tiling(first.sizes, strides_of(call), tile_size_for(*call.program));
  const int64_t work_per_tile =
      tiling.largest_tile() * (std::ssize(call.program->instructions) + 1);
  parallel_for(tiling.tile_count(), kWorkPerRange / work_per_tile, [&](int64_t begin, int64_t end) {
    Interpreter interpreter(*call.program, call.inputs, call.outputs, tiling);
    tiling.for_each_tile(begin, end, [&](const Tiling::Tile& tile) { interpreter.run(tile); });
  });
}

void copy(const Operand& source, const Operand& destination) {
  run_identity(source, copy_dtype(source.dtype, destination.dtype), destination);
}

void fill(const Scalar& value, const Operand& destination) {
  run_identity(value.cast(destination.dtype), destination.dtype, destination);
}

}  // namespace trivet::cpu
