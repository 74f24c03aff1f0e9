#include "devices/cpu/tile/truth_table.h"

#include <algorithm>

#include "devices/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/tile/truth_table.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <size_t kInputs>
void look_up_with(const uint8_t* entries, List<const uint8_t*> given, uint8_t* output,
                  int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  const auto table = hn::LoadDup128(d, entries);
  std::array<const uint8_t*, kInputs> inputs;
  std::ranges::copy(given, inputs.begin());
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    auto index = hn::Zero(d);
    for (size_t i = kInputs; i-- > 0;) {
      index = index + index + hn::Min(hn::LoadU(d, inputs[i] + at), hn::Set(d, 1));
    }
    hn::StoreU(hn::TableLookupBytes(table, index), d, output + at);
  }
  for (; at < count; ++at) {
    int index = 0;
    for (size_t i = kInputs; i-- > 0;) index = 2 * index + (inputs[i][at] != 0 ? 1 : 0);
    output[at] = entries[index];
  }
}

void look_up(const uint8_t* entries, List<const uint8_t*> inputs, uint8_t* output, int64_t count) {
  constexpr std::array kLoops{look_up_with<1>, look_up_with<2>, look_up_with<3>, look_up_with<4>};
  kLoops[inputs.size() - 1](entries, inputs, output, count);
}

}  // namespace
}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(look_up);

std::optional<TruthTable> TruthTable::of(const MapCall& map) {
  const Operand& output = map.outputs[0];
  if (output.dtype != DType::kBool || map.outputs.size() > 1 || output.numel() < kTileSize) {
    return std::nullopt;
  }
  TruthTable table;
  table.output_ = output.data();
  for (const MapInput& input : map.inputs) {
    if (input.kind == MapInput::Kind::kScalar) continue;
    if (input.kind != MapInput::Kind::kMemory || input.operand.dtype != DType::kBool) {
      return std::nullopt;
    }
    table.inputs_.push_back(input.operand.data());
  }
  // The table could divide by a zero that the operands do not hold.
  const auto divides = [](const Instruction& step) {
    return step.opcode >= Opcode::kFloorDiv && step.opcode <= Opcode::kFmod;
  };
  if (table.inputs_.empty() || table.inputs_.size() > kMostInputs ||
      std::ranges::any_of(map.program->instructions, divides)) {
    return std::nullopt;
  }
  table.tabulate(map);
  return table;
}

// Runs the program itself on every combination of inputs.
void TruthTable::tabulate(const MapCall& map) {
  const int64_t size = std::ssize(entries_);
  MapCall sample{map.program, map.inputs, {Operand::empty({size}, DType::kBool, kCpu)}};
  int bit = 0;
  for (MapInput& input : sample.inputs) {
    if (input.kind == MapInput::Kind::kScalar) continue;
    input.operand = Operand::empty({size}, DType::kBool, kCpu);
    for (int64_t i = 0; i < size; ++i) input.operand.data<uint8_t>()[i] = (i >> bit) & 1;
    ++bit;
  }
  cpu::run(sample);
  std::copy_n(sample.outputs[0].data<uint8_t>(), size, entries_.begin());
}

void TruthTable::run(const Tiling& tiling, const Tiling::Tile& tile) const {
  alignas(64) std::array<std::array<std::byte, kTileSize>, 1 + kMostInputs> buffers;
  const auto block_of = [&](size_t operand) {
    std::byte* data = operand == 0 ? output_ : inputs_[operand - 1];
    return tiling.strides(operand).block(tile, data, DType::kBool);
  };
  // The operand's own block if that is dense, and otherwise a buffer.
  const auto dense_block_of = [&](size_t operand) {
    if (tiling.is_dense(tiling.strides(operand))) return block_of(operand);
    return Block{buffers[operand].data(), DType::kBool, tile.rows, tile.columns, tile.columns, 1};
  };
  SmallVector<const uint8_t*, kMostInputs> inputs;
  for (size_t operand = 1; operand <= inputs_.size(); ++operand) {
    const Block dense = dense_block_of(operand);
    if (dense.data == buffers[operand].data()) copy_block(block_of(operand), dense);
    inputs.push_back(reinterpret_cast<const uint8_t*>(dense.data));
  }
  const Block result = dense_block_of(0);
  HWY_DYNAMIC_DISPATCH(look_up)
  (entries_.data(), inputs, reinterpret_cast<uint8_t*>(result.data), tile.size());
  if (result.data == buffers[0].data()) copy_block(result, block_of(0));
}

}  // namespace trivet::cpu
#endif
