// Runs a scalar program as one aclnn operator for each instruction.

#include <algorithm>

#include "devices/ascend/kernels.h"
#include "tensor/operand_views.h"

namespace trivet::ascend {
namespace {

using UnaryOperator = Operator<decltype(aclnnNegGetWorkspaceSize)>;
using BinaryOperator = Operator<decltype(aclnnMulGetWorkspaceSize)>;

// X(opcode, operator, the types that it is used for). A unary operator has its opcode's name.
// clang-format off
#define TRIVET_BINARY_OPCODES(X)                                                                 \
  X(Mul, Mul, Any) X(Div, Div, Floating) X(FloorDiv, FloorDivide, Integer)                       \
  X(Fmod, FmodTensor, Floating) X(Pow, PowTensorTensor, Any)                                     \
  X(Max, Maximum, Any) X(Min, Minimum, Any)                                                      \
  X(Equal, EqTensor, Any) X(NotEqual, NeTensor, Any)                                             \
  X(Less, LtTensor, Any) X(LessEqual, LeTensor, Any)                                             \
  X(BitAnd, BitwiseAndTensor, Integer) X(BitOr, BitwiseOrTensor, Integer)                        \
  X(BitXor, BitwiseXorTensor, Integer)
// clang-format on

UnaryOperator unary_operator(Opcode opcode) {
  switch (opcode) {
#define TRIVET_CASE(name) \
  case Opcode::k##name: return TRIVET_OPERATOR(name);
    TRIVET_ACLNN_UNARY(TRIVET_CASE)
#undef TRIVET_CASE
    default: throw Refused(fmt::format("{} has no operator", info(opcode).name));
  }
}

BinaryOperator binary_operator(Opcode opcode) {
  switch (opcode) {
#define TRIVET_CASE(name, aclnn_name, domain) \
  case Opcode::k##name: return TRIVET_OPERATOR(aclnn_name);
    TRIVET_BINARY_OPCODES(TRIVET_CASE)
#undef TRIVET_CASE
    default: throw Refused(fmt::format("{} has no operator", info(opcode).name));
  }
}

bool is_comparison(Opcode opcode) {
  using enum Opcode;
  return opcode == kEqual || opcode == kNotEqual || opcode == kLess || opcode == kLessEqual;
}

// A value has only the sizes that its inputs broadcast to, so that work on scalars stays small. It
// has its instruction's type, but that bools stay bools until they are computed with.
class Evaluation {
 public:
  Evaluation(const Launcher& launcher, const Program& program, const MapInputs& inputs)
      : launcher_(launcher),
        program_(program),
        inputs_(inputs),
        values_(program.instructions.size()) {}

  // The program's results. If there is one, its last operator may write it to `destination`.
  std::vector<Operand> results(const Operand& destination = {}) && {
    const size_t count = values_.size();
    std::vector<size_t> last_use(count);
    for (size_t i = 0; i < count; ++i) {
      for (const uint16_t operand : operands_of(i)) last_use[operand] = i;
    }
    for (const uint16_t output : program_.outputs) last_use[output] = count;

    for (size_t i = 0; i < count; ++i) {
      const bool is_result = i + 1 == count && program_.outputs[0] == i;
      values_[i] = evaluate(i, is_result ? destination : Operand());
      for (const uint16_t operand : operands_of(i)) {
        if (last_use[operand] == i) values_[operand] = {};
      }
    }
    std::vector<Operand> results;
    results.reserve(program_.outputs.size());
    for (const uint16_t output : program_.outputs) results.push_back(values_[output]);
    return results;
  }

 private:
  List<uint16_t> operands_of(size_t index) const {
    const Instruction& instruction = program_.instructions[index];
    return {instruction.operands.data(), static_cast<size_t>(info(instruction.opcode).operands)};
  }

  Operand evaluate(size_t index, const Operand& destination) const {
    const auto& [opcode, type, operands] = program_.instructions[index];
    switch (opcode) {
      case Opcode::kLoad: return load(inputs_[operands[0]], type);
      case Opcode::kConstant: return constant(program_.constants[operands[0]], type);
      case Opcode::kCast: return as_value(values_[operands[0]], type);
      case Opcode::kNarrow:
        return as_value(launcher_.converted(values_[operands[0]], static_cast<DType>(operands[1])),
                        type);
      default: return compute(index, destination);
    }
  }

  Operand compute(size_t index, const Operand& destination) const {
    const Opcode opcode = program_.instructions[index].opcode;
    const DType type = program_.instructions[index].type;
    SmallVector<Operand, 3> x;
    Shape sizes;
    for (const uint16_t operand : operands_of(index)) {
      const bool is_condition = opcode == Opcode::kSelect && x.empty();
      x.push_back(launcher_.converted(values_[operand], is_condition ? DType::kBool : type));
      sizes = broadcast_shapes(sizes, x.back().sizes);
    }
    Operand result =
        launcher_.result_for(destination, sizes, is_comparison(opcode) ? DType::kBool : type);
    if (opcode == Opcode::kSelect) {
      launcher_.launch(TRIVET_OPERATOR(SWhere), x[0], x[1], x[2], result);
    } else if (opcode == Opcode::kAdd || opcode == Opcode::kSub) {
      launcher_.launch(opcode == Opcode::kAdd ? TRIVET_OPERATOR(Add) : TRIVET_OPERATOR(Sub), x[0],
                       x[1], Scalar(1), result);
    } else if (x.size() == 1) {
      launcher_.launch(unary_operator(opcode), x[0], result);
    } else {
      if (opcode == Opcode::kFmod) x[0] = x[0].expand(sizes);  // it broadcasts only its divisor
      launcher_.launch(binary_operator(opcode), x[0], x[1], result);
    }
    return result;
  }

