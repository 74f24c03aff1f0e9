#include "ops/support/profiler.h"

#include "base/error.h"
#include "kernel/device_timing.h"
#include "kernel/pending_work.h"
#include "ops/support/intercept.h"

namespace trivet {
namespace {

ProfileEvent event_here(ProfileEvent::Kind kind, std::string name) {
  return {.kind = kind,
          .name = std::move(name),
          .stack = profiling().stacks ? current_origin_with_stack().line : nullptr};
}

ProfileEvent event_of(const OpCall& call) {
  ProfileEvent event = event_here(ProfileEvent::Kind::kOp, call.op.name);
  if (!profiling().shapes) return event;
  event.inputs.resize(call.arguments.size());
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&call.arguments[i])) {
      event.inputs[i] = {tensor->sizes(), tensor->dtype()};
    }
  }
  return event;
}

// Products count their own, as calls. PyTorch counts these two ops as well.
bool counts_a_flop_an_element(std::string_view op) { return op == "add" || op == "mul"; }

void follow_options() { profiles_ops = profiling().events; }

}  // namespace

Boxed profile_op(OpCall& call) {
  if (!profiling().events) follow_options();  // the profile is full, or was a forked parent's
  const ProfiledScope scope([&] { return event_of(call); });
  Boxed result = call.proceed();
  const auto* tensor = std::get_if<Tensor>(&result);
  if (profiling().flops && tensor != nullptr && counts_a_flop_an_element(call.op.name)) {
    log_flops(tensor->numel());
  }
  return result;
}

Profile::Profile(ProfileOptions options, int64_t most_events) {
  TRIVET_CHECK_VALUE(most_events > 0, "profiler: most_events must be positive, got {}",
                     most_events);
  pending_work().flush(FlushReason::kEnd);  // what was recorded before is no part of it
  window_.emplace(options, most_events);
  follow_options();
}

Profile::~Profile() {
  window_.reset();
  follow_options();
}

void Profile::set_options(ProfileOptions options) {
  if (window_) window_->set_options(options);
  follow_options();
}

void Profile::finish_work() {
  pending_work().flush(FlushReason::kEnd);
  read_device_timings();
}

ProfileRecords Profile::stop() {
  ProfileRecords records = window_ ? window_->records() : ProfileRecords();
  window_.reset();
  follow_options();
  return records;
}

EventId begin_range(std::string name, std::string details) {
  if (!profiling().events) return kNoEvent;
  ProfileEvent event = event_here(ProfileEvent::Kind::kRange, std::move(name));
  event.details = std::move(details);
  return log_begin(std::move(event));
}

}  // namespace trivet
