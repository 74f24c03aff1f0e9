// Holds a call against a device's table of limits.

#include <algorithm>

#include "kernel/device.h"
#include "kernel/legalizer/rewrites.h"

namespace trivet::legalizer {
namespace {

using Found = std::optional<Refusal>;

Found above(Limit limit, const char* what, int64_t value, int64_t most) {
  if (value <= most) return std::nullopt;
  return Refusal{limit, fmt::format("{} must be at most {}, got {}", what, most, value)};
}

Found unsupported(Limit limit, std::string_view what) {
  return Refusal{limit, fmt::format("{} is not supported", what)};
}

SmallVector<Reducer, 2> reducers_of(const Call& call) {
  SmallVector<Reducer, 2> reducers;
  std::visit(
      [&]<class Kind>(const Kind& kind) {
        if constexpr (std::is_same_v<Kind, ReduceCall>) {
          for (const ReduceCall::Output& output : kind.outputs) reducers.push_back(output.reducer);
        } else if constexpr (requires { kind.reducer; }) {
          if (const std::optional<Reducer> reducer = kind.reducer) reducers.push_back(*reducer);
        }
      },
      call);
  return reducers;
}

const Window* window_of(const Call& call) {
  if (const auto* convolution = std::get_if<ConvolutionCall>(&call)) return &convolution->window;
  const auto* pool = std::get_if<PoolCall>(&call);
  return pool != nullptr ? &pool->window : nullptr;
}

class Inspection {
 public:
  Inspection(const Call& call, const CallOperands& operands, const DeviceLimits& limits)
      : call_(call),
        operands_(operands),
        limits_(limits),
        row_(limits.of(call)),
        reduce_(std::get_if<ReduceCall>(&call)) {
    all_.append(operands.inputs.begin(), operands.inputs.end());
    all_.append(operands.outputs.begin(), operands.outputs.end());
  }

  // In an order in which no rewrite brings back an earlier violation.
  Found first_violation() const {
    if (!row_.has_kernel) return unsupported(Limit::kKind, kind_name(call_));
    for (const auto check :
         {&Inspection::emptiness, &Inspection::attributes, &Inspection::count, &Inspection::rank,
          &Inspection::extent, &Inspection::dtypes, &Inspection::opcodes, &Inspection::strides}) {
      if (Found found = (this->*check)()) return found;
    }
    return std::nullopt;
  }

 private:
  Found emptiness() const {
    if (row_.takes_empty) return std::nullopt;
    const auto is_empty = [](const Operand* operand) { return operand->numel() == 0; };
    if (std::ranges::any_of(all_, is_empty) ||
        (reduce_ != nullptr && product(reduce_->sizes) == 0)) {
      return unsupported(Limit::kEmpty, "an operand without elements");
    }
    return std::nullopt;
  }

  Found attributes() const {
    static constexpr std::array kNames{"a sum", "a product", "a maximum", "a minimum"};
    for (const Reducer reducer : reducers_of(call_)) {
      if (row_.reducers.contains(reducer)) continue;
      return unsupported(Limit::kAttribute, kNames[static_cast<int>(reducer)]);
    }
    const Window* window = window_of(call_);
    if (window == nullptr || window->size.empty()) return std::nullopt;
    const WindowLimits& most = row_.window;
    for (const auto& [what, value, bound] :
         {std::tuple("a window's size", std::ranges::max(window->size), most.size),
          {"a window's area", product(window->size), most.area},
          {"a stride", std::ranges::max(window->stride), most.stride},
          {"padding", std::ranges::max(window->padding), most.padding},
          {"a dilation", std::ranges::max(window->dilation), most.dilation}}) {
      if (Found found = above(Limit::kAttribute, what, value, bound)) return found;
    }
    return std::nullopt;
  }

  Found count() const {
    if (!kernel_switches().chunk_operands) return std::nullopt;
    Found found = above(Limit::kOperandCount, "the number of inputs", std::ssize(operands_.inputs),
                        row_.inputs);
    if (found || program_of(call_) == nullptr) return found;
    return above(Limit::kOperandCount, "the number of outputs", std::ssize(operands_.outputs),
                 row_.outputs);
  }