  Operand as_value(const Operand& operand, DType type) const {
    return operand.dtype == DType::kBool ? operand : launcher_.converted(operand, type);
  }

  Operand constant(const Scalar& value, DType type) const {
    Operand result = launcher_.empty({}, type);
    launcher_.fill(value, result);
    return result;
  }

  Operand load(const MapInput& input, DType type) const {
    if (input.kind == MapInput::Kind::kScalar) return constant(input.scalar, type);
    const Operand elements = without_repeats(input.operand);
    return as_value(input.kind == MapInput::Kind::kCounter ? counter(elements) : elements, type);
  }

  // The sum of one range for each dim.
  Operand counter(const Operand& layout) const {
    Operand sum;
    for (int64_t dim = 0; dim < layout.rank(); ++dim) {
      const int64_t size = layout.sizes[dim];
      const int64_t step = layout.strides[dim];
      if (size == 1) continue;
      const int64_t start = sum.defined() ? 0 : layout.offset;
      Operand range = launcher_.empty({size}, DType::kInt64);
      launcher_.launch(TRIVET_OPERATOR(Arange), Scalar(start), Scalar(start + size * step),
                       Scalar(step), range);
      while (range.rank() < layout.rank() - dim) range = range.unsqueeze(1);
      if (sum.defined()) {
        const Operand total =
            launcher_.empty(broadcast_shapes(sum.sizes, range.sizes), DType::kInt64);
        launcher_.launch(TRIVET_OPERATOR(Add), sum, range, Scalar(1), total);
        range = total;
      }
      sum = range;
    }
    return sum.defined() ? sum : constant(layout.offset, DType::kInt64);
  }

  const Launcher& launcher_;
  const Program& program_;
  const MapInputs& inputs_;
  std::vector<Operand> values_;
};

Operand reduced(const Launcher& launcher, const Operand& values, const ReduceCall::Output& output) {
  Shape dims;
  for (int64_t dim = 0; dim < values.rank(); ++dim) {
    if (values.sizes[dim] != output.operand.sizes[dim]) dims.push_back(dim);
  }
  if (dims.empty()) return values;  // to aclnn, no dims are all of them
  Operand result = launcher.result_for(output.operand, output.operand.sizes, values.dtype);
  if (output.reducer == Reducer::kSum) {
    launcher.launch(TRIVET_OPERATOR(ReduceSum), values, dims, true, acl_dtype(values.dtype),
                    result);
  } else {
    launcher.launch(output.reducer == Reducer::kMax ? TRIVET_OPERATOR(Amax) : TRIVET_OPERATOR(Amin),
                    values, dims, true, result);
  }
  return result;
}

}  // namespace

OpcodeSet opcodes_with_operator(DType type) {
  using enum Opcode;
  OpcodeSet opcodes{kNeg, kAbs, kAdd, kSub, kSelect};
  const OpcodeDomain own = is_floating(type) ? OpcodeDomain::kFloating : OpcodeDomain::kInteger;
  const auto add = [&](Opcode opcode, OpcodeDomain domain) {
    if (domain == own || domain == OpcodeDomain::kAny) opcodes = opcodes | OpcodeSet{opcode};
  };
#define TRIVET_ADD_UNARY(name) add(k##name, OpcodeDomain::kFloating);
#define TRIVET_ADD_BINARY(name, aclnn_name, domain) add(k##name, OpcodeDomain::k##domain);
  TRIVET_ACLNN_UNARY(TRIVET_ADD_UNARY)
  TRIVET_BINARY_OPCODES(TRIVET_ADD_BINARY)
#undef TRIVET_ADD_UNARY
#undef TRIVET_ADD_BINARY
  return opcodes;
}

void run_map(const Launcher& launcher, const MapCall& call) {
  const auto& outputs = call.outputs;
  if (is_copy(call)) {
    const MapInput& input = call.inputs[0];
    return input.operand.defined() ? launcher.copy(input.operand, outputs[0])
                                   : launcher.fill(input.scalar, outputs[0]);
  }
  std::vector<Operand> results = Evaluation(launcher, *call.program, call.inputs)
                                     .results(outputs.size() == 1 ? outputs[0] : Operand());
  // A result that is just an input must not be overwritten before its own turn.
  for (size_t i = 1; i < results.size(); ++i) {
    const auto overwrites = [&](const Operand& output) { return output.may_overlap(results[i]); };
    if (std::any_of(outputs.begin(), outputs.begin() + i, overwrites)) {
      results[i] = launcher.contiguous_copy(results[i], results[i].dtype);
    }
  }
  launcher.store(results[0], outputs[0]);
  try {
    for (size_t i = 1; i < results.size(); ++i) launcher.store(results[i], outputs[i]);
  } catch (const Refused& refused) {
    fail(ErrorKind::kRuntime, "{}", refused.what());  // too late to rewrite the call
  }
}

void run_reduce(const Launcher& launcher, const ReduceCall& call) {
  const Program& program = *call.program;
  const std::vector<Operand> results = Evaluation(launcher, program, call.inputs).results();
  for (size_t i = 0; i < results.size(); ++i) {
    const ReduceCall::Output& output = call.outputs[i];
    const DType type = program.instructions[program.outputs[i]].type;
    Operand total =
        reduced(launcher, launcher.converted(results[i], type).expand(call.sizes), output);
    if (output.divisor != 1) {
      const Operand divisor = launcher.empty({}, type);
      const Operand mean = launcher.result_for(output.operand, total.sizes, type);
      launcher.fill(output.divisor, divisor);
      launcher.launch(TRIVET_OPERATOR(Div), total, divisor, mean);
      total = mean;
    }
    launcher.store(total, output.operand);
  }
}

}  // namespace trivet::ascend
