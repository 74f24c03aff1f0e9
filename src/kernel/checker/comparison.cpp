// A result passes if it is within a tolerance that follows its dtype and the length of its sums.
// That is too strict where terms cancel or a value lies on a threshold. So a result that fails is
// given a second chance: the CPU repeats the calls with their values disturbed by about a rounding
// error, and the device may differ by a few times as much as that moves the CPU's own result.

#include "kernel/checker/comparison.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "kernel/legalizer/rewrites.h"
#include "tensor/operand_views.h"

namespace trivet::checker {
namespace {

constexpr double kLargestFloat16 = 65504;
// In units of epsilon, to each of which the root of the number of terms is added.
constexpr double kTolerance = 128;
constexpr double kDisturbance = 16;
// In pairs of opposite sign, so that a value near a threshold crosses it in one of the two.
constexpr int kMostTrials = 8;
constexpr double kSafetyFactor = 4;

double epsilon_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return 0x1p-10;
    case DType::kBFloat16: return 0x1p-7;
    case DType::kFloat32: return 0x1p-23;
    default: return 0x1p-52;
  }
}

// A device may flush the subnormal numbers of the wider dtypes to zero.
double least_step_of(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-24;
  return dtype == DType::kFloat64 ? 0x1p-1022 : 0x1p-126;
}

bool rounds(const Instruction& instruction) {
  using enum Opcode;
  static const OpcodeSet kExact{kNeg,   kAbs,       kSign,     kRelu,  kFloor, kCeil,
                                kTrunc, kRound,     kMax,      kMin,   kEqual, kNotEqual,
                                kLess,  kLessEqual, kCopySign, kSelect};
  return is_floating(instruction.type) && instruction.opcode < kLoad &&
         !kExact.contains(instruction.opcode);
}

bool rounds(Reducer reducer) { return reducer == Reducer::kSum || reducer == Reducer::kProduct; }

Attention* attention_of(Call& call) {
  if (auto* forward = std::get_if<AttentionCall>(&call)) return &forward->attention;
  auto* gradient = std::get_if<AttentionGradientCall>(&call);
  return gradient != nullptr ? &gradient->attention : nullptr;
}

// The inputs that pass through a matrix unit.
SmallVector<Operand*, 4> factors_of(Call& call) {
  if (auto* matmul = std::get_if<MatmulCall>(&call)) return {&matmul->a, &matmul->b};
  if (std::holds_alternative<ConvolutionCall>(call)) {
    const CallOperands operands(call);
    return {operands.inputs[0], operands.inputs[1]};
  }
  Attention* attention = attention_of(call);
  if (attention == nullptr) return {};
  SmallVector<Operand*, 4> factors{&attention->query, &attention->key, &attention->value};
  if (auto* gradient = std::get_if<AttentionGradientCall>(&call)) {
    factors.push_back(&gradient->output_gradient);
  }
  return factors;
}

// About how many terms are summed for an element of the result.
int64_t terms_of(Call call) {
  const CallOperands operands(call);
  const int64_t results = std::max<int64_t>(operands.outputs[0]->numel(), 1);
  if (std::holds_alternative<MapCall>(call)) return 1;
  if (const auto* reduce = std::get_if<ReduceCall>(&call)) return product(reduce->sizes) / results;
  if (const auto* convolution = std::get_if<ConvolutionCall>(&call)) {
    const int64_t window = product(IntList(convolution->weight.sizes).drop_first(1));
    return convolution->output.numel() / results * window + window;
  }
  if (const auto* pool = std::get_if<PoolCall>(&call)) {
    return pool->input.numel() / std::max<int64_t>(pool->output.numel(), 1);
  }
  if (const auto* scatter = std::get_if<ScatterCall>(&call)) {
    return scatter->indices.empty() ? 1 : without_repeats(scatter->indices[0]).numel();
  }
  if (const Attention* attention = attention_of(call)) return attention->key.sizes[2];
  const Shape& sizes = operands.inputs[0]->sizes;
  if (std::holds_alternative<NormGradientCall>(call)) return std::max(sizes[0], sizes[1]);
  if (std::holds_alternative<BatchNormCall>(call) ||
      std::holds_alternative<BatchNormGradientCall>(call)) {
    return product(sizes) / sizes[1];
  }
  return sizes.empty() ? 1 : sizes.back();
}

