#include <gtest/gtest.h>

#include "devices/cpu/tile/loops.h"
#include "kernel/host.h"
#include "kernel/submit.h"

namespace trivet::cpu {
namespace {

Operand counting(int64_t count, int64_t start) {
  Operand values = Operand::empty({count}, DType::kFloat32, kCpu);
  run_map(formula_of([](Value i) { return i; }), DType::kFloat32,
          {MapInput::counter({count}, {1}, start)}, {values});
  return values;
}

double at(const Operand& values, int64_t index) {
  return read_scalar(values.select(0, index)).to_double();
}

TEST(TileInterpreter, EveryOpcodeHasALoopInEachTypeOfItsDomain) {
  for (int number = 0; number < kComputingOpcodeCount; ++number) {
    const auto opcode = static_cast<Opcode>(number);
    const OpcodeDomain domain = info(opcode).domain;
    for (const DType type : {DType::kFloat32, DType::kFloat64, DType::kInt64}) {
      const OpcodeDomain other =
          is_floating(type) ? OpcodeDomain::kInteger : OpcodeDomain::kFloating;
      EXPECT_EQ(loop_for(opcode, type) != nullptr, domain != other) << info(opcode).name;
    }
  }
}

TEST(TileInterpreter, InputsAreReadBeforeOutputsOverwriteThem) {
  for (const int64_t count : {1, 31, 512, 1500}) {
    const Operand a = counting(count, 0);
    const Operand b = counting(count, 10000);
    run_map(formula_of([](Value x, Value y) { return Values{y, x}; }), DType::kFloat32, {a, b},
            {a, b});
    run_map(formula_of([](Value x, Value y) { return Values{x + 1, x - y}; }), DType::kFloat32,
            {a, b}, {a, b});
    for (const int64_t index : {int64_t{0}, count / 2, count - 1}) {
      EXPECT_EQ(at(a, index), 10001 + index);
      EXPECT_EQ(at(b, index), 10000);
    }
  }
}

TEST(TileInterpreter, AReductionHasSeveralOutputs) {
  const Operand values = counting(100000, 1);
  const Operand results = Operand::empty({3}, DType::kFloat64, kCpu);
  run_reduce(formula_of([](Value x) { return Values{x, -x, 1}; }), DType::kFloat64, values.sizes,
             {values},
             {{results.narrow(0, 0, 1), Reducer::kSum, 100000},
              {results.narrow(0, 1, 1), Reducer::kMin},
              {results.narrow(0, 2, 1)}});
  EXPECT_EQ(at(results, 0), 50000.5);
  EXPECT_EQ(at(results, 1), -100000);
  EXPECT_EQ(at(results, 2), 100000);
}

}  // namespace
}  // namespace trivet::cpu
