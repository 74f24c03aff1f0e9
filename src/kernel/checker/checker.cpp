#include "kernel/checker/checker.h"

#include <pthread.h>

#include <algorithm>
#include <cmath>

#include "base/long_call.h"
#include "base/scoped_value.h"
#include "kernel/accelerators.h"
#include "kernel/channels_last.h"
#include "kernel/checker/comparison.h"
#include "kernel/checker/ledger.h"
#include "kernel/pending_work.h"
#include "tensor/caching_allocator.h"

namespace trivet::checker {
namespace {

using enum Finding::Kind;

constexpr size_t kLongestTrace = 4000;

// Set while this thread is inside a check: the narrowest format that its calls have met.
constinit thread_local FactorFormat* format_in_use = nullptr;

// Parts that a device has just run as one call.
struct Run {
  List<Part> parts;
  Snapshot before;
  std::vector<Operand> results;
  FactorFormat format = FactorFormat::kAsStored;

  DeviceId device() const { return results[0].device(); }
  // The part that a fused call is named after: its product, or else its last.
  const Part& main_part() const {
    return std::holds_alternative<MapCall>(parts.front().call) ? parts.back() : parts.front();
  }
};

// The parts as the CPU runs them in eager mode.
struct Repetition {
  Repetition(List<Part> parts, Snapshot before) : memory(std::move(before)) {
    for (const Part& part : parts) {
      const Call call = memory.bind(part.call);
      run_on_cpu(call);
      is_finite = is_finite && std::ranges::none_of(writes_of(call), [](const Operand& output) {
                    return static_cast<bool>(census_of(output));
                  });
    }
  }

  Snapshot memory;
  bool is_finite = true;
};

// Whether the device also gets one part wrong when it runs it alone, on the CPU's inputs.
bool diverges_alone(Call call, DeviceId device) {
  const CallOperands operands(call);
  std::unordered_map<const Storage*, std::array<Ref<Storage>, 2>> moved;
  for (const List<Operand*> group : {List<Operand*>(operands.inputs), {operands.outputs}}) {
    for (Operand* operand : group) {
      auto& [original, copy] = moved[operand->storage.get()];
      if (!copy) {
        original = operand->storage;
        copy = Ref<Storage>::make(device, original->bytes());
        upload(original->data(), *copy, 0, original->bytes());
      }
      operand->storage = copy;
    }
  }
  const std::vector<Part> parts{{call}};
  const Snapshot before(parts, /*may_borrow=*/false);
  run_now(call, operands, /*interruptible=*/false);
  const std::vector<Operand> results = writes_of(call);
  Leeway leeway;
  return compare({parts, before, results, Snapshot(results), Repetition(parts, before).memory,
                  *format_in_use},
                 leeway)
      .diverges;
}

// Null if the fault shows only in the fused call.
const Part* wrong_part_of(const Run& run) {
  if (run.parts.size() == 1) return run.parts.data();
  Snapshot memory = run.before;
  for (const Part& part : run.parts) {
    const Call call = memory.bind(part.call);
    if (diverges_alone(call, run.device())) return &part;
    run_on_cpu(call);
  }
  return nullptr;
}

std::string ops_of(List<Part> parts) {
  std::string text;
  const char* previous = nullptr;
  for (const Part& part : parts) {
    const char* op = part.origin.op;
    if (op == nullptr || std::exchange(previous, op) == op) continue;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", op);
  }
  return text;
}

class Checker {
 public:
  explicit Checker(std::function<void()> on_overflow) : on_overflow_(std::move(on_overflow)) {}

  void prepare() {
    const auto lock = lock_patiently(mutex_);
    std::erase_if(unsaturated_, [&](const auto& each) {
      const Storage& storage = *each.first;
      const uint32_t own_references = ledger_.follows(storage) ? 2 : 1;
      return storage.use_count() == own_references ||
             storage.write_count() != each.second.write_count;
    });
    ledger_.forget_dead_storages();
  }

