// The vector kernels other than the products, with each instruction set of this processor.

#include <cstdlib>
#include <numeric>

#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/product_testing.h"
#include "devices/cpu/tile/loops.h"
#include "kernel/call_operands.h"
#include "kernel/device.h"
#include "kernel/lowering/lowering.h"
#include "kernel/submit.h"

namespace trivet::cpu {
namespace {

using enum Opcode;

// ---- The choice ----

using InstructionSetTest = ProductTest;

TEST_F(InstructionSetTest, TheKernelsFollowTheChoice) {
  on_every_target([] {
    const std::string_view name = instruction_set();
    EXPECT_EQ(gemm::kernels<float>().lanes, name == "avx512" ? 16 : name == "avx2" ? 8 : 4);
  });
  EXPECT_THROW(use_instruction_set("mmx"), Error);
}

TEST(InstructionSetDeathTest, TheEnvironmentChooses) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // which loads the library anew
  const auto report = [] {
    fmt::print(stderr, "using {}", instruction_set());
    std::_Exit(0);
  };
  const std::string best(instruction_sets().front());
  const std::string worst(instruction_sets().back());
  setenv("TRIVET_ISA", worst.c_str(), 1);
  EXPECT_EXIT(report(), testing::ExitedWithCode(0), "^using " + worst);
  setenv("TRIVET_ISA", "mmx", 1);
  EXPECT_EXIT(report(), testing::ExitedWithCode(0), "is ignored.*got 'mmx'.*using " + best);
  unsetenv("TRIVET_ISA");
}

// ---- Tile loops, against the standard library ----

template <class T>
struct Definition {
  Opcode opcode;
  T (*exact)(T a, T b, T c);
  double units = 0;  // of error that are allowed, in the last place
};
#define TRIVET_DEFINE(opcode, expression, ...)                                              \
  {opcode, [](T a, [[maybe_unused]] T b, [[maybe_unused]] T c) -> T { return expression; }, \
   __VA_ARGS__}

template <class T = double>
std::vector<Definition<T>> floating_definitions() {
  return {TRIVET_DEFINE(kNeg, -a),
          TRIVET_DEFINE(kAbs, std::abs(a)),
          TRIVET_DEFINE(kSign, (a > 0) - (a < 0)),
          TRIVET_DEFINE(kRelu, a < 0 ? 0 : a),
          TRIVET_DEFINE(kFloor, std::floor(a)),
          TRIVET_DEFINE(kCeil, std::ceil(a)),
          TRIVET_DEFINE(kTrunc, std::trunc(a)),
          TRIVET_DEFINE(kRound, std::nearbyint(a)),
          TRIVET_DEFINE(kSqrt, std::sqrt(a)),
          TRIVET_DEFINE(kRsqrt, 1 / std::sqrt(a), 2),
          TRIVET_DEFINE(kReciprocal, 1 / a),
          TRIVET_DEFINE(kExp, std::exp(a), 3),
          TRIVET_DEFINE(kExpm1, std::expm1(a), 4),
          TRIVET_DEFINE(kLog, std::log(a), 4),
          TRIVET_DEFINE(kLog1p, std::log1p(a), 4),
          TRIVET_DEFINE(kSin, std::sin(a), 4),
          TRIVET_DEFINE(kCos, std::cos(a), 4),
          TRIVET_DEFINE(kTanh, std::tanh(a), 4),
          TRIVET_DEFINE(kSigmoid, 1 / (1 + std::exp(-a)), 4),
          TRIVET_DEFINE(kErf, std::erf(a), 6),
          TRIVET_DEFINE(kAdd, a + b),
          TRIVET_DEFINE(kSub, a - b),
          TRIVET_DEFINE(kMul, a * b),
          TRIVET_DEFINE(kDiv, a / b),
          TRIVET_DEFINE(kMax, std::isnan(b) ? b : std::max(a, b), 0.5),  // either sign of a zero
          TRIVET_DEFINE(kMin, std::isnan(b) ? b : std::min(a, b), 0.5),
          TRIVET_DEFINE(kCopySign, std::copysign(a, b)),
          TRIVET_DEFINE(kEqual, a == b),
          TRIVET_DEFINE(kNotEqual, a != b),
          TRIVET_DEFINE(kLess, a < b),
          TRIVET_DEFINE(kLessEqual, a <= b),
          TRIVET_DEFINE(kSelect, a != 0 ? b : c)};
}

uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }

