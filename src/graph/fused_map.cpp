#include "graph/fused_map.h"

#include <algorithm>

namespace trivet::graph {
namespace {

// Beyond these a program's tiles no longer fit in L1, and fusing more gains nothing.
constexpr size_t kMostInstructions = 128;
constexpr int kMostStreams = 12;

const MapInputs& inputs_of(const Call& call) {
  const auto* map = std::get_if<MapCall>(&call);
  return map != nullptr ? map->inputs : std::get<ReduceCall>(call).inputs;
}

const Program& program_of(const Call& call) {
  const auto* map = std::get_if<MapCall>(&call);
  return map != nullptr ? *map->program : *std::get<ReduceCall>(call).program;
}

bool are_disjoint(const Operand& a, const Operand& b) {
  const auto [a_first, a_end] = a.extent();
  const auto [b_first, b_end] = b.extent();
  return a.dtype == b.dtype && (a_end <= b_first || b_end <= a_first);
}

}  // namespace

std::optional<FusedMap> FusedMap::viewed_as(IntList sizes) const {
  FusedMap viewed = *this;
  if (sizes == sizes_) return viewed;
  viewed.sizes_ = sizes;
  const auto review = [&](Port& port) {
    if (port.layout.sizes != sizes_) return true;  // a scalar
    std::optional<Operand> layout = port.layout.view(sizes);
    if (layout) port.layout = std::move(*layout);
    return layout.has_value();
  };
  if (std::ranges::all_of(viewed.inputs_, review) && std::ranges::all_of(viewed.outputs_, review)) {
    return viewed;
  }
  return std::nullopt;
}

bool FusedMap::append(const Segment& segment, int call) {
  const Call& added = segment.calls[call].call;
  const Program& code = program_of(added);
  const bool is_first = program_.instructions.empty();

  std::vector<uint16_t> values;
  for (Instruction instruction : code.instructions) {
    const uint16_t first = instruction.operands[0];
    if (instruction.opcode == Opcode::kLoad) {
      const std::optional<uint16_t> value =
          load(inputs_of(added)[first], call, first, instruction.type);
      if (!value) return false;
      values.push_back(*value);
      continue;
    }
    if (instruction.opcode == Opcode::kConstant) {
      instruction.operands[0] = static_cast<uint16_t>(program_.constants.size());
      program_.constants.push_back(code.constants[first]);
    }
    for (int i = 0; i < info(instruction.opcode).operands; ++i) {
      instruction.operands[i] = values[instruction.operands[i]];
    }
    values.push_back(emit(instruction));
  }

  program_.outputs.clear();
  if (const auto* map = std::get_if<MapCall>(&added)) {
    for (int i = 0; i < std::ssize(map->outputs); ++i) {
      if (!store(map->outputs[i], call, i, values[code.outputs[i]])) return false;
    }
    for (const Output& output : outputs_) program_.outputs.push_back(output.value);
  } else {
    outputs_.clear();
    for (const uint16_t output : code.outputs) program_.outputs.push_back(values[output]);
  }
  const auto is_stream = [](const Port& port) { return port.storage >= 0; };
  return is_first || (program_.instructions.size() <= kMostInstructions &&
                      std::ranges::count_if(inputs_, is_stream) <= kMostStreams);
}

void FusedMap::keep_outputs(FunctionRef<bool(int storage)> is_needed) {
  if (outputs_.empty()) return;
  std::erase_if(outputs_, [&](const Output& output) { return !is_needed(output.storage); });
  program_.outputs.clear();
  for (const Output& output : outputs_) program_.outputs.push_back(output.value);
}

MapInputs FusedMap::bind_inputs(const Segment& segment) const {
  MapInputs bound;
  bound.reserve(inputs_.size());
  for (const Port& port : inputs_) {
    MapInput& input = bound.emplace_back(inputs_of(segment.calls[port.call].call)[port.position]);
    input.operand.sizes = port.layout.sizes;
    input.operand.strides = port.layout.strides;
  }
  return bound;
}

MapCall FusedMap::bind(const Segment& segment) const {
  MapCall map{&program_, bind_inputs(segment)};
  for (const Output& output : outputs_) {
    map.outputs.emplace_back(output.layout).storage = segment.storages[output.storage];
  }
  return map;
}

uint16_t FusedMap::emit(const Instruction& instruction) {
  program_.instructions.push_back(instruction);
  return static_cast<uint16_t>(program_.instructions.size() - 1);
}

uint16_t FusedMap::cast(uint16_t value, DType type) {
  return program_.instructions[value].type == type ? value : emit({Opcode::kCast, type, {value}});
}

// Without this a float16 intermediate could not overflow, and loss scaling would differ by mode.
uint16_t FusedMap::as_if_stored(uint16_t value, DType dtype) {
  if (dtype == DType::kBool) {
    const DType type = program_.instructions[value].type;
    program_.constants.emplace_back(0);
    const auto zero = static_cast<uint16_t>(program_.constants.size() - 1);
    return emit({Opcode::kNotEqual, type, {value, emit({Opcode::kConstant, type, {zero}})}});
  }
  const DType type = compute_dtype(dtype);
  const uint16_t wide = cast(value, type);
  return dtype == type ? wide : emit({Opcode::kNarrow, type, {wide, static_cast<uint16_t>(dtype)}});
}

FusedMap::Port FusedMap::port_for(const Operand& operand, int call, int position) const {
  Port port{call, position, operand.defined() ? number_of(operand) : -1, operand.expand(sizes_)};
  port.layout.storage = nullptr;
  return port;
}

std::optional<uint16_t> FusedMap::load(const MapInput& input, int call, int position, DType type) {
  // A scalar has no layout, which a size that no tensor has keeps apart from one of no dims.
  const Port port = input.kind == MapInput::Kind::kScalar
                        ? Port{call, position, -1, {.sizes = {-1}}}
                        : port_for(input.operand, call, position);
  for (const Output& output : outputs_) {
    if (output.storage != port.storage || are_disjoint(output.layout, port.layout)) continue;
    // The upper half of uint64 has no exact form in any compute type.
    if (!same_place(output.layout, port.layout) || port.layout.dtype == DType::kUInt64) return {};
    return cast(as_if_stored(output.value, port.layout.dtype), type);
  }
  for (size_t at = 0; port.storage >= 0 && at < program_.instructions.size(); ++at) {
    const Instruction& earlier = program_.instructions[at];
    if (earlier.opcode != Opcode::kLoad || earlier.type != type) continue;
    const Port& loaded = inputs_[earlier.operands[0]];
    if (loaded.storage == port.storage && same_place(loaded.layout, port.layout)) return at;
  }
  inputs_.push_back(port);
  return emit({Opcode::kLoad, type, {static_cast<uint16_t>(inputs_.size() - 1)}});
}

bool FusedMap::store(const Operand& destination, int call, int position, uint16_t value) {
  const Port port = port_for(destination, call, position);
  const auto conflicts = [&](const Port& other) {
    return other.storage == port.storage && !same_place(other.layout, port.layout) &&
           !are_disjoint(other.layout, port.layout);
  };
  if (std::ranges::any_of(inputs_, conflicts) || std::ranges::any_of(outputs_, conflicts)) {
    return false;
  }
  std::erase_if(outputs_, [&](const Output& earlier) {
    return earlier.storage == port.storage && same_place(earlier.layout, port.layout);
  });
  outputs_.push_back({port, value});
  return true;
}

}  // namespace trivet::graph
