// Rewrites for calls with too many operands, and the surgery on programs that they need.

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <set>

#include "kernel/legalizer/rewrites.h"
#include "kernel/submit.h"

namespace trivet::legalizer {
namespace {

// The map of some of a program's values, without the instructions and inputs that they do not need.
MapCall pruned(const Program& program, List<uint16_t> values, const MapInputs& inputs) {
  const std::vector<Instruction>& code = program.instructions;
  std::vector<bool> is_needed(code.size());
  for (const uint16_t value : values) is_needed[value] = true;
  for (size_t at = code.size(); at-- > 0;) {
    for (int i = 0; is_needed[at] && i < info(code[at].opcode).operands; ++i) {
      is_needed[code[at].operands[i]] = true;
    }
  }

  MapCall map{};
  Program kept;
  std::vector<uint16_t> moved_to(code.size());
  std::map<uint16_t, uint16_t> input_moved_to;
  for (size_t at = 0; at < code.size(); ++at) {
    if (!is_needed[at]) continue;
    Instruction instruction = code[at];
    uint16_t& first = instruction.operands[0];
    if (instruction.opcode == Opcode::kLoad) {
      const auto [entry, is_new] = input_moved_to.try_emplace(first, map.inputs.size());
      if (is_new) map.inputs.push_back(inputs[first]);
      first = entry->second;
    } else if (instruction.opcode == Opcode::kConstant) {
      kept.constants.push_back(program.constants[first]);
      first = static_cast<uint16_t>(kept.constants.size() - 1);
    }
    for (int i = 0; i < info(instruction.opcode).operands; ++i) {
      instruction.operands[i] = moved_to[instruction.operands[i]];
    }
    moved_to[at] = static_cast<uint16_t>(kept.instructions.size());
    kept.instructions.push_back(instruction);
  }
  for (const uint16_t value : values) kept.outputs.push_back(moved_to[value]);
  map.program = interned(kept);
  return map;
}

// One map for each output. As they run in turn, an output that is also an input is written last.
void split_outputs(const MapCall& call) {
  const Program& program = *call.program;
  std::vector<std::pair<Operand, Operand>> late_copies;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const Operand& output = call.outputs[i];
    const auto is_overwritten = [&](const MapInput& input) {
      return input.operand.defined() && input.operand.may_overlap(output);
    };
    MapCall single = pruned(program, {program.outputs[i]}, call.inputs);
    single.outputs = {output};
    if (i + 1 < call.outputs.size() && std::ranges::any_of(call.inputs, is_overwritten)) {
      single.outputs = {Operand::empty(output.sizes, output.dtype, output.device())};
      late_copies.emplace_back(single.outputs[0], output);
    }
    submit(std::move(single));
  }
  for (const auto& [source, destination] : late_copies) run_copy(source, destination);
}

// Wherever a value would depend on too many inputs, its widest operand becomes an input instead.
bool spill_values(const MapCall& call, int64_t most_inputs) {
  const Operand& output = call.outputs[0];
  Program program = *call.program;
  MapInputs inputs = call.inputs;
  std::vector<std::set<uint16_t>> reads(program.instructions.size());
  for (size_t at = 0; at < reads.size(); ++at) {
    const auto [opcode, type, operands] = program.instructions[at];
    if (opcode == Opcode::kLoad && inputs[operands[0]].operand.defined()) reads[at] = {operands[0]};
    const List<uint16_t> used(operands.data(), info(opcode).operands);
    while (!used.empty()) {
      reads[at].clear();
      for (const uint16_t value : used) reads[at].insert(reads[value].begin(), reads[value].end());
      if (std::ssize(reads[at]) <= most_inputs) break;
      const uint16_t widest =
          *std::ranges::max_element(used, {}, [&](uint16_t value) { return reads[value].size(); });
      if (reads[widest].size() <= 1) return false;
      const auto spilled = static_cast<uint16_t>(inputs.size());
      inputs.push_back(evaluated(program, widest, inputs, output.sizes, output.device()));
      program.instructions[widest] = {Opcode::kLoad, program.instructions[widest].type, {spilled}};
      reads[widest] = {spilled};
    }
  }
  MapCall rest = pruned(program, program.outputs, inputs);
  rest.outputs = call.outputs;
  if (rest.program == call.program) return false;
  submit(std::move(rest));
  return true;
}

}  // namespace