uint64_t split_mix(uint64_t key, uint64_t position) {
  uint64_t z = key + (position + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

template <class T = int64_t>
std::vector<Definition<T>> integer_definitions() {
  return {TRIVET_DEFINE(kNeg, -bits(a)),
          TRIVET_DEFINE(kSign, (a > 0) - (a < 0)),
          TRIVET_DEFINE(kRelu, a < 0 ? 0 : a),
          TRIVET_DEFINE(kAdd, bits(a) + bits(b)),
          TRIVET_DEFINE(kSub, bits(a) - bits(b)),
          TRIVET_DEFINE(kAbs, a < 0 ? -bits(a) : bits(a)),
          TRIVET_DEFINE(kMul, bits(a) * bits(b)),
          TRIVET_DEFINE(kMulAdd, bits(a) * bits(b) + bits(c)),
          TRIVET_DEFINE(kMax, std::max(a, b)),
          TRIVET_DEFINE(kMin, std::min(a, b)),
          TRIVET_DEFINE(kEqual, a == b),
          TRIVET_DEFINE(kNotEqual, a != b),
          TRIVET_DEFINE(kLess, a < b),
          TRIVET_DEFINE(kLessEqual, a <= b),
          TRIVET_DEFINE(kBitAnd, a & b),
          TRIVET_DEFINE(kBitOr, a | b),
          TRIVET_DEFINE(kBitXor, a ^ b),
          TRIVET_DEFINE(kShiftRight, a >> std::min<uint64_t>(b, 63)),
          TRIVET_DEFINE(kRandomBits, split_mix(a, b) >> 1),
          TRIVET_DEFINE(kSelect, a != 0 ? b : c)};
}
#undef TRIVET_DEFINE

template <class T>
std::vector<T> awkward_floats() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  for (const double magnitude : std::initializer_list<double>{0,
                                                              Limits::denorm_min(),
                                                              Limits::min(),
                                                              1e-20,
                                                              1e-4,
                                                              0.3,
                                                              0.49999997,
                                                              0.5,
                                                              0.9995,
                                                              1,
                                                              1.5,
                                                              2.5,
                                                              3.7,
                                                              9.25,
                                                              17,
                                                              80,
                                                              88.5,
                                                              120,
                                                              709.5,
                                                              1e3,
                                                              65519,
                                                              1e5,
                                                              0x1p23 - 0.5,
                                                              0x1p23 + 1,
                                                              0x1p31,
                                                              0x1p52 + 1,
                                                              1e30,
                                                              Limits::max(),
                                                              HUGE_VAL}) {
    values.insert(values.end(), {static_cast<T>(magnitude), static_cast<T>(-magnitude)});
  }
  return values;
}

template <class T>
bool matches(T actual, T expected, double units) {
  if constexpr (std::is_floating_point_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(expected)) return std::isnan(actual);
    if (units == 0) return actual == expected && std::signbit(actual) == std::signbit(expected);
    const double allowed = units * Limits::epsilon() * std::abs(expected) + Limits::min();
    if (std::isfinite(expected)) return std::abs(actual - expected) <= allowed;
  }
  return actual == expected;
}