// How the parts may round.
struct Rounding {
  explicit Rounding(const Execution& execution) : format(execution.format) {
    const auto include = [&](DType dtype) {
      if (is_floating(dtype)) epsilon = std::max(epsilon, epsilon_of(compute_dtype(dtype)));
    };
    for (const Part& part : execution.parts) {
      for (const Operand& output : writes_of(part.call)) include(output.dtype);
      if (is_exact(part.call)) continue;
      computes = true;
      root_of_terms = std::max(root_of_terms, std::sqrt(static_cast<double>(terms_of(part.call))));
      if (const Program* program = legalizer::program_of(part.call)) {
        for (const Instruction& instruction : program->instructions) include(instruction.type);
      }
    }
  }

  double allowed(DType dtype, double largest) const {
    if (!is_floating(dtype)) return 0;
    double relative = 2 * epsilon_of(dtype);
    if (computes) relative += (kTolerance + root_of_terms) * epsilon;
    if (format != FactorFormat::kAsStored) relative += 4 * epsilon_of(DType::kFloat16);
    return relative * largest + least_step_of(dtype);
  }

  FactorFormat format;
  bool computes = false;
  double epsilon = 0;
  double root_of_terms = 0;
};

// Zero where both are the same infinity or both NaN, and infinite where only one is.
Value gap(Value a, Value b) {
  const Value difference = fn::abs(a - b);
  return fn::select(a == b || (fn::is_nan(a) && fn::is_nan(b)), 0,
                    fn::select(fn::is_nan(difference), HUGE_VAL, difference));
}

Value finite_magnitude(Value x) { return fn::select(fn::abs(x) < HUGE_VAL, fn::abs(x), 0); }

// A formula's two outputs, reduced over all elements.
std::array<double, 2> totals(const Program& program, const Operand& a, const Operand& b,
                             Reducer second) {
  const Operand both = Operand::empty({2}, DType::kFloat64, kCpu);
  const Shape ones(a.sizes.size(), 1);
  run_on_cpu(ReduceCall{
      &program,
      a.sizes,
      {a, b},
      {{both.select(0, 0).expand(ones), Reducer::kMax}, {both.select(0, 1).expand(ones), second}}});
  return {both.data<double>()[0], both.data<double>()[1]};
}

bool is_one_block(const Operand& operand) {
  return operand.is_dense() && operand.extent().first == operand.offset;
}

// The usual case of `gap_and_scale`, several times as fast as the interpreter. Magnitudes are
// ordered as their bits are, and blocks of a fixed length are vectorized at -O2.
std::optional<std::array<double, 2>> finite_gap_and_scale(const float* actual,
                                                          const float* expected, int64_t count) {
  constexpr int64_t kBlock = 256;
  int32_t gap = 0;
  int32_t scale = 0;
  const auto include = [&](int64_t i) {
    gap = std::max(gap, std::bit_cast<int32_t>(actual[i] - expected[i]) & INT32_MAX);
    scale = std::max(scale, std::bit_cast<int32_t>(expected[i]) & INT32_MAX);
  };
  for (; count >= kBlock; count -= kBlock, actual += kBlock, expected += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) include(i);
  }
  for (int64_t i = 0; i < count; ++i) include(i);
  if (!std::isfinite(std::bit_cast<float>(gap))) return std::nullopt;
  return std::array<double, 2>{std::bit_cast<float>(gap), std::bit_cast<float>(scale)};
}

