#include "kernel/formula.h"

#include <gtest/gtest.h>

namespace trivet {
namespace {

TEST(Formula, SharesEqualTermsAndDropsDeadOnes) {
  const Formula formula = formula_of([](Value x, Value y) {
    fn::exp(y);
    return (x + 1) * (x + 1);
  });
  EXPECT_EQ(to_string(formula.program(DType::kFloat16)),
            "%0 = Load.float32 input0\n%1 = Constant.float32 1\n%2 = Add.float32 %0 %1\n"
            "%3 = Mul.float32 %2 %2\nreturn %3");
  EXPECT_FALSE(formula.reads(1));
}

TEST(Formula, IntegersDoNotPassThroughFloats) {
  const Formula formula =
      formula_of([](Value label, Value x) { return (integer(label) == 7) * x; });
  EXPECT_EQ(to_string(formula.program(DType::kFloat32)),
            "%0 = Load.int64 input0\n%1 = Constant.int64 7\n%2 = Equal.int64 %0 %1\n"
            "%3 = Cast.float32 %2\n%4 = Load.float32 input1\n%5 = Mul.float32 %3 %4\nreturn %5");
}

TEST(Formula, ADerivativeReadsOnlyWhatItNeeds) {
  const Formula relu = formula_of([](Value x) { return fn::relu(x); }).derivative(0);
  EXPECT_FALSE(relu.reads(0));
  EXPECT_TRUE(relu.reads(1));

  const Formula quotient = formula_of([](Value a, Value b) { return a / b; });
  EXPECT_FALSE(quotient.derivative(0).reads(0));
  EXPECT_FALSE(quotient.derivative(1).reads(2));

  const Formula sum = formula_of([](Value a, Value b) { return a + b; });
  EXPECT_TRUE(sum.derivative(1).returns(3));
}

TEST(Formula, AStatedSlopeReplacesTheDerivedOneAndCostsNothingForward) {
  const Formula straight_through =
      formula_of([](Value x) { return fn::with_slope(fn::round(x), x, 2); });
  EXPECT_EQ(straight_through.program(DType::kFloat32).instructions.size(), 2);
  EXPECT_EQ(to_string(straight_through.derivative(0).program(DType::kFloat64)),
            "%0 = Load.float64 input2\n%1 = Constant.float64 2\n%2 = Mul.float64 %0 %1\nreturn %2");
}

}  // namespace
}  // namespace trivet
