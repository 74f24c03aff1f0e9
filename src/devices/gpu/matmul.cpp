// A matmul as the driver's GEMM. Where that does not serve, it is a kernel with tiles in shared
// memory or, if those would be nearly empty, a reduction.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "devices/gpu/kernels.h"
#include "kernel/formula.h"

namespace trivet::gpu {
namespace {

// A thread computes kSide x kSide results, and a tile is this deep.
constexpr int kSide = 4;
constexpr int kDepth = 16;
constexpr int64_t kFewestTiledResults = 256;

// Each of `a_stride` and the like is along the rows and along the columns. A tile's rows are one
// element longer than they need be, so that its columns lie in different banks.
constexpr const char* kMultiply = R"(
  enum { HEIGHT = GROUP_SIZE / ACROSS * SIDE, WIDTH = ACROSS * SIDE };
  SHARED Value a_tile[DEPTH][HEIGHT + 1];
  SHARED Value b_tile[DEPTH][WIDTH + 1];
  const Index left = GROUP % tiles_across * WIDTH;
  const Index top = GROUP / tiles_across % tiles_down * HEIGHT;
  LOCATE(batches, GROUP / tiles_across / tiles_down, at);
  const int x = THREAD % ACROSS, y = THREAD / ACROSS;
  Value sums[SIDE][SIDE];
  UNROLL for (int i = 0; i < SIDE * SIDE; ++i) sums[i / SIDE][i % SIDE] = 0;

  for (Index front = 0; front < k; front += DEPTH) {
    for (int i = THREAD; i < DEPTH * HEIGHT; i += GROUP_SIZE) {
      const int d = a_is_by_rows ? i % DEPTH : i / HEIGHT, r = a_is_by_rows ? i / DEPTH : i % HEIGHT;
      a_tile[d][r] = top + r >= m || front + d >= k ? 0 :
          $load(a, dtype, at[0] + (top + r) * a_stride.at[0] + (front + d) * a_stride.at[1]);
    }
    for (int i = THREAD; i < DEPTH * WIDTH; i += GROUP_SIZE) {
      const int d = b_is_by_rows ? i / WIDTH : i % DEPTH, c = b_is_by_rows ? i % WIDTH : i / DEPTH;
      b_tile[d][c] = left + c >= n || front + d >= k ? 0 :
          $load(b, dtype, at[1] + (front + d) * b_stride.at[0] + (left + c) * b_stride.at[1]);
    }
    BARRIER();
    if (top + y < m && left + x < n) {
      for (int d = 0; d < DEPTH; ++d) {
        UNROLL for (int i = 0; i < SIDE * SIDE; ++i) {
          sums[i / SIDE][i % SIDE] =
              $multiply_add(a_tile[d][y + i / SIDE * (HEIGHT / SIDE)],
                            b_tile[d][x + i % SIDE * ACROSS], sums[i / SIDE][i % SIDE]);
        }
      }
    }
    BARRIER();
  }

  UNROLL for (int i = 0; i < SIDE * SIDE; ++i) {
    const Index r = top + y + i / SIDE * (HEIGHT / SIDE), c = left + x + i % SIDE * ACROSS;
    if (r >= m || c >= n) continue;
    Value sum = sums[i / SIDE][i % SIDE];
    if (has_bias) {
      sum = $add(sum, $load(bias, dtype, at[3] + r * bias_stride.at[0] + c * bias_stride.at[1]));
    }
    $store(output, dtype, at[2] + r * output_stride.at[0] + c * output_stride.at[1], sum);
  }
)";

struct Sizes {
  explicit Sizes(const MatmulCall& call)
      : batch(IntList(call.output.sizes).drop_last(2)),
        m(call.output.sizes[batch.size()]),
        n(call.output.sizes.back()),
        k(call.a.sizes.back()) {}