// On every pair of `values`.
template <class T, class Wide>
void check_loops(const std::vector<Definition<Wide>>& definitions, const std::vector<T>& values) {
  const int64_t size = std::ssize(values);
  const int64_t count = size * size;
  std::vector<T> a(count), b(count), c(count), result(count);
  for (int64_t i = 0; i < count; ++i) {
    a[i] = values[i % size], b[i] = values[i / size % size], c[i] = values[(i + 7) % size];
  }
  const auto view = [](std::vector<T>& operand) {
    return TileView{reinterpret_cast<std::byte*>(operand.data()), 0, 1};
  };
  for (const auto& [opcode, exact, units] : definitions) {
    const int64_t used = info(opcode).operands == 1 ? size : count;
    loop_for(opcode, kComputeDTypeOf<T>)(view(result), view(a), view(b), view(c), 1, used);
    for (int64_t i = 0; i < used; ++i) {
      const auto expected = static_cast<T>(exact(a[i], b[i], c[i]));
      if (matches(result[i], expected, units)) continue;
      ADD_FAILURE() << fmt::format("{} {}({}, {}) is {}, not {}", kComputeDTypeOf<T>,
                                   info(opcode).name, a[i], b[i], result[i], expected);
    }
  }
}

using TileLoopTest = ProductTest;

TEST_F(TileLoopTest, Floats) {
  on_every_target([] {
    check_loops(floating_definitions(), awkward_floats<float>());
    check_loops(floating_definitions(), awkward_floats<double>());
    const Definition<double> multiply_add{kMulAdd,
                                          [](double a, double b, double c) { return a * b + c; }};
    check_loops<float, double>({multiply_add}, {-3, 0.5, 2, 7, 11});
    check_loops<double, double>({multiply_add}, {-3, 0.5, 2, 7, 11});
  });
}

TEST_F(TileLoopTest, Integers) {
  on_every_target([] {
    check_loops<int64_t>(integer_definitions(), {INT64_MIN, -(1LL << 32), -77, -1, 0, 1, 31, 32, 63,
                                                 64, 1LL << 31, (1LL << 32) + 5, INT64_MAX});
  });
}

TEST_F(TileLoopTest, TanhAndLogAtManyPoints) {
  std::vector<float> values(400);
  for (int i = 0; i < 400; ++i) values[i] = 1e-3F * std::pow(1.025F, static_cast<float>(i));
  const Definition<double> tanh{kTanh, [](double a, double, double) { return std::tanh(a); }, 3};
  const Definition<double> log{kLog, [](double a, double, double) { return std::log(a); }, 2};
  on_every_target([&] { check_loops<float, double>({tanh, log}, values); });
}

// ---- Programs over operands in any layout ----

class ProgramTest : public ProductTest {
 protected:
  // Rows on both sides of a vector, of the length from which they are read in place, and of a tile.
  Shape any_sizes() {
    const int64_t columns = between(1, one_of({20, 80, 300, 1200}));
    return {between(1, 2), between(1, 3 + 4000 / (columns + 20)), columns};
  }

  // Often a few columns of a wider matrix, or one value for each row or column.
  Operand any(const Shape& sizes, DType dtype, bool may_repeat) {
    if (one_in(4)) return strided(sizes, dtype, may_repeat);
    Shape stored = sizes;
    const int64_t margin = one_of({0, 0, 3});
    stored[2] += margin;
    Operand operand = filled(stored, dtype, all_dims(3)).narrow(2, margin, sizes[2]);
    if (may_repeat && one_in(2)) operand = operand.narrow(between(1, 2), 0, 1).expand(sizes);
    return operand;
  }
};

