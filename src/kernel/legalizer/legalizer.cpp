// Chooses a rewrite for each kind of limit, and computes on the host where none applies.

#include "kernel/legalizer/legalizer.h"

#include <algorithm>

#include "base/scoped_value.h"
#include "kernel/accelerators.h"
#include "kernel/channels_last.h"
#include "kernel/checker/checker.h"
#include "kernel/legalizer/rewrite_log.h"
#include "kernel/legalizer/rewrites.h"
#include "kernel/pending_work.h"
#include "kernel/submit.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

using namespace legalizer;

// Every rewrite makes progress, so this is only reached if a driver's refusals contradict each
// other.
constexpr int kDeepestNesting = 64;
thread_local int nesting = 0;

using LimitSet = EnumSet<Limit, static_cast<int>(Limit::kUnknown) + 1>;

struct Rewrite {
  const char* name;
  bool (*apply)(Call call, const Target& target);
  LimitSet helps_with;
};

// Tried in this order: those that keep the device's own kernel come first.
List<Rewrite> rewrites() {
  using enum Limit;
  static const auto* const kRewrites = new std::vector<Rewrite>{
      {"drop empty", drop_empty_operands, LimitSet::all()},
      {"chunk", chunk_operands, {kOperandCount, kUnknown}},
      {"split program", split_program, {kOperandCount}},
      {"flatten indices", flatten_indexing, {kOperandCount, kRank, kExtent, kStrides, kUnknown}},
      {"merge dims", merge_dims, {kRank, kUnknown}},
      {"loop", loop_over_dim, {kRank}},
      {"slice", slice_extent, {kExtent}},
      {"make contiguous", make_contiguous, {kStrides, kUnknown}},
      {"reinterpret", reinterpret_bits, {kDType}},
      {"widen", widen_dtypes, {kDType, kUnknown}},
      {"compute in float32", compute_in_float32, {kDType, kOpcode}},
      {"expand opcodes", expand_opcodes, {kOpcode, kUnknown}},
      {"unfuse", unfuse_reduction, {kOperandCount, kOpcode, kUnknown}},
      {"lower", lower_to_simpler_calls, LimitSet::all()},
  };
  return *kRewrites;
}

// Refused integers would otherwise be reinterpreted back and forth between signed and unsigned.
DTypeSet lookalikes_of(DType dtype) {
  DTypeSet found{dtype};
  for (int i = 0; i < kDTypeCount && is_integer(dtype); ++i) {
    const auto other = static_cast<DType>(i);
    if (is_integer(other) && size_of(other) == size_of(dtype)) found = found | DTypeSet{other};
  }
  return found;
}

// A refusal that the table did not foresee gives no bound, so this aims a step below the call.
void tighten(Target& target, Call call, Limit limit) {
  CallLimits& row = target.row;
  const auto concerns = [&](Limit which) { return limit == which || limit == Limit::kUnknown; };
  const CallOperands operands(call);
  int64_t rank = 0;
  int64_t extent = product(ProgramParts(call).sizes);
  for (const Operand* operand : all_operands(call)) {
    rank = std::max(rank, operand->rank());
    extent = std::max(extent, extent_of(call, operand));
    if (limit == Limit::kDType && !is_index(call, operand) &&
        operand->dtype != compute_dtype(operand->dtype)) {
      row.dtypes = row.dtypes - lookalikes_of(operand->dtype);
    }
  }
  if (concerns(Limit::kOperandCount)) {
    const int64_t count = std::ssize(operands.inputs);
    row.inputs = std::max<int64_t>(ceil_div(count, 2), count > 3 ? 3 : 2);  // Select needs three
    row.outputs = 1;
  }
  if (limit == Limit::kRank) row.rank = std::max<int64_t>(rank - 1, 1);
  if (limit == Limit::kExtent) row.extent = std::max<int64_t>(ceil_div(extent, 2), 2);
  if (concerns(Limit::kStrides)) row.strides = Strides::kContiguous;
  if (limit == Limit::kUnknown) {
    row.dtypes =
        row.dtypes - (DTypeSet::all() - DTypeSet{DType::kInt64, DType::kFloat32, DType::kFloat64});
  }
  if (concerns(Limit::kOpcode)) {
    using enum Opcode;
    const OpcodeSet exotic =
        OpcodeSet::all() - OpcodeSet{kAdd,    kMul,   kDiv,  kFloorDiv, kFmod, kPow, kEqual, kLess,
                                     kSelect, kFloor, kSqrt, kExp,      kLog,  kSin, kBitAnd};
    for (OpcodeSet* opcodes : {&target.device.float32_opcodes, &target.device.float64_opcodes,
                               &target.device.int64_opcodes}) {
      *opcodes = *opcodes - exotic;
    }
  }
}

// The bytes of one storage that a call touches, and their copy on the host.
struct Mirror {
  Ref<Storage> storage;
  int64_t start;
  int64_t end;
  bool is_written = false;
  Ref<Storage> copy;
};

