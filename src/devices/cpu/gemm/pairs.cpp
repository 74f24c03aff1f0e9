#include "devices/cpu/gemm/pairs.h"

#include <algorithm>

#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/kernels.h"
#include "tensor/operand_views.h"

namespace trivet::cpu::gemm {
namespace {

bool has_fast_instruction() {
#ifdef __x86_64__
  // Intel's processors that have it run it no faster than two multiply-adds.
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd") &&
         kernels<float>().multiply_pair_tiles != nullptr;
#else
  return false;
#endif
}

bool lies_in_pairs(const Operand& factor, int64_t dim) {
  for (int64_t other = 0; other < factor.rank(); ++other) {
    if (other != dim && factor.strides[other] % 2 != 0) return false;
  }
  return factor.strides[dim] == 1 && factor.sizes[dim] % 2 == 0 && factor.offset % 2 == 0 &&
         reinterpret_cast<uintptr_t>(factor.data()) % sizeof(float) == 0;
}

Operand copy_into_pairs(const Operand& factor, int64_t dim) {
  const int64_t last = factor.rank() - 1;
  const int64_t depth = factor.sizes[dim];
  const Operand source = factor.transpose(dim, last);
  const auto padded_sizes = [&](const Operand& operand) {
    return join({IntList(operand.sizes).drop_last(1), {round_up(depth, 2)}});
  };
  Operand distinct = without_repeats(source);
  distinct.sizes[last] = depth;
  const Operand padded = Operand::empty(padded_sizes(distinct), factor.dtype, kCpu);
  copy(distinct, padded.narrow(last, 0, depth));
  if (depth % 2 != 0) fill(0, padded.narrow(last, depth, 1));
  return padded.expand(padded_sizes(source)).transpose(dim, last);
}

}  // namespace

bool is_faster_in_pairs(const MatmulCall& call) {
  constexpr int64_t kShortestSide = 16;
  const IntList sizes = call.output.sizes;
  return call.a.dtype == DType::kBFloat16 && call.b.dtype == DType::kBFloat16 &&
         std::min({sizes[sizes.size() - 2], sizes.back(), call.a.sizes.back()}) >= kShortestSide &&
         has_fast_instruction();
}

Operand as_pairs(const Operand& factor, int64_t dim) {
  Operand pairs = lies_in_pairs(factor, dim) ? factor : copy_into_pairs(factor, dim);
  pairs.dtype = DType::kFloat32;
  pairs.offset /= 2;
  pairs.sizes[dim] /= 2;
  for (int64_t& stride : pairs.strides) stride /= 2;
  pairs.strides[dim] = 1;
  return pairs;
}

}  // namespace trivet::cpu::gemm