TEST_F(ProgramTest, Maps) {
  const Formula formula = formula_of([](Value a, Value b, Value c) {
    const Value sum = fn::mul_add(a, b, c);
    return trivet::Values{sum, fn::sqrt(sum * sum) + fn::fmod(b, 2), a, 5, sum};
  });
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    const Shape sizes = any_sizes();
    const DType type = one_of({DType::kFloat32, DType::kFloat32, DType::kFloat64});
    const auto dtype = [&] { return one_in(5) ? DType::kInt32 : type; };
    MapCall map{&formula.program(type)};
    for (int input = 0; input < 3; ++input) map.inputs.push_back(any(sizes, dtype(), true));
    for (int output = 0; output < 5; ++output) map.outputs.push_back(any(sizes, dtype(), false));
    const Values a = values_of(map.inputs[0].operand);
    const Values b = values_of(map.inputs[1].operand);
    Values sum = values_of(map.inputs[2].operand);
    Values other(sum.size());
    for (size_t at = 0; at < sum.size(); ++at) {
      sum[at] += a[at] * b[at];
      other[at] = std::abs(sum[at]) + std::fmod(b[at], 2);
    }
    const std::array expected{sum, other, a, Values(sum.size(), 5), sum};
    on_every_target([&] {
      for (const Operand& output : map.outputs) spoil(output);
      run(map);
      for (size_t output = 0; output < expected.size(); ++output) {
        EXPECT_TRUE(values_of(map.outputs[output]) == expected[output]) << output;
      }
    });
  }
}

TEST_F(ProgramTest, SumsOverEachDim) {
  const Formula formula = formula_of([](Value a, Value b) { return trivet::Values{a, a * b}; });
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    Shape sizes = any_sizes();
    sizes[1] *= one_of({1, 8});
    const Operand a = any(sizes, DType::kFloat32, true);
    const Operand b = any(sizes, DType::kFloat32, true);
    Shape kept = sizes;
    kept[one_of({1, 1, 2})] = 1;
    const auto totals = [&] { return Operand::empty(kept, DType::kFloat32, kCpu); };
    const ReduceCall call{
        &formula.program(DType::kFloat32), sizes, {a, b}, {{totals()}, {totals()}}};
    const std::vector<int64_t> places = element_offsets(totals().expand(sizes));
    const Values first = values_of(a);
    const Values second = values_of(b);
    std::array expected{Values(product(kept)), Values(product(kept))};
    for (size_t at = 0; at < places.size(); ++at) {
      expected[0][places[at]] += first[at];
      expected[1][places[at]] += first[at] * second[at];
    }
    for (const int output : {0, 1}) {
      expect_on_every_target([&] { run(call); }, call.outputs[output].operand, expected[output]);
    }
  }
}

TEST_F(ProgramTest, MapsOfBools) {
  const Formula formula =
      formula_of([](Value a, Value b, Value c) { return fn::select(a, b, !c); });
  for (int i = 0; i < 20 && !HasFailure(); ++i) {
    Shape sizes = any_sizes();
    sizes[1] *= 4;
    MapCall map{&formula.program(DType::kBool), {}, {any(sizes, DType::kBool, false)}};
    std::array<Values, 3> inputs;
    for (Values& values : inputs) {
      Operand bytes = any(sizes, DType::kInt8, true);  // any byte but 0 is true
      bytes.dtype = DType::kBool;
      values = values_of(bytes);
      map.inputs.push_back(bytes);
    }
    Values expected = inputs[1];
    for (size_t at = 0; at < expected.size(); ++at) {
      if (inputs[0][at] == 0) expected[at] = 1 - inputs[2][at];
    }
    expect_on_every_target([&] { run(map); }, map.outputs[0], expected);
  }
}

// ---- Conversions and copies, against one element at a time ----

class CopyTest : public ProductTest {
 protected:
  static void check(const Operand& source, const Operand& destination) {
    SCOPED_TRACE(fmt::format("{} {} by {} to {} by {}", source.dtype, source.sizes, source.strides,
                             destination.dtype, destination.strides));
    const Values expected = rounded(values_of(source), destination.dtype);
    on_every_target([&] {
      spoil(destination);
      copy(source, destination);
      const Values actual = values_of(destination);
      for (size_t i = 0; i < actual.size(); ++i) {
        if (!matches(actual[i], expected[i], 0)) FAIL() << actual[i] << ", not " << expected[i];
      }
    });
  }

  static Operand empty(int64_t count, DType dtype) { return Operand::empty({count}, dtype, kCpu); }
};