// The largest gap, and the largest finite element that was expected. Integers are right or wrong.
std::array<double, 2> gap_and_scale(const Operand& actual, const Operand& expected) {
  if (actual.dtype == DType::kFloat32 && is_one_block(actual)) {
    const auto found =
        finite_gap_and_scale(actual.data<float>(), expected.data<float>(), actual.numel());
    if (found) return *found;
  }
  static const Formula kFloats(
      [](Value a, Value b) { return Values{gap(a, b), finite_magnitude(b)}; });
  static const Formula kIntegers([](Value a, Value b) { return Values{a != b, a != b}; });
  const Formula formula = is_floating(actual.dtype) ? kFloats : kIntegers;
  return totals(formula.program(actual.dtype), actual, expected, Reducer::kMax);
}

double largest_finite(const Operand& operand) {
  if (!is_floating(operand.dtype) || operand.numel() == 0) return 0;
  const Operand values = without_repeats(operand);
  return gap_and_scale(values, values)[1];
}

// One wrong element shows in the first figure, and many slightly wrong ones in the second.
struct Distance {
  static Distance between(const Operand& a, const Operand& b) {
    static const Formula kFloats(
        [](Value x, Value y) { return Values{gap(x, y), fn::square(gap(x, y))}; });
    static const Formula kIntegers([](Value x, Value y) { return Values{x != y, x != y}; });
    const Program& program =
        is_floating(a.dtype) ? kFloats.program(DType::kFloat64) : kIntegers.program(a.dtype);
    const auto [largest, squares] = totals(program, a, b, Reducer::kSum);
    return {largest, std::sqrt(squares / static_cast<double>(a.numel()))};
  }

  double largest = 0;
  double rms = 0;
};

bool have_same_bytes(const Operand& a, const Operand& b) {
  if (a.numel() == 0) return true;
  return is_one_block(a) && std::memcmp(a.data(), b.data(), a.numel() * size_of(a.dtype)) == 0;
}

// One repetition of the parts, with every rounding made somewhat worse.
class Trial {
 public:
  Trial(const Rounding& rounding, int number)
      : rounding_(rounding), key_(int64_t{number / 2} << 32), sign_(number % 2 == 0 ? 1 : -1) {}

  Snapshot run(const Execution& execution) {
    Snapshot memory = execution.before;
    for (const Part& part : execution.parts) {
      Call call = memory.bind(part.call);
      Program program;
      if (!is_exact(call)) {
        disturb_inputs(call);
        if (const legalizer::ProgramParts parts{call}) {
          program = disturbed(**parts.program);
          *parts.program = &program;
        }
      }
      run_on_cpu(call);
    }
    return memory;
  }

 private:
  void disturb_inputs(Call& call) {
    const SmallVector<Operand*, 4> factors = factors_of(call);
    // A softmax's gradient is smaller than that of the result, by about the number of keys.
    const double shrinkage = std::holds_alternative<AttentionGradientCall>(call)
                                 ? static_cast<double>(terms_of(call))
                                 : 1;
    for (Operand* input : CallOperands(call).inputs) {
      if (!is_floating(input->dtype) || input->numel() == 0) continue;
      const Operand given = *input;
      Operand distinct = without_repeats(given);
      double relative = std::max((kDisturbance + rounding_.root_of_terms) * rounding_.epsilon,
                                 epsilon_of(given.dtype));
      double absolute = 0;
      const bool is_factor = std::ranges::count(factors, input) > 0;
      if (is_factor && rounding_.format != FactorFormat::kAsStored) {
        relative = std::max(relative, epsilon_of(DType::kFloat16) / 2);
      }
      if (is_factor && rounding_.format == FactorFormat::kFloat16) {
        // Equal small values all round the same way, which noise does not imitate.
        const Operand halves = Operand::empty(distinct.sizes, DType::kFloat16, kCpu);
        copy_on_cpu(distinct, halves);
        distinct = halves;
      }
      if (is_factor && distinct.dtype == DType::kFloat16) {
        absolute = shrinkage * least_step_of(DType::kFloat16) / 2;
      }
      *input = with_noise(distinct, given.dtype, relative, absolute).expand(given.sizes);
    }
  }

