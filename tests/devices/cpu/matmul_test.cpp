#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/gemm/weight_cache.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/product_testing.h"

namespace trivet::cpu {
namespace {

struct Sizes {
  int64_t m;
  int64_t k;
  int64_t n;
};

Values naive_product(const MatmulCall& call, Sizes sizes) {
  const auto [m, k, n] = sizes;
  const Values a = values_of(call.a);
  const Values b = values_of(call.b);
  Values c = call.bias.defined() ? values_of(call.bias) : Values(call.output.numel());
  for (int64_t row = 0; row * n < std::ssize(c); ++row) {
    double* sums = c.data() + row * n;
    for (int64_t step = 0; step < k; ++step) {
      const double factor = a[row * k + step];
      const double* terms = b.data() + (row / m * k + step) * n;
      for (int64_t j = 0; j < n; ++j) sums[j] += factor * terms[j];
    }
  }
  return c;
}

class MatmulTest : public ProductTest {
 protected:
  static void check(const MatmulCall& call, Sizes sizes) {
    SCOPED_TRACE(fmt::format("{} {} by {} @ {} by {} -> {}", call.a.dtype, call.a.sizes,
                             call.a.strides, call.b.sizes, call.b.strides, call.output.strides));
    expect_on_every_target([&] { run(call); }, call.output, naive_product(call, sizes));
  }

  void check_strided(IntList batch, Sizes sizes, DType dtype) {
    const Shape output_sizes = join({batch, {sizes.m, sizes.n}});
    check({strided(join({batch, {sizes.m, sizes.k}}), dtype, true),
           strided(join({batch, {sizes.k, sizes.n}}), dtype, true),
           one_in(2) ? strided(output_sizes, dtype, true) : Operand(),
           strided(output_sizes, dtype, false)},
          sizes);
  }

  MatmulCall dense_call(Sizes sizes, int transposes, double unit = 1) {
    const auto order = [&](int bit) { return transposes & bit ? Shape{1, 0} : Shape{0, 1}; };
    return {filled({sizes.m, sizes.k}, DType::kFloat32, order(1), unit),
            filled({sizes.k, sizes.n}, DType::kFloat32, order(2), unit),
            filled({sizes.n}, DType::kFloat32, {0}).expand({sizes.m, sizes.n}),
            Operand::empty({sizes.m, sizes.n}, DType::kFloat32, kCpu)};
  }
};

TEST_F(MatmulTest, EveryEdgeTile) {
  for (int64_t m = 1; m <= 7; ++m) {
    for (int64_t n = 1; n <= 66; ++n) check(dense_call({m, 3, n}, 0), {m, 3, n});
  }
}

TEST_F(MatmulTest, RandomSizesAndStrides) {
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    const auto size = [&] { return between(1, one_of({3, 12, 70})); };
    check_strided(one_of<Shape>({{}, {}, {3}, {2, 2}}), {size(), size(), size()},
                  one_of({DType::kFloat32, DType::kFloat64}));
  }
}

TEST_F(MatmulTest, ManySmallBatches) {
  for (int i = 0; i < 100 && !HasFailure(); ++i) {
    check_strided({between(2, 70)}, {between(1, 5), between(1, 5), between(1, 5)}, DType::kFloat32);
  }
}

TEST_F(MatmulTest, SeveralBlocksOfEachAxis) {
  for (const Sizes sizes : {Sizes{1600, 5, 20}, Sizes{9, 20, 2100}, Sizes{110, 600, 41},
                            Sizes{14, 590, 270}, Sizes{17, 4200, 19}, Sizes{2, 66001, 1}}) {
    for (int transposes = 0; transposes < 4; ++transposes) {
      check(dense_call(sizes, transposes), sizes);
    }
    check_strided({}, sizes, DType::kFloat64);
  }
}

TEST_F(MatmulTest, SeveralBlocksOfRowsShareOnePackedB) {
  const Sizes sizes{1560, 590, 70};
  check(dense_call(sizes, 2), sizes);
}

TEST_F(MatmulTest, OnlyAnUnchangedWeightKeepsAPackedCopy) {
  const int64_t before = gemm::cached_bytes();
  {
    const Sizes sizes{200, 300, 130};
    const MatmulCall call = dense_call(sizes, 2);
    for (int step = 0; step < 5; ++step) {
      run(call);
      call.b.storage->note_write();
    }
    EXPECT_EQ(gemm::cached_bytes(), before);
    for (int step = 0; step < 3; ++step) run(call);
    EXPECT_GE(gemm::cached_bytes(), before + call.b.storage->bytes());
    check(call, sizes);
  }
  EXPECT_EQ(gemm::cached_bytes(), before);
}

TEST_F(MatmulTest, EmptyDepthLeavesTheBias) {
  for (int i = 0; i < 20; ++i) check_strided({2}, {between(1, 9), 0, 21}, DType::kFloat32);
}

TEST_F(MatmulTest, HalvesAndIntegers) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kInt8, DType::kInt64}) {
    for (int i = 0; i < 5; ++i) check_strided({2}, {5, 700, 3}, dtype);
  }
}

TEST_F(MatmulTest, IntegersNeverPassThroughFloats) {
  const MatmulCall call{filled({1, 1}, DType::kInt64, {0, 1}),
                        filled({1, 1}, DType::kInt64, {0, 1}),
                        {},
                        filled({1, 1}, DType::kInt64, {0, 1})};
  *call.a.data<int64_t>() = (int64_t{1} << 60) + 1;
  *call.b.data<int64_t>() = 3;
  run(call);
  EXPECT_EQ(*call.output.data<int64_t>(), (int64_t{3} << 60) + 3);
}

TEST_F(MatmulTest, RoundingIgnoresTheThreadCount) {
  for (const Sizes sizes : {Sizes{130, 700, 150}, Sizes{30, 9000, 20}, Sizes{900, 500, 1}}) {
    for (int transposes = 0; transposes < 4; ++transposes) {
      const MatmulCall call = dense_call(sizes, transposes, 0.37);
      expect_same_on_any_threads([&] { run(call); }, call.output);
    }
  }
}

Matrix<float> matrix_of(const Operand& operand) {
  return {operand.data<float>(), operand.sizes[0], operand.sizes[1], operand.strides[0],
          operand.strides[1]};
}

TEST_F(MatmulTest, GemmMultipliesAndAdds) {
  for (int i = 0; i < 150 && !HasFailure(); ++i) {
    const int64_t columns = one_in(2) ? between(1, 30) : 16 * between(1, 5);
    const Sizes sizes{between(1, 30), between(0, one_of({5, 40, 700})), columns};
    const MatmulCall call{strided({sizes.m, sizes.k}, DType::kFloat32, true),
                          strided({sizes.k, sizes.n}, DType::kFloat32, true),
                          {},
                          strided({sizes.m, sizes.n}, DType::kFloat32, false)};
    Values twice = naive_product(call, sizes);
    for (double& value : twice) value *= 2;
    const auto compute = [&] {
      Gemm<float>::multiply(matrix_of(call.a), matrix_of(call.b), matrix_of(call.output));
      Gemm<float>::multiply_add(matrix_of(call.a), matrix_of(call.b), matrix_of(call.output));
    };
    expect_on_every_target(compute, call.output, twice);
  }
}

}  // namespace
}  // namespace trivet::cpu