  Found rank() const {
    int64_t highest = 0;
    for (const Operand* operand : all_) highest = std::max(highest, operand->rank());
    return above(Limit::kRank, "the rank", highest, row_.rank);
  }

  Found extent() const {
    int64_t largest = reduce_ != nullptr ? product(reduce_->sizes) : 0;
    for (const Operand* operand : all_) largest = std::max(largest, extent_of(call_, operand));
    return above(Limit::kExtent, "the number of elements", largest, row_.extent);
  }

  Found dtypes() const {
    for (const Operand* operand : all_) {
      if (row_.dtypes.contains(operand->dtype) || is_index(call_, operand)) continue;
      return unsupported(Limit::kDType, to_string(operand->dtype));
    }
    if (reduce_ == nullptr) return std::nullopt;
    for (const uint16_t output : reduce_->program->outputs) {
      const DType type = reduce_->program->instructions[output].type;
      if (!row_.dtypes.contains(type)) return unsupported(Limit::kDType, to_string(type));
    }
    return std::nullopt;
  }

  Found opcodes() const {
    const Program* program = program_of(call_);
    if (program == nullptr || &row_ == &limits_.copy) return std::nullopt;
    for (const Instruction& instruction : program->instructions) {
      const OpcodeSet& allowed = limits_.opcodes(instruction.type);
      if (allowed.empty()) {
        return unsupported(Limit::kOpcode, fmt::format("arithmetic in {}", instruction.type));
      }
      if (instruction.opcode >= Opcode::kLoad || allowed.contains(instruction.opcode)) continue;
      return unsupported(Limit::kOpcode,
                         fmt::format("{} in {}", info(instruction.opcode).name, instruction.type));
    }
    return std::nullopt;
  }

  Found strides() const {
    if (row_.strides == Strides::kAny || has_flat_form(call_)) return std::nullopt;
    for (const Operand* operand : all_) {
      if (has_strides(*operand, row_.strides)) continue;
      return unsupported(Limit::kStrides, fmt::format("an operand of sizes {} and strides {}",
                                                      operand->sizes, operand->strides));
    }
    return std::nullopt;
  }

  const Call& call_;
  const CallOperands& operands_;
  const DeviceLimits& limits_;
  const CallLimits& row_;
  const ReduceCall* reduce_;  // or null
  SmallVector<const Operand*, 12> all_;
};

}  // namespace

const Operand* indexed_operand(const Call& call) {
  if (const auto* gather = std::get_if<GatherCall>(&call)) return &gather->source;
  const auto* scatter = std::get_if<ScatterCall>(&call);
  return scatter != nullptr ? &scatter->destination : nullptr;
}

bool is_index(const Call& call, const Operand* operand) {
  return std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.indices.begin(); }) {
          return std::ranges::any_of(kind.indices, [&](const Operand& x) { return &x == operand; });
        } else if constexpr (requires { kind.indices; }) {
          return operand == &kind.indices;
        } else if constexpr (requires { kind.attention; }) {
          return operand == &kind.attention.mask && operand->dtype == DType::kBool;
        } else {
          return false;
        }
      },
      call);
}

int64_t extent_of(const Call& call, const Operand* operand) {
  return operand == indexed_operand(call) ? without_repeats(*operand).numel() : operand->numel();
}

bool has_strides(const Operand& operand, Strides allowed) {
  if (allowed == Strides::kContiguous) return operand.is_contiguous();
  return allowed == Strides::kAny ||
         std::ranges::none_of(operand.strides, [](int64_t stride) { return stride < 0; });
}

std::vector<Operand*> all_operands(Call& call) {
  const CallOperands operands(call);
  std::vector<Operand*> all(operands.inputs.begin(), operands.inputs.end());
  all.insert(all.end(), operands.outputs.begin(), operands.outputs.end());
  return all;
}

std::optional<Refusal> check_limits(const DeviceLimits* limits, const Call& call,
                                    const CallOperands& operands) {
  return limits != nullptr ? Inspection(call, operands, *limits).first_violation() : std::nullopt;
}

}  // namespace trivet::legalizer