  void judge(const Run& run) {
    const Snapshot actual(run.results);
    const auto lock = lock_patiently(mutex_);
    ++report_.calls;
    const bool saturates = run.device().is_accelerator() && note_use(run).saturates;
    if (run.device().is_cpu() && run.parts.size() == 1) {
      const auto is_not_finite = [](const Operand& x) { return static_cast<bool>(census_of(x)); };
      if (touches_stain(run) || std::ranges::any_of(run.results, is_not_finite)) {
        follow(run, actual, saturates);
      }
      return;
    }

    ++report_.repeated_calls;
    const std::optional<Repetition> expected = repeat(run);
    if (!expected) return;
    if (!expected->is_finite || touches_stain(run)) follow(run, actual, saturates);
    const Execution execution{run.parts, run.before,       run.results,
                              actual,    expected->memory, run.format};
    if (saturates && !expected->is_finite && has_saturated(execution)) return;
    measure(run, execution, saturates);
  }

  void end_step() {
    const auto lock = lock_patiently(mutex_);
    keep_worse_trace(report_.trace);
    trace_.clear();
    ++report_.steps;
  }

  void note_transfer(const Operand& source, const Operand& destination) {
    const auto lock = lock_patiently(mutex_);
    if (!ledger_.follows(*source.storage)) return;
    const Program& identity = formula_of([](Value x) { return x; }).program(source.dtype);
    const Part copy{MapCall{&identity, {source}, {destination}}, current_origin()};
    const Operand& values = source.device().is_cpu() ? source : destination;
    ledger_.follow(copy.call, MapCall{&identity, {values}, {values}}, {values},
                   place_of(copy, destination), /*saturates=*/false);
  }

  void note_overflow_test() {
    const auto lock = lock_patiently(mutex_);
    ledger_.note_overflow_test(OpScope::current());
  }

  void note_overflow() {
    {
      const auto lock = lock_patiently(mutex_);
      ledger_.note_skipped_step(report_.steps);
    }
    if (on_overflow_) on_overflow_();
  }

  Report report() {
    const auto lock = lock_patiently(mutex_);
    Report report = report_;
    report.findings = ledger_.findings();
    keep_worse_trace(report.trace);
    return report;
  }

 private:
  // What a storage would hold if its device did not saturate.
  struct Unsaturated {
    Ref<Storage> storage;
    uint64_t write_count;
    Ref<Storage> contents;
  };

  // The calls of one line that have results of one size.
  struct Site {
    Leeway leeway;
    std::optional<size_t> wrong_part;
  };
  using SiteKey = std::tuple<const SourceLine*, const char*, bool, size_t, size_t, int64_t>;

  Place place_of(const Part& part, const Operand& result) const {
    return {part.origin,  kind_name(part.call), result.device(), result.dtype,
            result.sizes, report_.steps,        report_.calls};
  }

  const DeviceProperties& note_use(const Run& run) {
    const DeviceLock device(run.device());
    std::vector<DeviceUse>& uses = report_.devices;
    auto use = std::ranges::find(uses, run.device(), &DeviceUse::device);
    if (use == uses.end()) use = uses.insert(use, {run.device(), device->properties()});
    // Read after every call, since the program may reset the allocator's own peaks.
    if (const auto* cache = dynamic_cast<CachingAllocator*>(&device->allocator())) {
      const MemoryStatistics& now = cache->statistics();
      if (now.block_bytes.peak > use->peak_bytes) use->peak_origin = run.main_part().origin;
      use->peak_bytes = std::max(use->peak_bytes, now.block_bytes.peak);
      use->peak_reserved_bytes = std::max(use->peak_reserved_bytes, now.segment_bytes.peak);
    }
    return use->properties;
  }

  // Gives nothing if the CPU refuses what the device took, such as an integer divided by zero.
  std::optional<Repetition> repeat(const Run& run) {
    try {
      return Repetition(run.parts, run.before);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kOutOfMemory) throw;
      ledger_.add(kDivergence, place_of(run.main_part(), run.results[0]), HUGE_VAL, [&] {
        return Explanation{fmt::format("the CPU raises an error here: {}", error.what())};
      });
      return std::nullopt;
    }
  }

  bool touches_stain(const Run& run) const {
    const auto is_stained = [&](const Operand& operand) {
      return ledger_.follows(*operand.storage) || unsaturated_.contains(operand.storage.get());
    };
    return std::ranges::any_of(run.parts, [&](const Part& part) {
      return std::ranges::any_of(reads_of(part.call), is_stained) ||
             std::ranges::any_of(writes_of(part.call), is_stained);
    });
  }

