// One recorder serves all threads, as one in-order stream, so any thread can finish what another
// has recorded.

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <ctime>

#include "base/long_call.h"
#include "base/scoped_value.h"
#include "graph/plan_cache.h"
#include "graph/region.h"
#include "kernel/accelerators.h"
#include "tensor/modes.h"

namespace trivet::graph {
namespace {

// A recorded call takes about a kilobyte.
constexpr size_t kMostCalls = 4096;
// In multiply-adds: about a second on a CPU. Ctrl-C waits for a flush, so this bounds the wait.
constexpr double kMostWork = 1e11;
constexpr double kWorkOfAnElement = 32;  // of memory traffic
// What the host may allocate between flushes, and so add to the peak of the waiting calls.
constexpr int64_t kMostHostBytes = 256 << 10;
// A call that writes this much runs at once, so that running out of memory fails at its line.
constexpr int64_t kHugeOutput = int64_t{1} << 30;

using Observer = FunctionRef<void(const FlushReport&)>;
thread_local const Observer* observer = nullptr;

bool divides_integers(const Program& program) {
  return std::ranges::any_of(program.instructions, [](const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    return instruction.type == DType::kInt64 &&
           (opcode == Opcode::kFloorDiv || opcode == Opcode::kTruncDiv ||
            opcode == Opcode::kRemainder || opcode == Opcode::kFmod);
  });
}

// Whether the call can throw because of its operands' values, which a `try` block could catch.
bool may_fail(const Call& call) {
  if (const auto* map = std::get_if<MapCall>(&call)) return divides_integers(*map->program);
  if (const auto* reduce = std::get_if<ReduceCall>(&call))
    return divides_integers(*reduce->program);
  return std::holds_alternative<GatherCall>(call) || std::holds_alternative<ScatterCall>(call);
}

double work_of(const Call& call, const CallOperands& operands) {
  int64_t elements = operands.outputs[0]->numel();
  for (const Operand* input : operands.inputs) elements = std::max(elements, input->numel());
  return std::max(multiply_adds(call), kWorkOfAnElement * static_cast<double>(elements));
}

std::optional<FlushReason> why_it_cannot_wait(const Call& call, const CallOperands& operands) {
  const auto is_shared = [](const Operand* operand) { return operand->storage->is_exposed(); };
  const auto is_huge = [](const Operand* output) {
    return output->storage->is_new() && output->storage->bytes() >= kHugeOutput;
  };
  if (std::ranges::any_of(operands.inputs, is_shared) ||
      std::ranges::any_of(operands.outputs, is_shared)) {
    return FlushReason::kSharedMemory;
  }
  if (std::ranges::any_of(operands.outputs, is_huge)) return FlushReason::kLargeAllocation;
  return may_fail(call) ? std::optional(FlushReason::kCallMayFail) : std::nullopt;
}

// Processor time, which other work on the machine does not inflate.
double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// Tells the segment's accelerator, which may queue calls that it has seen before as one.
void run_cached_plan(const Plan& plan, Segment& segment) {
  const auto found = std::ranges::find_if(segment.storages, [](const Ref<Storage>& storage) {
    return storage->device().is_accelerator();
  });
  if (found == segment.storages.end()) return run_plan(plan, segment);
  const DeviceId device = (*found)->device();
  DeviceLock(device)->begin_cached_plan();
  try {
    run_plan(plan, segment);
  } catch (...) {
    DeviceLock(device)->end_cached_plan();
    throw;
  }
  DeviceLock(device)->end_cached_plan();
}

class Recorder final : public PendingWork {
 public:
  bool record(Call& call, const CallOperands& operands) override {
    if (operands.outputs[0]->device().is_meta()) return false;
    const double work = work_of(call, operands);
    // Flushing before the call, not after it, leaves a long product with its epilogue.
    if (work_ + work > kMostWork) flush(FlushReason::kLengthLimit);
    // A call that is over the limit by itself runs at once, where Ctrl-C can stop it.
    if (work > kMostWork && operands.outputs[0]->device().is_cpu()) return false;
    auto lock = lock_patiently(mutex_);
    const std::optional<FlushReason> reason = why_it_cannot_wait(call, operands);
    if (!reason) {
      segment_.append(call, operands);
      work_ = work_ + work;
    }
    const bool is_full = segment_.calls.size() >= kMostCalls;
    lock.unlock();
    if (reason || is_full) flush(reason.value_or(FlushReason::kLengthLimit));
    return !reason;
  }

  void before_host_allocation(int64_t bytes) override {
    host_bytes_ += std::min(bytes, kMostHostBytes);
    if (host_bytes_ >= kMostHostBytes) {
      flush(FlushReason::kLargeAllocation);
    }
  }

  void flush(FlushReason reason) override {
    std::optional<FlushReport> report;
    {
      const auto lock = lock_patiently(mutex_);
      work_ = 0;
      host_bytes_ = 0;
      if (segment_.calls.empty()) return;
      try {
        report = run_segment(reason);
      } catch (const std::exception&) {
        segment_.abandon();
        throw;
      }
      segment_.abandon();  // all of it has run, so nothing is lost
    }
    if (report) (*observer)(*report);
    TRIVET_CHECK(reason != FlushReason::kProgramNeedsData || !thread_modes.forbids_early_flush,
                 "fullgraph=True allows no early flush, but {} here", describe(reason));
  }

  void clear_cache() {
    const auto lock = lock_patiently(mutex_);
    cache_.clear();
  }

  // In a forked child, the thread that held the lock is gone.
  void recover_after_fork() {
    if (mutex_.try_lock()) {
      mutex_.unlock();
      return;
    }
    new (&mutex_) std::mutex;
    if (segment_.is_sealed()) segment_.abandon();  // its flush was under way
  }

 private:
  // Returns a report only if this thread has an observer.
  std::optional<FlushReport> run_segment(FlushReason reason) {
    const double start = observer != nullptr ? thread_seconds() : 0;
    segment_.seal();
    const Plan* cached = cache_.find(segment_.key);
    const Plan& plan =
        cached != nullptr ? *cached : cache_.insert(segment_.key, make_plan(segment_));
    std::optional<FlushReport> report;
    if (observer != nullptr) {
      report = {reason,
                OpScope::current(),
                std::ssize(segment_.calls),
                std::ssize(plan.steps),
                plan.planned_bytes,
                cached != nullptr,
                thread_seconds() - start,
                to_text(plan, segment_),
                to_graphviz(plan, segment_)};
    }
    cached != nullptr ? run_cached_plan(plan, segment_) : run_plan(plan, segment_);
    return report;
  }

  std::mutex mutex_;
  Segment segment_;
  PlanCache cache_;
  // Since the last flush.
  std::atomic<double> work_ = 0;
  std::atomic<int64_t> host_bytes_ = 0;
};

// Never destroyed, since a tensor may be read at any point of the exit.
Recorder& recorder() {
  static Recorder* const kRecorder = [] {
    pthread_atfork(nullptr, nullptr, [] { recorder().recover_after_fork(); });
    return new Recorder;
  }();
  return *kRecorder;
}

}  // namespace
}  // namespace trivet::graph

namespace trivet {

PendingWork& pending_work() { return graph::recorder(); }

void observe_flushes(FunctionRef<void()> body, FunctionRef<void(const FlushReport&)> observer) {
  const ScopedValue scope(graph::observer, &observer);
  body();
}

void clear_plan_cache() { graph::recorder().clear_cache(); }

}  // namespace trivet