TEST_F(CopyTest, EveryHalfToFloatAndBack) {
  constexpr int64_t kCount = 1 << 16;
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const Operand halves = empty(kCount, dtype);
    const Operand floats = empty(kCount, DType::kFloat32);
    for (int64_t i = 0; i < kCount; ++i) halves.data<uint16_t>()[i] = i;
    check(halves, floats);
    // Halfway to the next half, where rounding goes to even, and a float to either side of that.
    const uint32_t halfway = dtype == DType::kFloat16 ? 1 << 12 : 1 << 15;
    for (int64_t i = 0; i < kCount; ++i) floats.data<uint32_t>()[i] += halfway + i % 3 - 1;
    check(floats, halves);
  }
}

TEST_F(CopyTest, AwkwardFloatsToNarrowTypes) {
  const std::vector<float> values = awkward_floats<float>();
  const Operand floats = empty(std::ssize(values), DType::kFloat32);
  std::ranges::copy(values, floats.data<float>());
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kBool}) {
    const Operand narrow = empty(floats.numel(), dtype);
    check(floats, narrow);
    check(narrow, empty(floats.numel(), DType::kFloat32));
  }
}

TEST_F(CopyTest, RandomLayoutsAndTypes) {
  const auto dtype = [&] {
    return one_of({DType::kFloat32, DType::kFloat32, DType::kFloat64, DType::kFloat16,
                   DType::kBFloat16, DType::kInt8, DType::kInt64});
  };
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    const Shape sizes{between(1, 2), between(1, 70), between(1, 70)};
    const Operand source = strided(sizes, dtype(), true);
    check(source, strided(sizes, one_in(2) ? source.dtype : dtype(), false));
  }
}

// ---- Reductions ----

using ReduceTest = ProductTest;

TEST_F(ReduceTest, EachReducerOverEachDim) {
  for (int i = 0; i < 150 && !HasFailure(); ++i) {
    const DType dtype = one_of({DType::kFloat32, DType::kFloat64, DType::kInt64});
    const Reducer reducer = one_of({Reducer::kSum, Reducer::kMax, Reducer::kMin});
    const Operand input = strided({between(1, 40), between(1, one_of({9, 150}))}, dtype, true);
    const int64_t dim = between(0, 1);
    const Operand rows = input.transpose(dim, 1);
    const Values values = values_of(rows);
    Values expected;
    for (auto row = values.begin(); row != values.end(); row += rows.sizes[1]) {
      const auto [least, most] = std::minmax_element(row, row + rows.sizes[1]);
      const double sum = std::accumulate(row, row + rows.sizes[1], 0.0);
      expected.push_back(reducer == Reducer::kSum   ? sum
                         : reducer == Reducer::kMax ? *most
                                                    : *least);
    }
    const Operand output = Operand::empty({rows.sizes[0]}, dtype, kCpu).unsqueeze(dim);
    expect_on_every_target([&] { run_reduce(input, {output, reducer}); }, output, expected);
  }
}

// ---- Layers, against their lowerings ----

class LayerTest : public ProductTest {
 protected:
  void repeat(int count, const std::function<void()>& test) {
    for (int i = 0; i < count && !HasFailure(); ++i) {
      dtype_ = one_of({DType::kFloat32, DType::kFloat32, DType::kFloat64});
      test();
    }
  }

  Operand any(IntList sizes) { return one_in(2) ? dense(sizes) : strided(sizes, dtype_, false); }
  Operand dense(IntList sizes) { return filled(sizes, dtype_, all_dims(std::ssize(sizes)), 0.37); }