  // A chip that saturates hides what becomes of an overflow, so this goes on with the CPU's values.
  void follow(const Run& run, const Snapshot& actual, bool saturates) {
    Snapshot memory = run.before;
    for (const Part& part : run.parts) {
      for (const Operand& input : reads_of(part.call)) {
        const auto known = unsaturated_.find(input.storage.get());
        if (known != unsaturated_.end()) memory.overlay(*input.storage, *known->second.contents);
      }
    }
    for (const Part& part : run.parts) {
      std::vector<Operand> inputs = reads_of(part.call);
      for (Operand& input : inputs) input = memory.view(input);
      const Call repeated = memory.bind(part.call);
      run_on_cpu(repeated);
      ledger_.follow(part.call, repeated, inputs, place_of(part, run.results[0]), saturates);
    }
    if (!saturates) return;
    for (const Operand& result : run.results) {
      const Operand values = memory.view(result);
      keep_unsaturated(result, values, census_of(values) != census_of(actual.view(result)));
    }
  }

  void keep_unsaturated(const Operand& result, const Operand& values, bool differs) {
    Storage& storage = *result.storage;
    if (result.covers_storage()) unsaturated_.erase(&storage);
    if (!differs && !unsaturated_.contains(&storage)) return;
    Unsaturated& known = unsaturated_[&storage];
    if (!known.contents) {
      known = {result.storage, 0, Ref<Storage>::make(kCpu, storage.bytes())};
      download(storage, 0, storage.bytes(), known.contents->data());
    }
    known.write_count = storage.write_count();
    Operand destination = result;
    destination.storage = known.contents;
    copy_on_cpu(values, destination);
  }

  // Inside a fused call, a value may saturate and leave no sign in the results.
  static bool has_saturated(const Execution& execution) {
    return execution.parts.size() > 1 ||
           std::ranges::any_of(execution.results, [&](const Operand& result) {
             return census_of(execution.expected.view(result)) !=
                    census_of(execution.actual.view(result));
           });
  }

  void measure(const Run& run, const Execution& execution, bool saturates) {
    const Part& main = run.main_part();
    Site& site = sites_[{main.origin.line, main.origin.op, main.origin.is_backward,
                         main.call.index(), run.parts.size(), run.results[0].numel()}];
    Comparison comparison = compare(execution, site.leeway);
    Place place = place_of(main, run.results[comparison.result]);

    const bool is_far_off = comparison.diverges || comparison.tolerance > 1;
    std::optional<int> fault;
    if (const auto factor = is_far_off ? factor_out_of_range(execution) : std::nullopt) {
      comparison.tolerance = 0;
      fault = ledger_.add(saturates ? kSaturation : kInfinity, place, comparison.error, [&] {
        return Explanation{
            fmt::format("a factor of {:g} does not fit in float16, in which it multiplies",
                        *factor),
            /*is_overflow=*/true};
      });
    } else if (comparison.diverges) {
      if (!std::exchange(site.leeway.has_diverged, true)) {
        if (const Part* wrong = wrong_part_of(run)) site.wrong_part = wrong - run.parts.data();
      }
      if (site.wrong_part) {
        place = place_of(run.parts[*site.wrong_part], run.results[comparison.result]);
      }
      fault = ledger_.add(kDivergence, place, comparison.error, [&] {
        std::string text = describe_difference(execution, comparison);
        if (run.parts.size() == 1) return Explanation{text};
        return Explanation{fmt::format("{}, {} the fused call of {}", text,
                                       site.wrong_part ? "after" : "but only in",
                                       ops_of(run.parts))};
      });
    } else if (run.format != FactorFormat::kAsStored) {
      ledger_.add(kPrecision, place, comparison.error, [&] {
        return Explanation{run.format == FactorFormat::kFloat16
                               ? "multiplies in float16"
                               : "multiplies with 11 significant bits (HF32 or TF32)"};
      });
    }
    const Operand& result = run.results[comparison.result];
    if (fault && std::isinf(comparison.error)) ledger_.blame(result.storage, *fault);

    const bool is_dull = comparison.error == 0 && is_exact(main.call);
    if (!is_dull &&
        (trace_.size() < kLongestTrace || (fault && trace_.size() < 2 * kLongestTrace))) {
      trace_.push_back({std::move(place), comparison.error, comparison.tolerance});
    }
  }

