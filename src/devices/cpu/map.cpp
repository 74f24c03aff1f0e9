#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/tile/interpreter.h"
#include "kernel/submit.h"

namespace trivet::cpu {
namespace {

// A thread is worth its hand-over for about this many opcode evaluations.
constexpr int64_t kWorkPerRange = 1 << 16;

bool is_plain_copy(const MapCall& call) {
  const std::vector<Instruction>& code = call.program->instructions;
  if (code.size() != 1 || code[0].opcode != Opcode::kLoad || call.outputs.size() != 1) return false;
  const MapInput& input = call.inputs[0];
  const DType dtype = call.outputs[0].dtype;
  return code[0].operands[0] == 0 && input.kind == MapInput::Kind::kMemory &&
         input.operand.dtype == dtype && compute_dtype(dtype) == code[0].type;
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
  const Tiling tiling(first.sizes, strides_of(call));
  const int64_t work_per_tile =
      tiling.largest_tile() * (std::ssize(call.program->instructions) + 1);

  parallel_for(tiling.tile_count(), kWorkPerRange / work_per_tile, [&](int64_t begin, int64_t end) {
    if (is_plain_copy(call)) {
      std::byte* source = call.inputs[0].operand.data();
      tiling.for_each_tile(begin, end, [&](const Tiling::Tile& tile) {
        copy_block(tiling.block(tile, 1, source, first.dtype),
                   tiling.block(tile, 0, first.data(), first.dtype));
      });
      return;
    }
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