  void check(Call call) const {
    const CallOperands operands(call);
    const Operand& first = *operands.inputs[0];
    SCOPED_TRACE(
        fmt::format("{} of {} {} by {}", kind_name(call), dtype_, first.sizes, first.strides));
    ASSERT_TRUE(try_lowering(call));
    std::vector<Values> expected;
    for (const Operand* output : operands.outputs) expected.push_back(values_of(*output));
    const double tolerance = dtype_ == DType::kFloat32 ? 2e-5 : 1e-13;
    on_every_target([&] {
      for (const Operand* output : operands.outputs) spoil(*output);
      ASSERT_FALSE(device_for(kCpu).run(call));
      for (size_t output = 0; output < expected.size(); ++output) {
        const Values actual = values_of(*operands.outputs[output]);
        for (size_t i = 0; i < actual.size(); ++i) {
          const double wanted = expected[output][i];
          if (std::abs(actual[i] - wanted) <= tolerance * (1 + std::abs(wanted))) continue;
          FAIL() << fmt::format("output {} has {} at {}, not {}", output, actual[i], i, wanted);
        }
      }
    });
  }

  DType dtype_ = DType::kFloat32;
};

TEST_F(LayerTest, Softmax) {
  repeat(60, [&] {
    const Shape sizes{between(1, 35), between(1, one_of({5, 70}))};
    const SoftmaxCall forward{any(sizes), one_in(2), any(sizes)};
    check(forward);
    check(SoftmaxGradientCall{any(sizes), forward.output, forward.log, any(sizes)});
  });
}

TEST_F(LayerTest, Norms) {
  repeat(60, [&] {
    const int64_t rows = between(1, 20);
    const int64_t size = between(1, one_of({5, 70}));
    const auto if_affine = [&, affine = !one_in(3)] { return affine ? any({size}) : Operand(); };
    const NormCall forward{any({rows, size}), if_affine(),
                           if_affine(),       0.1,
                           any({rows, size}), one_in(3) ? Operand() : dense({rows}),
                           dense({rows})};
    check(forward);
    check(NormGradientCall{any({rows, size}), forward.input, forward.weight, forward.mean,
                           forward.inverse_std, any({rows, size}), if_affine(), if_affine()});
  });
}

TEST_F(LayerTest, Pools) {
  repeat(60, [&] {
    const int64_t side = between(3, one_of({6, 20}));
    const int64_t kernel = between(2, 3);
    const int64_t stride = between(1, 2);
    const int64_t padding = between(0, 1);
    const int64_t pooled = (side + 2 * padding - kernel) / stride + 1;
    const Shape leading{between(1, 2), between(1, side > 6 ? 3 : 40)};
    const Shape order = one_of<Shape>({{0, 1, 2, 3}, {0, 2, 3, 1}});
    const auto image = [&](int64_t extent, DType dtype) {
      return filled(join({leading, {extent, extent}}), dtype, order);
    };

    const bool is_max = one_in(2);
    PoolCall call{is_max ? PoolCall::Kind::kMax : PoolCall::Kind::kAverage,
                  false,
                  image(side, dtype_),
                  image(pooled, dtype_),
                  is_max ? image(pooled, one_of({DType::kInt32, DType::kInt64})) : Operand(),
                  {Shape(2, kernel), Shape(2, stride), Shape(2, padding), Shape(2, 1)},
                  one_in(2)};
    check(call);
    call.gradient = true;
    check(call);
  });
}

TEST_F(LayerTest, Attention) {
  repeat(24, [&] {
    const int64_t queries = between(1, one_of({3, 70}));
    const int64_t keys = between(1, one_of({9, 150}));
    const int64_t width = between(1, 20);
    const int64_t value_width = between(1, 20);
    const auto heads = [&](int64_t rows, int64_t columns) { return any({1, 2, rows, columns}); };
    const Attention attention{heads(queries, width),
                              heads(keys, width),
                              heads(keys, value_width),
                              one_in(3) ? heads(queries, keys) : Operand(),
                              one_in(2),
                              0.05};
    const AttentionCall forward{attention, heads(queries, value_width), dense({1, 2, queries})};
    check(forward);
    check(AttentionGradientCall{attention, forward.output, forward.log_sum_exp,
                                heads(queries, value_width), heads(queries, width),
                                heads(keys, width), heads(keys, value_width)});
  });
}

}  // namespace
}  // namespace trivet::cpu