  IntList batch;
  int64_t m;
  int64_t n;
  int64_t k;
};

void multiply_in_tiles(Context& context, const MatmulCall& call) {
  const auto [batch, m, n, k] = Sizes(call);
  const int group_size = context.capabilities().group_size;
  const int across = 1 << (std::bit_width(static_cast<unsigned>(group_size)) / 2);
  const int64_t tiles_across = ceil_div(n, across * kSide);
  const int64_t tiles_down = ceil_div(m, group_size / across * kSide);
  const DType type = compute_dtype(call.output.dtype);

  Launch launch(context, "multiply");
  SmallVector<Shape, 4> batch_strides;
  const auto add_matrix = [&](Name name, Name stride, const Operand& matrix) {
    launch.bytes(name, matrix);
    launch.indices(stride, IntList(matrix.strides).last(2));
    batch_strides.emplace_back(IntList(matrix.strides).drop_last(2));
  };
  add_matrix("a", "a_stride", call.a);
  add_matrix("b", "b_stride", call.b);
  add_matrix("output", "output_stride", call.output);
  add_matrix("bias", "bias_stride", call.bias.defined() ? call.bias : call.output);
  launch.nest("batches", Nest::row_major(batch, batch_strides).pad(kUsualRank));
  launch.type("Value", type);
  launch.option("dtype", call.output.dtype, /*is_constant=*/true);
  launch.option("has_bias", call.bias.defined());
  launch.option("a_is_by_rows", std::abs(call.a.strides.back()) == 1);
  launch.option("b_is_by_rows", std::abs(call.b.strides.back()) == 1);
  launch.constant("ACROSS", across);
  launch.constant("SIDE", kSide);
  launch.constant("DEPTH", size_of(type) == 4 ? kDepth : kDepth / 2);
  launch.index("m", m);
  launch.index("n", n);
  launch.index("k", k);
  launch.index("tiles_across", tiles_across);
  launch.index("tiles_down", tiles_down);
  launch.run(product(batch) * tiles_down * tiles_across, [&](Source& source) {
    return substitute(kMultiply, {{"load", source.load(type)},
                                  {"store", source.store(type)},
                                  {"add", source.operation(Opcode::kAdd, type)},
                                  {"multiply_add", source.operation(Opcode::kMulAdd, type)}});
  });
}

// Over [batch..., m, n, k]. The bias joins the first term.
void multiply_by_reduction(Context& context, const MatmulCall& call) {
  static const Formula kTerm([](Value a, Value b) { return a * b; });
  static const Formula kTermWithBias([](Value a, Value b, Value bias, Value depth) {
    return a * b + fn::select(depth == 0, bias, 0);
  });
  const int64_t rank = call.output.rank();
  const Shape sizes = join({call.output.sizes, {call.a.sizes.back()}});
  MapInputs inputs{call.a.unsqueeze(rank - 1),
                   call.b.transpose(rank - 2, rank - 1).unsqueeze(rank - 2)};
  if (call.bias.defined()) {
    inputs.push_back(call.bias.unsqueeze(rank));
    inputs.push_back(MapInput::index_along(sizes, rank));
  }
  const Program& program = (call.bias.defined() ? kTermWithBias : kTerm).program(call.output.dtype);
  run(context, ReduceCall{&program, sizes, std::move(inputs), {{call.output.unsqueeze(rank)}}});
}

// Nothing if BLAS cannot describe the layout.
std::optional<Gemm::Matrix> as_matrix(const Operand& operand) {
  const Nest batches =
      Nest::row_major(IntList(operand.sizes).drop_last(2), {IntList(operand.strides).drop_last(2)});
  if (batches.rank() > 1 || batches.strides[0][0] < 0) return std::nullopt;
  const IntList sizes = IntList(operand.sizes).last(2);
  const IntList strides = IntList(operand.strides).last(2);
  for (const size_t inner : {1, 0}) {
    const int64_t leading = sizes[1 - inner] == 1 ? sizes[inner] : strides[1 - inner];
    if (sizes[inner] > 1 && strides[inner] != 1) continue;
    if (leading < sizes[inner] || leading > INT32_MAX) continue;
    return Gemm::Matrix{operand.data(), inner == 0, leading, batches.strides[0][0]};
  }
  return std::nullopt;
}

bool suits_gemm(Context& context, const MatmulCall& call) {
  const auto [batch, m, n, k] = Sizes(call);
  const Capabilities& capabilities = context.capabilities();
  for (const Operand* operand : {&call.a, &call.b, &call.output}) {
    const int64_t stored = operand->storage->bytes() / size_of(operand->dtype);
    if (std::max(stored, operand->numel()) > capabilities.most_gemm_elements) return false;
  }
  return std::max({product(batch), m, n, k}) <= INT32_MAX &&
         std::min({m, n, k}) >= capabilities.least_gemm_side &&
         context.driver.has_gemm(call.output.dtype);
}

void multiply_by_gemm(Context& context, const MatmulCall& call) {
  const auto [batch, m, n, k] = Sizes(call);
  const auto staged = [&](const Operand& operand) {
    return as_matrix(operand) ? operand : context.empty(operand.sizes, operand.dtype);
  };
  const Operand a = staged(call.a);
  const Operand b = staged(call.b);
  const Operand c = staged(call.output);
  if (a.storage != call.a.storage) copy(context, call.a, a);
  if (b.storage != call.b.storage) copy(context, call.b, b);
  if (call.bias.defined()) copy(context, call.bias, c);

  Gemm gemm{c.dtype,       product(batch),     m, n, k, *as_matrix(a), *as_matrix(b),
            *as_matrix(c), call.bias.defined()};
  if (gemm.c.is_transposed) {
    std::swap(gemm.m, gemm.n);
    std::swap(gemm.a, gemm.b);
    for (Gemm::Matrix* matrix : {&gemm.a, &gemm.b, &gemm.c}) {
      matrix->is_transposed = !matrix->is_transposed;
    }
  }
  context.driver.gemm(gemm);
  if (c.storage != call.output.storage) copy(context, c, call.output);
}

}  // namespace

void run(Context& context, const MatmulCall& call) {
  if (suits_gemm(context, call)) return multiply_by_gemm(context, call);
  const auto [batch, m, n, k] = Sizes(call);
  const bool is_thin = std::min(m, n) < kSide || m * n < kFewestTiledResults;
  is_thin ? multiply_by_reduction(context, call) : multiply_in_tiles(context, call);
}

}  // namespace trivet::gpu
