#include "graph/plan.h"

#include "kernel/checker/checker.h"
#include "kernel/pending_work.h"
#include "tensor/profile_log.h"

namespace trivet::graph {
namespace {

Call bind_fused(const Step& step, const Segment& segment) {
  const FusedMap& fused = *step.fused;
  if (const auto* reduce = std::get_if<ReduceCall>(&segment.calls[step.calls.back()].call)) {
    return ReduceCall{&fused.program(), reduce->sizes, fused.bind_inputs(segment), reduce->outputs};
  }
  const Call& first = segment.calls[step.calls.front()].call;
  if (std::holds_alternative<MapCall>(first)) return fused.bind(segment);
  Call product = first;
  auto* matmul = std::get_if<MatmulCall>(&product);
  (matmul != nullptr ? matmul->epilogue : std::get<ConvolutionCall>(product).epilogue) =
      std::make_shared<MapCall>(fused.bind(segment));
  return product;
}

// Its name is such as "conv2d+batch_norm+relu_", and its details the kinds of call.
ProfileEvent event_of(const Step& step, const Segment& segment) {
  const Segment::Recorded& first = segment.calls[step.calls.front()];
  ProfileEvent event{.kind = ProfileEvent::Kind::kGraphCall, .details = kinds_of(step, segment)};
  if (profiling().stacks) event.stack = first.origin.line;
  const Origin* previous = nullptr;
  for (const int call : step.calls) {
    const Origin& origin = segment.calls[call].origin;
    const bool is_repeat =
        previous != nullptr && origin.op == previous->op && origin.line == previous->line;
    if (origin.op == nullptr || is_repeat) continue;
    event.name += fmt::format("{}{}{}", previous != nullptr ? "+" : "", origin.op,
                              origin.is_backward ? "_backward" : "");
    previous = &origin;
  }
  if (event.name.empty()) event.name = event.details;
  return event;
}

void launch(const Step& step, Call& call, const Segment& segment) {
  const CallOperands operands(call);
  for (const auto [from, to] : step.reuses) {
    const Ref<Storage>& heir = segment.storages[to];
    heir->take_memory(*segment.storages[from]);
    for (const List<Operand*> group : {List<Operand*>(operands.inputs), {operands.outputs}}) {
      for (Operand* operand : group) {
        if (number_of(*operand) == from) operand->storage = heir;
      }
    }
  }
  const Segment::Recorded& first = segment.calls[step.calls.front()];
  const OpScope detached(nullptr);
  const OpScope recorded_by(first.op);
  const OriginScope recorded_at(first.origin);
  try {
    // Ctrl-C waits for the flush, since the program has moved on as if these calls were done.
    run_now(call, operands, /*interruptible=*/false);
  } catch (const Error&) {
    rethrow_from(first.origin);
  }
}

void run_step(const Step& step, Call& call, const Segment& segment) {
  const auto run = [&] {
    const ProfiledScope profiled([&] { return event_of(step, segment); });
    launch(step, call, segment);
  };
  if (!checker::is_on) return run();
  std::vector<checker::Part> parts;
  for (const int at : step.calls) {
    parts.push_back({segment.calls[at].call, segment.calls[at].origin});
  }
  checker::check_step(parts, call, /*overwrites_inputs=*/!step.reuses.empty(), run);
}

}  // namespace

Plan make_plan(Segment& segment) {
  Plan plan;
  remove_dead_calls(segment, plan);
  fuse(segment, plan);
  plan_memory(segment, plan);
  plan.steps.shrink_to_fit();
  return plan;
}

void run_plan(const Plan& plan, Segment& segment) {
  for (const int call : plan.dead_calls) segment.drop_call(call);
  for (const int storage : plan.unused_storages) segment.drop_storage(storage);
  for (const Step& step : plan.steps) {
    if (step.fused) {
      Call call = bind_fused(step, segment);
      run_step(step, call, segment);
    } else {
      run_step(step, segment.calls[step.calls.front()].call, segment);
    }
    for (const int call : step.calls) segment.drop_call(call);
    for (const int storage : step.last_uses) segment.drop_storage(storage);
  }
}

}  // namespace trivet::graph
