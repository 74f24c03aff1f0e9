#include "kernel/checker/non_finite.h"

#include <algorithm>
#include <cmath>

#include "kernel/checker/snapshot.h"
#include "kernel/legalizer/rewrites.h"
#include "tensor/operand_views.h"

namespace trivet::checker {
namespace {

// Whether `test` sets the top bit for any element. Blocks of a fixed length are vectorized at -O2.
template <class Bits, class Test>
bool any_element(const Bits* data, int64_t count, Test test) {
  constexpr int64_t kBlock = 256;
  constexpr int kTopBit = 8 * sizeof(Bits) - 1;
  Bits found = 0;
  for (; count >= kBlock && found >> kTopBit == 0; count -= kBlock, data += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) found |= static_cast<Bits>(test(data[i]));
  }
  for (int64_t i = 0; i < count % kBlock; ++i) found |= static_cast<Bits>(test(data[i]));
  return found >> kTopBit != 0;
}

template <class Bits>
Census census_of_bits(const Operand& dense, Bits infinity) {
  static constexpr Bits kMagnitude = static_cast<Bits>(~Bits{0}) >> 1;
  const Bits* data = dense.data<Bits>();
  const int64_t count = dense.numel();
  // Each subtraction borrows from the top bit for the elements that are sought.
  if (!any_element(data, count, [=](Bits x) { return infinity - 1 - (x & kMagnitude); })) return {};
  return {any_element(data, count, [=](Bits x) { return infinity - (x & kMagnitude); }),
          any_element(data, count, [=](Bits x) { return ((x & kMagnitude) ^ infinity) - 1; })};
}

bool is_nan(double value) { return std::isnan(value); }
bool is_infinite(double value) { return std::isinf(value); }

// The first NaN, or the first infinity.
Shape position_of(const Operand& values, bool seeks_nan) {
  static const Formula kIsSought(
      [](Value x, Value nan) { return fn::select(nan, fn::is_nan(x), fn::abs(x) == HUGE_VAL); });
  return position_of_largest(
      mapped(kIsSought.program(values.dtype), {values, seeks_nan}, values.sizes, DType::kFloat32));
}

// A scalar program at the one index where its result first goes wrong.
class Probe {
 public:
  Probe(Call call, size_t output, bool seeks_nan) {
    const legalizer::ProgramParts parts(call);
    program_ = **parts.program;
    inputs_ = *parts.inputs;
    result_ = program_.outputs[output];
    const DType type = program_.instructions[result_].type;
    const Operand values = std::holds_alternative<MapCall>(call)
                               ? *parts.outputs[output]
                               : evaluate(result_, parts.sizes, type);
    const Shape position = position_of(values, seeks_nan);
    for (MapInput& input : inputs_) {
      if (input.kind == MapInput::Kind::kScalar) continue;
      input.operand = element_at(input.operand, parts.sizes, position);
    }
  }

  uint16_t result() const { return result_; }
  const Instruction& instruction(uint16_t at) const { return program_.instructions[at]; }
  double value(uint16_t at) { return value_at(evaluate(at, {}, DType::kFloat64), {}); }

  // An operand that has the property and that counts for the value, if there is one.
  std::optional<uint16_t> operand_that(bool (*has)(double), uint16_t at) {
    const auto [opcode, type, operands] = instruction(at);
    if (opcode == Opcode::kSelect) return operands[value(operands[0]) != 0 ? 1 : 2];
    for (int i = 0; i < info(opcode).operands; ++i) {
      if (has(value(operands[i]))) return operands[i];
    }
    return std::nullopt;
  }

  // Walks back from an instruction that has the property to the first that has.
  uint16_t first_that(bool (*has)(double), uint16_t at) {
    while (const std::optional<uint16_t> earlier = operand_that(has, at)) at = *earlier;
    return at;
  }

  bool is_given(uint16_t at) const { return info(instruction(at).opcode).operands == 0; }

  std::string describe(uint16_t at) {
    const auto [opcode, type, operands] = instruction(at);
    std::string text = info(opcode).name;
    for (int i = 0; i < info(opcode).operands; ++i) {
      text += fmt::format("{}{:g}", i == 0 ? "(" : ", ", value(operands[i]));
    }
    const double result = value(at);
    return fmt::format("{}) is {}", text, is_nan(result) ? "NaN" : fmt::format("{:g}", result));
  }