// Uses nothing of the device but its transfers, so it cannot be refused.
void run_on_host(Call call) {
  constexpr int64_t kLargestElement = 16;
  const CallOperands operands(call);
  const std::vector<Operand*> all = all_operands(call);
  std::vector<Mirror> mirrors;
  const auto mirror_of = [&](const Operand* operand) {
    return std::ranges::find(mirrors, operand->storage, &Mirror::storage);
  };
  for (const Operand* operand : all) {
    const auto [first, last] = operand->extent();
    const int64_t size = size_of(operand->dtype);
    const int64_t end = std::min(last * size, operand->storage->bytes());
    const int64_t start = std::min(first * size, end) / kLargestElement * kLargestElement;
    if (const auto known = mirror_of(operand); known != mirrors.end()) {
      known->start = std::min(known->start, start);
      known->end = std::max(known->end, end);
    } else {
      mirrors.push_back({operand->storage, start, end});
    }
  }
  for (const Operand* output : operands.outputs) mirror_of(output)->is_written = true;

  for (Mirror& mirror : mirrors) {
    remove_tag(mirror.storage);
    (mirror.is_written ? wait_to_write : wait_to_read)(*mirror.storage);
    mirror.copy = Ref<Storage>::make(kCpu, mirror.end - mirror.start);
    if (mirror.storage->is_allocated()) {
      download(*mirror.storage, mirror.start, mirror.copy->bytes(), mirror.copy->data());
    }
  }
  for (Operand* operand : all) {
    const Mirror& mirror = *mirror_of(operand);
    operand->offset -= mirror.start / size_of(operand->dtype);
    operand->storage = mirror.copy;
  }
  run_now(call, operands, /*interruptible=*/false);
  for (const Mirror& mirror : mirrors) {
    if (!mirror.is_written) continue;
    upload(mirror.copy->data(), *mirror.storage, mirror.start, mirror.copy->bytes());
    mirror.storage->note_write();
  }
}

// The rewrites know nothing of epilogues, so a product's becomes a call of its own again.
bool detach_epilogue(Call call) {
  Epilogue epilogue;
  if (auto* matmul = std::get_if<MatmulCall>(&call)) epilogue.swap(matmul->epilogue);
  if (auto* convolution = std::get_if<ConvolutionCall>(&call)) epilogue.swap(convolution->epilogue);
  if (!epilogue) return false;
  submit(std::move(call));
  submit(MapCall(*epilogue));
  return true;
}

void replace(const Call& call, const Refusal& refusal, DeviceId device, bool is_foreseen) {
  const ScopedValue nested(nesting, nesting + 1);
  if (detach_epilogue(call)) return;
  const DeviceLimits* limits = device_for(device).limits();
  Target target{.device = limits != nullptr ? *limits : DeviceLimits()};
  target.row = target.device.of(call);
  if (!kernel_switches().chunk_operands) {
    Call copy = call;
    TRIVET_CHECK(refusal.limit != Limit::kOperandCount &&
                     (is_foreseen || std::ssize(CallOperands(copy).inputs) <= target.row.inputs),
                 "{} refused a {} call, and TRIVET_CHUNK=0 forbids chunking it: {}", device,
                 kind_name(call), refusal.reason);
  }
  if (!is_foreseen) tighten(target, call, refusal.limit);
  for (const Rewrite& rewrite : nesting <= kDeepestNesting ? rewrites() : List<Rewrite>()) {
    if (rewrite.helps_with.contains(refusal.limit) && rewrite.apply(call, target)) {
      return count_rewrite(call, refusal, rewrite.name);
    }
  }
  count_host_fallback(call, refusal, device);
  const auto run = [&] { run_on_host(call); };
  checker::is_on ? checker::check_replaced(call, run) : run();
}

// An accelerator gives some number for an integer over zero. A divisor of the host's can be
// checked.
void check_scalar_divisors(Call& call) {
  using enum Opcode;
  const ProgramParts parts(call);
  if (!parts) return;
  const std::vector<Instruction>& code = (*parts.program)->instructions;
  for (const auto& [opcode, type, operands] : code) {
    const bool divides =
        opcode == kFloorDiv || opcode == kTruncDiv || opcode == kRemainder || opcode == kFmod;
    if (!divides || type != DType::kInt64 || code[operands[1]].opcode != kLoad) continue;
    const MapInput& divisor = (*parts.inputs)[code[operands[1]].operands[0]];
    TRIVET_CHECK(divisor.kind != MapInput::Kind::kScalar || divisor.scalar.to_int() != 0,
                 "ZeroDivisionError: an integer cannot be divided by zero");
  }
}

}  // namespace

bool legalize(const Device& device, Call& call, const CallOperands& operands) {
  // The indices that rewrites and their lowerings make are in range.
  if (nesting == 0 && !device.checks_indices()) {
    check_scalar_divisors(call);
    clamp_indices(call);
  }
  std::optional<Refusal> refusal = check_limits(device.limits(), call, operands);
  const bool is_foreseen = refusal.has_value();
  if (!refusal) refusal = device.declines(call);
  if (!refusal) return false;
  const auto run = [&] { replace(call, *refusal, operands.outputs[0]->device(), is_foreseen); };
  // Recorded calls are checked when they run.
  checker::is_on && !thread_modes.recording ? checker::check_replaced(call, run) : run();
  return true;
}

bool is_legal(Call call) {
  const CallOperands operands(call);
  if (operands.outputs.empty()) return true;
  const Device& device = device_for(operands.outputs[0]->device());
  return !check_limits(device.limits(), call, operands) && !device.declines(call);
}

void replace_refused(const Call& call, const Refusal& refusal, DeviceId device) {
  replace(call, refusal, device, /*is_foreseen=*/false);
}

}  // namespace trivet
