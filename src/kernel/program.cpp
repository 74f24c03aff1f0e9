#include "kernel/program.h"

namespace trivet {

const OpcodeInfo& info(Opcode opcode) {
  static constexpr auto kInfo = std::to_array<OpcodeInfo>({
#define TRIVET_DESCRIBE(name, operands, domain) {#name, operands, OpcodeDomain::k##domain},
      TRIVET_OPCODES(TRIVET_DESCRIBE)
#undef TRIVET_DESCRIBE
          {"Load", 0, OpcodeDomain::kAny},
      {"Constant", 0, OpcodeDomain::kAny},
      {"Cast", 1, OpcodeDomain::kAny},
      {"Narrow", 1, OpcodeDomain::kAny},
      {"Detach", 1, OpcodeDomain::kAny},
      {"Attach", 3, OpcodeDomain::kAny},
  });
  return kInfo[static_cast<size_t>(opcode)];
}

std::string to_string(const Program& program) {
  std::string text;
  for (size_t at = 0; at < program.instructions.size(); ++at) {
    const auto& [opcode, type, operands] = program.instructions[at];
    text += fmt::format("%{} = {}.{}", at, info(opcode).name, type);
    if (opcode == Opcode::kLoad) text += fmt::format(" input{}", operands[0]);
    if (opcode == Opcode::kConstant) text += fmt::format(" {}", program.constants[operands[0]]);
    for (int i = 0; i < info(opcode).operands; ++i) text += fmt::format(" %{}", operands[i]);
    if (opcode == Opcode::kNarrow) text += fmt::format(" to {}", static_cast<DType>(operands[1]));
    text += '\n';
  }
  text += "return";
  for (const uint16_t output : program.outputs) text += fmt::format(" %{}", output);
  return text;
}

}  // namespace trivet