  Operand with_noise(const Operand& values, DType dtype, double relative, double absolute) {
    static const Formula kNoise([](Value x, Value key, Value index, Value scale, Value shift) {
      const Value noise = x * scale + shift;
      return fn::select(fn::abs(x) < HUGE_VAL,
                        fn::select(fn::uniform(key, index) < 0.5, x + noise, x - noise), x);
    });
    const MapInput index = MapInput::counter(values.sizes, contiguous_strides(values.sizes));
    return mapped(kNoise.program(dtype),
                  {values, ++key_, index, sign_ * relative, sign_ * absolute}, values.sizes, dtype);
  }

  // Noise in the inputs misses what cancels inside, as in 1 - tanh(x) for a large x.
  Program disturbed(const Program& original) {
    Program program{.constants = original.constants};
    const auto emit = [&](const Instruction& instruction) {
      program.instructions.push_back(instruction);
      return static_cast<uint16_t>(program.instructions.size() - 1);
    };
    std::vector<uint16_t> values;
    for (Instruction instruction : original.instructions) {
      for (int i = 0; i < info(instruction.opcode).operands; ++i) {
        instruction.operands[i] = values[instruction.operands[i]];
      }
      uint16_t value = emit(instruction);
      if (rounds(instruction)) {
        const double sign = std::popcount(static_cast<uint64_t>(++key_)) % 2 == 0 ? sign_ : -sign_;
        const auto slot = static_cast<uint16_t>(program.constants.size());
        program.constants.emplace_back(1 + sign * kDisturbance * epsilon_of(instruction.type));
        const uint16_t factor = emit({Opcode::kConstant, instruction.type, {slot}});
        value = emit({Opcode::kMul, instruction.type, {value, factor}});
      }
      values.push_back(value);
    }
    for (const uint16_t output : original.outputs) program.outputs.push_back(values[output]);
    return program;
  }

  const Rounding& rounding_;
  int64_t key_;
  double sign_;
};

// The largest difference in a result that rounding accounts for, or zero if this one is beyond it.
double explain_by_rounding(const Execution& execution, const Rounding& rounding,
                           const Operand& result, double allowed) {
  const Operand expected = execution.expected.view(result);
  const Distance observed = Distance::between(execution.actual.view(result), expected);
  Distance limit;
  for (int number = 0; number < kMostTrials; ++number) {
    const Snapshot disturbed = Trial(rounding, number).run(execution);
    const Distance moved = Distance::between(disturbed.view(result), expected);
    limit.largest = std::max(limit.largest, allowed + kSafetyFactor * moved.largest);
    limit.rms = std::max(limit.rms, allowed + kSafetyFactor * moved.rms);
    if (observed.largest <= limit.largest && observed.rms <= limit.rms) return limit.largest;
  }
  return 0;
}

// One line may run every layer of a model, and what large inputs excuse is a fault with small ones.
bool covers(const Leeway::Excuse& excuse, double difference, List<double> magnitudes) {
  const auto is_about_as_large = [](double now, double then) { return 2 * now >= then; };
  return difference <= excuse.difference &&
         std::ranges::equal(magnitudes, excuse.magnitudes, is_about_as_large);
}

std::vector<double> magnitudes_of_inputs(const Execution& execution) {
  std::vector<double> magnitudes;
  for (const Part& part : execution.parts) {
    for (const Operand& input : reads_of(part.call)) {
      magnitudes.push_back(largest_finite(execution.expected.view(input)));
    }
  }
  return magnitudes;
}

}  // namespace

