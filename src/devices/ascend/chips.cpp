// One table of limits for each family. Where CANN's paths to an operator differ, a table has the
// strictest: a needless rewrite costs a little time, and a missing one the run.

#include "devices/ascend/chips.h"

#include <algorithm>
#include <cctype>

#include "devices/ascend/kernels.h"

namespace trivet::ascend {
namespace {

// `floats` are the dtypes of 16 and 32 bits that the chip has.
DeviceLimits common_limits(const DTypeSet& floats) {
  using enum DType;
  const DTypeSet computed = floats | DTypeSet{kBool, kUInt8, kInt8, kInt16, kInt32, kInt64};
  const CallLimits moving{.takes_empty = false,
                          .rank = 8,
                          .extent = INT32_MAX,
                          .strides = Strides::kForward,
                          .dtypes = computed | DTypeSet{kFloat64}};
  const auto with_dtypes = [&](const DTypeSet& dtypes) {
    CallLimits row = moving;
    row.dtypes = dtypes;
    return row;
  };

  DeviceLimits limits{.copy = moving,
                      .float32_opcodes = opcodes_with_operator(kFloat32),
                      .float64_opcodes = {},
                      .int64_opcodes = opcodes_with_operator(kInt64)};
  limits.calls.fill({.has_kernel = false});
  limits.of<MapCall>() = with_dtypes(computed);
  limits.of<ReduceCall>() = with_dtypes(computed);
  limits.of<ReduceCall>().reducers = {Reducer::kSum, Reducer::kMax, Reducer::kMin};
  limits.of<ArgReduceCall>() = with_dtypes({kFloat32, kInt64});
  limits.of<ScanCall>() = with_dtypes(computed);
  limits.of<ScanCall>().reducers = {Reducer::kSum};
  limits.of<SortCall>() = with_dtypes({kFloat32, kInt64});
  limits.of<GatherCall>() = moving;
  limits.of<ScatterCall>() = moving;
  limits.of<ScatterCall>().reducers = {Reducer::kSum, Reducer::kProduct};
  limits.of<ConcatCall>() = moving;
  limits.of<ConcatCall>().inputs = 63;
  limits.of<MatmulCall>() = with_dtypes(floats);
  limits.of<ConvolutionCall>() = with_dtypes(floats);
  limits.of<ConvolutionCall>().window = {
      .size = 255, .stride = 63, .padding = 255, .dilation = 255};
  return limits;
}

// Its pools take only float16 and give a private mask for indices, so they are lowered.
Chip ascend_910a() { return {.limits = common_limits({DType::kFloat16, DType::kFloat32})}; }

Chip ascend_910b() {
  DeviceLimits limits = common_limits({DType::kFloat16, DType::kBFloat16, DType::kFloat32});
  CallLimits& pool = limits.of<PoolCall>() = limits.copy;
  pool.dtypes = {DType::kFloat32};
  pool.window = {.area = 255, .stride = 63, .dilation = 1};
  return {.limits = limits, .multiplies_float32 = true, .saturates = false};
}

// It has other kernels than the 910A, but differs in no limit of those that are called here.
Chip ascend_310p() { return ascend_910a(); }

}  // namespace

const Chip& chip_named(std::string_view name) {
  static const Chip k910A = ascend_910a();
  static const Chip k910B = ascend_910b();
  static const Chip k310P = ascend_310p();
  const auto is_numbered = [&](std::string_view prefix) {
    return name.starts_with(prefix) && name.size() > prefix.size() &&
           std::isdigit(name[prefix.size()]) != 0;
  };
  if (is_numbered("Ascend910B") || is_numbered("Ascend910_93")) return k910B;
  if (is_numbered("Ascend310P")) return k310P;
  // A bare "Ascend910B" is of the first generation.
  static constexpr std::array<std::string_view, 5> kFirstGeneration{
      "Ascend910A", "Ascend910ProA", "Ascend910PremiumA", "Ascend910B", "Ascend910ProB"};
  TRIVET_CHECK(std::ranges::count(kFirstGeneration, name) > 0,
               "the device 'npu' must be an Ascend 910A, 910B, A3 or 310P, got '{}'. `trivet run "
               "--device cpu` runs the program on the CPU",
               name);
  return k910A;
}

}  // namespace trivet::ascend
