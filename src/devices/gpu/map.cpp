#include "devices/gpu/kernels.h"
#include "devices/gpu/program_code.h"
#include "kernel/limits.h"
#include "kernel/submit.h"

namespace trivet::gpu {
namespace {

// The packs along a tile's row, which fill a line of 128 bytes.
constexpr int64_t kTileWidth = 8;

constexpr const char* kCountLanes = R"(
  const Index lane_count = lesser(LANES, width - at[positions_operands - 1]);
  if (lane_count <= 0) return;
)";

void compile_and_run(Context& context, const MapCall& call) {
  ProgramCode code(*call.program, call.inputs, call.outputs);
  const Shape& sizes = call.outputs[0].sizes;
  Nest nest = Nest::following(code.first_output(), sizes, code.strides(std::ssize(sizes)));
  const Shape lane_strides = nest.inner_strides();
  // Lanes with gaps between them would pull a warp's stores further apart.
  const int lanes = lane_strides[code.first_output()] == 1 ? code.best_lanes(lane_strides) : 1;

  Launch launch(context, "map");
  launch.index("width", nest.sizes[0]);
  nest.add_column();
  nest.pack(lanes);
  if (const size_t largest = code.largest_stream(); lane_strides[largest] > 1) {
    nest.tile_for(largest, kTileWidth);
  }
  if (nest.rank() > 1) nest.pad(kUsualRank);
  code.add_arguments(launch, lanes, lane_strides, {&nest});
  launch.run_over(nest, [&](Source& source) { return kCountLanes + code.statements(source); });
}

void run_as_it_is(Context& context, const MapCall& call) {
  if (context.is_small(call.outputs[0].numel()) && try_interpreting(context, call)) return;
  compile_and_run(context, call);
}

bool moves_bits(const MapCall& call) {
  const DType dtype = call.outputs[0].dtype;
  return is_copy(call) && call.inputs[0].operand.defined() &&
         call.inputs[0].operand.dtype == dtype &&
         call.program->instructions[0].type == compute_dtype(dtype);
}

}  // namespace

void run(Context& context, const MapCall& call) {
  if (!moves_bits(call)) return run_as_it_is(context, call);
  // As integers, a NaN keeps its bits, and the dtypes of one size share their kernels.
  run_as_it_is(context, {&identity_program(DType::kInt64),
                         {as_words(call.inputs[0].operand)},
                         {as_words(call.outputs[0])}});
}

void copy(Context& context, const Operand& source, const Operand& destination) {
  const Program& program = identity_program(copy_dtype(source.dtype, destination.dtype));
  run(context, MapCall{&program, {source}, {destination}});
}

void fill(Context& context, const Scalar& value, const Operand& destination) {
  const DType dtype = destination.dtype;
  run(context, MapCall{&identity_program(dtype), {value.cast(dtype)}, {destination}});
}

const Program& identity_program(DType dtype) {
  return formula_of([](Value x) { return x; }).program(dtype);
}

Operand as_words(Operand operand) {
  switch (size_of(operand.dtype)) {
    case 1: operand.dtype = DType::kUInt8; break;
    case 2: operand.dtype = DType::kUInt16; break;
    case 4: operand.dtype = DType::kUInt32; break;
    default: operand.dtype = DType::kUInt64;
  }
  return operand;
}

}  // namespace trivet::gpu
