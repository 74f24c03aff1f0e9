#include "kernel/pending_work.h"

#include <algorithm>

#include "base/long_call.h"
#include "base/origin.h"
#include "base/scoped_value.h"
#include "kernel/accelerators.h"
#include "kernel/checker/checker.h"
#include "kernel/device_timing.h"
#include "kernel/legalizer/legalizer.h"
#include "kernel/lowering/lowering.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

// Below this many elements, releasing the host language's lock costs more than it gives.
constexpr int64_t kLongCallElements = 1 << 16;

// The calls that stand in for a refused one take its turn, which may be in the middle of a flush.
// So they wait for nothing.
constinit thread_local bool is_replacing_a_call = false;

void check_not_lost(const Storage& storage) {
  TRIVET_CHECK(!storage.pending.is_lost,
               "this tensor was never computed, because an earlier error stopped graph mode's "
               "recorded calls. Overwrite all of it, or make it again");
}

void flush_for_host() {
  pending_work().flush(OpScope::current() != nullptr ? FlushReason::kOpNeedsData
                                                     : FlushReason::kProgramNeedsData);
}

void run_on_device(const Call& call, const CallOperands& operands, bool interruptible) {
  int64_t elements = 0;
  const auto prepare = [&](const Operand* operand) {
    operand->storage->data();  // allocates, which the kernel's threads must not race to do
    elements += std::min(operand->numel(), kLongCallElements);
  };
  std::ranges::for_each(operands.inputs, prepare);
  std::ranges::for_each(operands.outputs, prepare);
  const auto note_writes = [&] {
    for (const Operand* output : operands.outputs) output->storage->note_write();
  };
  note_writes();

  const DeviceId device = operands.outputs[0]->device();
  const Origin origin = device.is_accelerator() ? current_origin() : Origin();
  std::optional<Refusal> refusal;
  const auto run = [&] {
    const ScopedValue running(thread_activity.call, &operands);
    const DeviceLock lock(device);
    refusal = lock->run(call);
    if (device.is_accelerator()) note_queued(device, origin);
  };
  const auto start = [&] {
    if (elements < kLongCallElements) return run();
    // Looking for Ctrl-C takes the host's lock, whose holder may be waiting for the device.
    run_long_call(interruptible && device.is_cpu(), run);
  };
  is_timed(device) ? queue_timed(device, kind_name(call), start) : start();
  note_writes();  // again, or another thread could keep what it derived from a half-written output
  if (!refusal) return;
  const ScopedValue direct(is_replacing_a_call, true);
  replace_refused(call, *refusal, device);
}

}  // namespace

void dispatch(Call&& call, const CallOperands& operands) {
  if (is_replacing_a_call) return run_now(call, operands, /*interruptible=*/false);
  if (profiling().flops) log_flops(static_cast<int64_t>(2 * multiply_adds(call)));
  const bool only_overwrites = !std::holds_alternative<ScatterCall>(call);
  const auto check_not_any_lost = [&] {
    for (const Operand* input : operands.inputs) check_not_lost(*input->storage);
    for (const Operand* output : operands.outputs) {
      if (!output->storage->pending.is_lost) continue;
      output->storage->pending.is_lost = !(only_overwrites && output->covers_storage());
      check_not_lost(*output->storage);
    }
  };
  check_not_any_lost();
  if (thread_modes.recording && pending_work().record(call, operands)) return;

  const auto is_awaited = [](const Operand* input) { return input->storage->pending.is_written; };
  const auto is_in_use = [](const Operand* output) { return output->storage->pending.number >= 0; };
  if (std::ranges::any_of(operands.inputs, is_awaited) ||
      std::ranges::any_of(operands.outputs, is_in_use)) {
    pending_work().flush(FlushReason::kEagerCall);
    check_not_any_lost();  // another thread's flush may have failed meanwhile
  }
  // Only a call whose outputs nobody has seen yet may be stopped half-way.
  const auto is_new = [](const Operand* output) { return output->storage->is_new(); };
  run_now(call, operands, std::ranges::all_of(operands.outputs, is_new));
}

void run_now(const Call& call, const CallOperands& operands, bool interruptible) {
  const auto run = [&] { run_on_device(call, operands, interruptible); };
  checker::is_on ? checker::check_call(call, run) : run();
}

void run_lowering_now(const Call& call) {
  const ScopedValue direct(is_replacing_a_call, true);
  try_lowering(call);
}

bool is_replacing_refused_call() { return is_replacing_a_call; }

void wait_to_read(const Storage& storage) {
  if (is_replacing_a_call) return;
  if (storage.pending.is_written) flush_for_host();
  check_not_lost(storage);
}

void wait_to_write(const Storage& storage) {
  if (is_replacing_a_call) return;
  if (storage.pending.number >= 0) {
    flush_for_host();
  } else if (thread_modes.recording && storage.is_new()) {
    pending_work().before_host_allocation(storage.bytes());
  }
  check_not_lost(storage);
}

}  // namespace trivet