  void keep_worse_trace(std::vector<Measurement>& kept) const {
    const auto badness = [](const std::vector<Measurement>& trace) {
      double worst = trace.empty() ? -1 : 0;
      for (const auto& [place, error, tolerance] : trace) {
        worst = std::max(worst, error > tolerance ? HUGE_VAL : std::min(error, 1.0));
      }
      return worst;
    };
    // A later step may be cut short, so it has to be clearly worse.
    if (kept.empty() || badness(trace_) > 2 * badness(kept)) kept = trace_;
  }

  std::function<void()> on_overflow_;
  std::mutex mutex_;
  Report report_;
  Ledger ledger_;
  std::vector<Measurement> trace_;  // of this step
  std::map<SiteKey, Site> sites_;
  std::unordered_map<const Storage*, Unsaturated> unsaturated_;
};

// Never destroyed, since it holds memory of devices that may have shut down.
Checker* checker = nullptr;

void check(List<Part> parts, bool may_borrow, FunctionRef<std::vector<Operand>()> run) {
  checker->prepare();
  Run done{parts, Snapshot(parts, may_borrow)};
  const ScopedValue inside(format_in_use, &done.format);
  done.results = run();
  // The errors of the CPU's kernels are not those of the running op.
  const OpScope detached(nullptr);
  if (!done.results.empty()) checker->judge(done);
}

void remove_tags(List<Operand> operands) {
  for (const Operand& operand : operands) remove_tag(operand.storage);
}

}  // namespace

std::atomic<bool> is_on = false;

void start(std::function<void()> on_overflow) {
  TRIVET_CHECK(checker == nullptr, "a process can be checked only once");
  checker = new Checker(std::move(on_overflow));
  pthread_atfork(nullptr, nullptr, stop);
  is_on = true;
}

void stop() { is_on = false; }

void end_step() {
  if (is_on) checker->end_step();
}

Report report() { return checker != nullptr ? checker->report() : Report(); }

void note_transfer(const Operand& source, const Operand& destination) {
  if (is_complex(source.dtype)) return note_transfer(source.as_real(), destination.as_real());
  if (format_in_use == nullptr && is_floating(source.dtype)) {
    checker->note_transfer(source, destination);
  }
}

void note_overflow_test() { checker->note_overflow_test(); }

void note_overflow() { checker->note_overflow(); }

void check_call(const Call& call, FunctionRef<void()> run) {
  std::vector<Operand> results = writes_of(call);
  const DeviceId device = results[0].device();
  if (device.is_meta()) return run();
  const auto run_and_note_format = [&] {
    *format_in_use = std::max(*format_in_use, device_for(device).factor_format(call));
    run();
    return std::move(results);
  };
  if (format_in_use != nullptr) {
    run_and_note_format();
  } else {
    check({{call, current_origin()}}, /*may_borrow=*/true, run_and_note_format);
  }
}

void check_replaced(const Call& call, FunctionRef<void()> run) {
  if (format_in_use != nullptr) return run();
  const std::vector<Operand> reads = reads_of(call);
  std::vector<Operand> results = writes_of(call);
  remove_tags(reads);
  remove_tags(results);
  const auto is_awaited = [](const Operand& input) { return input.storage->pending.is_written; };
  const auto is_in_use = [](const Operand& output) { return output.storage->pending.number >= 0; };
  if (std::ranges::any_of(reads, is_awaited) || std::ranges::any_of(results, is_in_use)) {
    pending_work().flush(FlushReason::kEagerCall);
  }
  check({{call, current_origin()}}, /*may_borrow=*/false, [&] {
    run();
    remove_tags(results);
    return std::move(results);
  });
}

void check_step(List<Part> parts, Call& fused, bool overwrites_inputs, FunctionRef<void()> run) {
  if (format_in_use != nullptr) return run();
  check(parts, /*may_borrow=*/!overwrites_inputs, [&] {
    run();
    return writes_of(fused);
  });
}

}  // namespace trivet::checker