bool is_exact(const Call& call) {
  if (const auto* reduce = std::get_if<ReduceCall>(&call)) {
    const auto sums = [](const ReduceCall::Output& output) { return rounds(output.reducer); };
    if (std::ranges::any_of(reduce->outputs, sums)) return false;
  }
  if (const Program* program = legalizer::program_of(call)) {
    return std::ranges::none_of(program->instructions,
                                [](const Instruction& each) { return rounds(each); });
  }
  if (const auto* scan = std::get_if<ScanCall>(&call)) return !rounds(scan->reducer);
  if (const auto* scatter = std::get_if<ScatterCall>(&call)) {
    return !scatter->reducer || !rounds(*scatter->reducer);
  }
  if (const auto* pool = std::get_if<PoolCall>(&call)) {
    return pool->kind == PoolCall::Kind::kMax && !pool->gradient;
  }
  return std::holds_alternative<ArgReduceCall>(call) || std::holds_alternative<GatherCall>(call) ||
         std::holds_alternative<SortCall>(call) || std::holds_alternative<ConcatCall>(call);
}

Comparison compare(const Execution& execution, Leeway& leeway) {
  const Rounding rounding(execution);
  leeway.excuses.resize(std::max(leeway.excuses.size(), execution.results.size()));
  Comparison worst{.tolerance = rounding.allowed(execution.results[0].dtype, 1)};
  for (size_t i = 0; i < execution.results.size() && !worst.diverges; ++i) {
    const Operand& result = execution.results[i];
    const Operand actual = execution.actual.view(result);
    const Operand expected = execution.expected.view(result);
    if (have_same_bytes(actual, expected)) continue;
    const auto [difference, largest] = gap_and_scale(actual, expected);
    double allowed = rounding.allowed(result.dtype, largest);
    if (difference > allowed && rounding.computes) {
      std::vector<double> magnitudes = magnitudes_of_inputs(execution);
      if (covers(leeway.excuses[i], difference, magnitudes)) {
        allowed = leeway.excuses[i].difference;
      } else if (!leeway.has_diverged) {
        const double explained = explain_by_rounding(execution, rounding, result, allowed);
        if (is_floating(result.dtype) && std::isfinite(explained)) {
          leeway.excuses[i] = {explained, std::move(magnitudes)};
        }
        allowed = std::max(allowed, explained);
      }
    }
    const double scale = largest > 0 ? largest : difference;
    if (difference == 0 || (difference <= allowed && difference / scale <= worst.error)) continue;
    worst = {std::isinf(difference) ? difference : difference / scale, allowed / scale,
             difference > allowed, i};
  }
  return worst;
}

std::string describe_difference(const Execution& execution, const Comparison& comparison) {
  const Operand& result = execution.results[comparison.result];
  const Operand actual = execution.actual.view(result);
  const Operand expected = execution.expected.view(result);
  const Formula formula = is_floating(result.dtype)
                              ? formula_of([](Value a, Value b) { return gap(a, b); })
                              : formula_of([](Value a, Value b) { return a != b; });
  const Shape position = position_of_largest(
      mapped(formula.program(result.dtype), {actual, expected}, result.sizes, DType::kFloat64));
  return fmt::format("{} is {:.7g} on {}, and {:.7g} on the CPU",
                     position.empty() ? "the result" : "element " + to_string(position),
                     value_at(actual, position), result.device(), value_at(expected, position));
}

std::optional<double> factor_out_of_range(const Execution& execution) {
  if (execution.format != FactorFormat::kFloat16) return std::nullopt;
  Call call = execution.parts[0].call;
  std::vector<double> magnitudes{0};
  for (const Operand* factor : factors_of(call)) {
    magnitudes.push_back(largest_finite(execution.before.view(*factor)));
  }
  double largest = std::ranges::max(magnitudes);
  if (const auto* gradient = std::get_if<AttentionGradientCall>(&call)) {
    // The gradient of the scores is a factor too, and is bounded by that of the result times value.
    const auto width = static_cast<double>(gradient->attention.value.sizes[3]);
    largest = std::max(largest, magnitudes[3] * magnitudes[4] * std::sqrt(width));
  }
  return largest > kLargestFloat16 ? std::optional(largest) : std::nullopt;
}

}  // namespace trivet::checker