  // For an instruction that makes an infinity of finite operands.
  bool overflows(uint16_t at) {
    using enum Opcode;
    const auto [opcode, type, operands] = instruction(at);
    if (opcode == kAtanh || opcode == kErfinv || opcode == kLog1p) return false;
    for (int i = 0; i < info(opcode).operands; ++i) {
      if (value(operands[i]) == 0 && opcode != kMulAdd) return false;
    }
    return true;
  }

 private:
  Operand evaluate(uint16_t at, IntList sizes, DType dtype) {
    program_.outputs = {at};
    return mapped(program_, inputs_, sizes, dtype);
  }

  Program program_;
  MapInputs inputs_;
  uint16_t result_;
};

bool has_infinite_argument(Call call) {
  const legalizer::ProgramParts parts(call);
  return std::ranges::any_of(*parts.inputs, [](const MapInput& input) {
    return input.kind == MapInput::Kind::kScalar && is_infinite(input.scalar.to_double());
  });
}

}  // namespace

Census census_of(const Operand& operand) {
  if (!is_floating(operand.dtype) || operand.numel() == 0) return {};
  Operand dense = without_repeats(operand);
  if (!dense.is_dense() || dense.extent().first != dense.offset) {
    const Operand strided = std::exchange(dense, Operand::empty(dense.sizes, dense.dtype, kCpu));
    copy_on_cpu(strided, dense);
  }
  switch (dense.dtype) {
    case DType::kFloat16: return census_of_bits<uint16_t>(dense, 0x7c00);
    case DType::kBFloat16: return census_of_bits<uint16_t>(dense, 0x7f80);
    case DType::kFloat32: return census_of_bits<uint32_t>(dense, 0x7f800000);
    default: return census_of_bits<uint64_t>(dense, uint64_t{0x7ff} << 52);
  }
}

Explanation explain_nan(const Call& call, size_t output, bool reads_infinity) {
  const char* general = reads_infinity ? "an infinity in its input turns into NaN"
                                       : "its inputs are finite, and its result is NaN";
  if (legalizer::program_of(call) == nullptr) return {general};
  if (const auto* reduce = std::get_if<ReduceCall>(&call)) {
    if (product(reduce->sizes) == 0) return {"a mean of no elements is NaN"};
  }
  Probe probe(call, output, /*seeks_nan=*/true);
  if (!is_nan(probe.value(probe.result()))) return {general};
  const uint16_t first = probe.first_that(is_nan, probe.result());
  if (probe.is_given(first)) return {"it is given NaN as a number"};
  Explanation explanation{probe.describe(first)};
  if (const std::optional<uint16_t> infinite = probe.operand_that(is_infinite, first)) {
    const uint16_t source = probe.first_that(is_infinite, *infinite);
    if (probe.is_given(source)) return explanation;
    explanation.text += ", where " + probe.describe(source);
    explanation.is_overflow = probe.overflows(source);
  }
  return explanation;
}

std::optional<Explanation> explain_infinity(const Call& call, size_t output) {
  const Operand result = writes_of(call)[output];
  const auto overflow = [&](const std::string& what) {
    const double value = value_at(result, position_of(result, /*seeks_nan=*/false));
    return Explanation{fmt::format("{} does not fit in {}", what, result.dtype), true, value < 0};
  };
  if (legalizer::program_of(call) == nullptr) return overflow("its result");
  const auto* reduce = std::get_if<ReduceCall>(&call);
  if (has_infinite_argument(call) || (reduce != nullptr && product(reduce->sizes) == 0)) return {};
  Probe probe(call, output, /*seeks_nan=*/false);
  const double value = probe.value(probe.result());
  if (!is_infinite(value)) {
    return overflow(reduce != nullptr ? "the total" : fmt::format("{:g}", value));
  }
  const uint16_t first = probe.first_that(is_infinite, probe.result());
  if (probe.instruction(first).opcode == Opcode::kConstant) return {};
  if (probe.is_given(first)) return overflow("an input");
  return Explanation{probe.describe(first), probe.overflows(first), value < 0};
}

}  // namespace trivet::checker