// Each group is joined straight into its part of the output, so no element is copied twice.
bool chunk_operands(Call call, const Target& target) {
  const auto* concat = std::get_if<ConcatCall>(&call);
  if (concat == nullptr || std::ssize(concat->inputs) <= target.row.inputs) return false;
  int64_t start = 0;
  for (auto next = concat->inputs.begin(); next != concat->inputs.end();) {
    const auto end = next + std::min(target.row.inputs, concat->inputs.end() - next);
    ConcatCall group{{next, end}, concat->dim};
    int64_t length = 0;
    for (const Operand& input : group.inputs) length += input.sizes[group.dim];
    group.output = concat->output.narrow(group.dim, start, length);
    submit(std::move(group));
    start += length;
    next = end;
  }
  return true;
}

bool split_program(Call call, const Target& target) {
  const auto* map = std::get_if<MapCall>(&call);
  if (map == nullptr) return false;
  if (map->outputs.size() == 1) return spill_values(*map, target.row.inputs);
  split_outputs(*map);
  return true;
}

// A map for each value that is reduced, and then a plain reduction of it.
bool unfuse_reduction(Call call, const Target& /*target*/) {
  const auto* reduce = std::get_if<ReduceCall>(&call);
  if (reduce == nullptr) return false;
  const Program& program = *reduce->program;
  if (program.instructions.size() == 1 && reduce->inputs.size() == 1 &&
      reduce->outputs.size() == 1) {
    return false;
  }
  const DeviceId device = reduce->outputs[0].operand.device();
  for (size_t i = 0; i < reduce->outputs.size(); ++i) {
    MapCall plain = pruned(program, {program.outputs[i]}, reduce->inputs);
    if (plain.program->instructions.size() > 1 || plain.inputs.empty()) {
      const Operand values =
          evaluated(program, program.outputs[i], reduce->inputs, reduce->sizes, device);
      plain = {&formula_of([](Value x) { return x; }).program(values.dtype), {values}};
    }
    submit(ReduceCall{plain.program, reduce->sizes, plain.inputs, {reduce->outputs[i]}});
  }
  return true;
}

ProgramParts::ProgramParts(Call& call) {
  if (auto* map = std::get_if<MapCall>(&call)) {
    program = &map->program;
    inputs = &map->inputs;
    sizes = map->outputs[0].sizes;
    for (Operand& output : map->outputs) outputs.push_back(&output);
  } else if (auto* reduce = std::get_if<ReduceCall>(&call)) {
    program = &reduce->program;
    inputs = &reduce->inputs;
    sizes = reduce->sizes;
    for (ReduceCall::Output& output : reduce->outputs) outputs.push_back(&output.operand);
  }
}

const Program* program_of(const Call& call) {
  if (const auto* map = std::get_if<MapCall>(&call)) return map->program;
  const auto* reduce = std::get_if<ReduceCall>(&call);
  return reduce != nullptr ? reduce->program : nullptr;
}

const Program* interned(const Program& program) {
  std::vector<int64_t> key{std::ssize(program.instructions), std::ssize(program.constants)};
  for (const auto& [opcode, type, operands] : program.instructions) {
    key.insert(key.end(), {static_cast<int64_t>(opcode), static_cast<int64_t>(type), operands[0],
                           operands[1], operands[2]});
  }
  for (const Scalar& constant : program.constants) {
    key.insert(key.end(), {static_cast<int64_t>(constant.kind()), constant.to_int(),
                           std::bit_cast<int64_t>(constant.to_double())});
  }
  key.insert(key.end(), program.outputs.begin(), program.outputs.end());

  static constinit std::mutex mutex;
  static auto* const kKnown = new std::map<std::vector<int64_t>, Program>;
  const std::scoped_lock lock(mutex);
  return &kKnown->try_emplace(std::move(key), program).first->second;
}

Operand evaluated(const Program& program, uint16_t instruction, const MapInputs& inputs,
                  IntList sizes, DeviceId device) {
  Operand values = Operand::empty(sizes, program.instructions[instruction].type, device);
  MapCall map = pruned(program, {instruction}, inputs);
  map.outputs = {values};
  submit(std::move(map));
  return values;
}

}  // namespace trivet::legalizer
