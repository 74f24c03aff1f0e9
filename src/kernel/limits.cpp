#include "kernel/limits.h"

namespace trivet {

const CallLimits& DeviceLimits::of(const Call& call) const {
  const auto* map = std::get_if<MapCall>(&call);
  return map != nullptr && is_copy(*map) ? copy : calls[call.index()];
}

const OpcodeSet& DeviceLimits::opcodes(DType type) const {
  if (type == DType::kFloat32) return float32_opcodes;
  return type == DType::kFloat64 ? float64_opcodes : int64_opcodes;
}

bool is_copy(const MapCall& call) {
  const std::vector<Instruction>& code = call.program->instructions;
  return code.size() == 1 && code[0].opcode == Opcode::kLoad && call.inputs.size() == 1 &&
         call.inputs[0].kind != MapInput::Kind::kCounter && call.outputs.size() == 1;
}

}  // namespace trivet
