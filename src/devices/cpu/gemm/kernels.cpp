#include "devices/cpu/gemm/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/gemm/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "devices/cpu/gemm/multiply-inl.h"
#include "devices/cpu/gemm/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::gemm::HWY_NAMESPACE {

template <class T>
constexpr void (*kPairKernel)(const PanelProduct<T>&) = nullptr;
#if HWY_TARGET == HWY_AVX3
template <>
constexpr auto kPairKernel<float> = &multiply_tiles<float, Pairs>;
#endif

template <class T>
constexpr Kernels<T> kKernels{
    .lanes = kLanes<T>,
    .panel_width = kPanelWidth<T>,
    .multiply_tiles = multiply_tiles<T, Numbers>,
    .multiply_pair_tiles = kPairKernel<T>,
    .multiply_dots = multiply_dots<T>,
    .multiply_batches = multiply_batches<T>,
    .pack_wide = pack<T, kPanelWidth<T>>,
    .pack_narrow = pack<T, kTileRows>,
    .scatter = scatter<T>,
};

const Kernels<float>& float_kernels() { return kKernels<float>; }
const Kernels<double>& double_kernels() { return kKernels<double>; }

}  // namespace trivet::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu::gemm {

HWY_EXPORT(float_kernels);
HWY_EXPORT(double_kernels);

template <>
const Kernels<float>& kernels() {
  return HWY_DYNAMIC_DISPATCH(float_kernels)();
}
template <>
const Kernels<double>& kernels() {
  return HWY_DYNAMIC_DISPATCH(double_kernels)();
}

}  // namespace trivet::cpu::gemm
#endif
