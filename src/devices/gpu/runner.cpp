#include "devices/gpu/runner.h"

#include "devices/gpu/kernels.h"

namespace trivet::gpu {
namespace {

template <class Kind>
constexpr bool kIsGenerated = requires(Context& context, const Kind& call) { run(context, call); };

// An operand of a map costs up to this much, at the ranks that are common.
constexpr int64_t kBytesForOperand = 48;
// Their totals fit in shared memory.
constexpr int64_t kMostReducedOutputs = 8;

template <class... Kinds>
void mark_generated(DeviceLimits& limits, const std::variant<Kinds...>* /*call*/) {
  ((limits.of<Kinds>().has_kernel = kIsGenerated<Kinds>), ...);
}

DeviceLimits limits_for(const Capabilities& capabilities) {
  DeviceLimits limits;
  CallLimits row{.takes_empty = false};
  if (!capabilities.has_float64) {
    row.dtypes = row.dtypes - DTypeSet{DType::kFloat64};
    limits.float64_opcodes = {};
  }
  limits.copy = row;
  limits.calls.fill(row);
  mark_generated(limits, static_cast<const Call*>(nullptr));

  const int64_t operands = capabilities.argument_bytes / kBytesForOperand;
  for (CallLimits* program : {&limits.of<MapCall>(), &limits.of<ReduceCall>()}) {
    program->outputs = operands / 3;
    program->inputs = operands - program->outputs;
  }
  CallLimits& reduce = limits.of<ReduceCall>();
  reduce.outputs = std::min(reduce.outputs, kMostReducedOutputs);
  limits.of<SortCall>().extent = kLongestSort;
  return limits;
}

}  // namespace

Runner::Runner(Driver& driver, DeviceId device)
    : context_(std::make_unique<Context>(driver, device)),
      limits_(limits_for(driver.capabilities())) {}

Runner::~Runner() = default;

std::optional<Refusal> Runner::run(const Call& call) {
  try {
    return std::visit(
        [&]<class Kind>(const Kind& kind) -> std::optional<Refusal> {
          if constexpr (kIsGenerated<Kind>) {
            gpu::run(*context_, kind);
            return std::nullopt;
          } else {
            return Refusal{Limit::kKind, "no kernel is generated for it"};
          }
        },
        call);
  } catch (const TooManyArguments& excess) {
    // Splitting a program leaves up to three inputs and an output.
    const bool has_program =
        std::holds_alternative<MapCall>(call) || std::holds_alternative<ReduceCall>(call);
    return Refusal{has_program && excess.addresses > 4 ? Limit::kOperandCount : Limit::kRank,
                   fmt::format("a kernel's arguments must be at most {} bytes, got {}",
                               context_->capabilities().argument_bytes, excess.bytes)};
  }
}

void Runner::copy(const Operand& source, const Operand& destination) {
  if (destination.numel() > 0) gpu::copy(*context_, source, destination);
}

void Runner::fill(const Scalar& value, const Operand& destination) {
  if (destination.numel() > 0) gpu::fill(*context_, value, destination);
}

void Runner::shut_down() noexcept { context_->kernels.clear(); }

}  // namespace trivet::gpu
