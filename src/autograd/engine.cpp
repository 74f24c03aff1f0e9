#include "autograd/engine.h"

#include <algorithm>
#include <atomic>
#include <queue>
#include <unordered_map>

#include "autograd/accumulate.h"
#include "autograd/engine_ops.h"
#include "autograd/part_nodes.h"
#include "autograd/variable.h"
#include "base/long_call.h"
#include "base/scoped_value.h"
#include "graph/region.h"
#include "tensor/modes.h"
#include "tensor/profile_log.h"

namespace trivet {
namespace {

// Of views of views, as in `x[1:, i]`, through which the gradient of a part goes straight to `x`.
constexpr size_t kMostViewsSkipped = 8;

std::atomic<int64_t> pass_count = 0;
thread_local int64_t innermost_pass = -1;

bool matches(const Tensor& gradient, const TensorSpec& spec) {
  return gradient.sizes() == spec.sizes && gradient.dtype() == spec.dtype &&
         gradient.device() == spec.device;
}

void run_hooks(const std::vector<Ref<Hook>>& registered, Tensor& gradient) {
  if (registered.empty()) return;
  for (const Ref<Hook>& hook : std::vector(registered)) {  // a hook may add or remove hooks
    if (hook->removed) continue;
    Tensor replacement = hook->call(gradient);
    if (!replacement.defined()) continue;
    TRIVET_CHECK(matches(replacement, TensorSpec::of(gradient)),
                 "a hook must keep the gradient's sizes, dtype and device: it turned {} of {} into "
                 "{} of {}",
                 gradient.sizes(), gradient.dtype(), replacement.sizes(), replacement.dtype());
    gradient = std::move(replacement);
  }
}

Tensor seed_for(const Tensor& root, const Tensor& given, size_t position) {
  if (given.defined()) {
    TRIVET_CHECK(given.sizes() == root.sizes(),
                 "Mismatch in shape: gradient {} has sizes {}, and its output has {}", position,
                 given.sizes(), root.sizes());
    TRIVET_CHECK(is_complex(given.dtype()) == is_complex(root.dtype()),
                 "gradient {} and its output must both be real or both be complex, got {} and {}",
                 position, given.dtype(), root.dtype());
    return given;
  }
  TRIVET_CHECK(root.numel() == 1 && is_floating(root.dtype()),
               "grad can be implicitly created only for scalar outputs that are real, got sizes {} "
               "of {}",
               root.sizes(), root.dtype());
  return kEngineOps.full(TensorSpec::of(root), 1);
}

void check_for_nan(const Node& node, const Gradients& results, List<bool> needed) {
  for (size_t i = 0; i < needed.size(); ++i) {
    TRIVET_CHECK(!needed[i] || !results[i].defined() || !kEngineOps.has_nan(results[i]),
                 "Function '{}' returned nan values in its {}th output.", node.name(), i);
  }
}

void warn_of_anomaly(const Node& node) {
  if (node.origin.line == nullptr) return;
  warn(fmt::format("Error detected in {}. Traceback of forward call that caused the error:\n{}",
                   node.name(), format_stack(*node.origin.line)));
}

ProfileEvent event_of(const Node& node, const char* prefix = "") {
  return {.kind = ProfileEvent::Kind::kBackward,
          .name = prefix + node.name(),
          .stack = profiling().stacks ? node.origin.line : nullptr,
          .sequence = static_cast<int64_t>(node.sequence),
          .forward = maker_of_node(&node, node.sequence)};
}

// One backward pass. All of its state is here, so passes nest and share nodes freely.
class Pass {
 public:
  Pass(TensorList roots, TensorList gradients, BackwardOptions options)
      : options_(options), grad_mode_(options.create_graph) {
    TRIVET_CHECK(gradients.empty() || gradients.size() == roots.size(),
                 "each output needs one gradient, got {} outputs and {} gradients", roots.size(),
                 gradients.size());
    for (size_t i = 0; i < roots.size(); ++i) {
      const Edge edge = gradient_edge(roots[i]);
      TRIVET_CHECK(edge.node,
                   "element {} of tensors does not require grad and does not have a grad_fn", i);
      Tensor seed = seed_for(roots[i], gradients.empty() ? Tensor() : gradients[i], i);
      deliver(std::move(seed), edge, task_for(edge.node), *edge.node);
    }
    discover();
    sort();
  }

  // Limits the pass to what leads to these tensors. With `capture`, their gradients are returned
  // by `run` and no `.grad` is touched.
  void aim_at(TensorList targets, bool capture) {
    captures_.resize(capture ? targets.size() : 0);
    touches_grad_ = !capture;
    for (Task& task : tasks_) task.runs = false;
    for (size_t i = 0; i < targets.size(); ++i) {
      const Edge edge = gradient_edge(targets[i]);
      TRIVET_CHECK(edge.node, "One of the differentiated Tensors does not require grad: input {}",
                   i);
      const auto found = index_.find(edge.node.get());
      if (found == index_.end()) continue;
      Task& task = tasks_[found->second];
      task.is_target = true;
      task.runs = !capture && is_leaf(targets[i]);
      if (capture) task.captures.push_back({edge.output, i});
    }
    for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
      Task& task = tasks_[*at];
      task.runs |= std::ranges::any_of(task.inputs, [&](int input) { return is_wanted(input); });
    }
  }

  std::vector<Tensor> run() {
    const ScopedValue pass_number(innermost_pass, pass_count++);
    const bool in_region = thread_modes.recording;
    const ScopedValue recording(thread_modes.recording, in_region);
    const auto was_recorded = [](const Task& task) { return task.node->was_recorded; };
    // Flushing on return frees the saved tensors now, as eager mode does.
    flush_after(in_region || std::ranges::any_of(tasks_, was_recorded), [&] {
      for (const int at : order_) {
        stop_if_interrupted();
        thread_modes.recording = in_region || was_recorded(tasks_[at]);
        if (is_wanted(at)) execute_at_origin(tasks_[at]);
      }
    });
    return std::move(captures_);
  }

 private:
  struct Capture {
    uint32_t output;
    size_t position;
  };
  struct Task {
    Ref<Node> node;
    Gradients gradients;
    SmallVector<int, 4> inputs;  // the task behind each edge, or -1
    int consumers = 0;
    int consumers_sorted = 0;
    bool runs = true;
    bool is_target = false;
    std::vector<Capture> captures;
  };

  int task_for(const Ref<Node>& node) {
    const auto [entry, is_new] = index_.try_emplace(node.get(), static_cast<int>(tasks_.size()));
    if (is_new) tasks_.push_back({node, Gradients(node->outputs.size())});
    return entry->second;
  }

  bool is_wanted(int task) const {
    return task >= 0 && (tasks_[task].runs || tasks_[task].is_target);
  }

  void discover() {
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is walked
    for (size_t at = 0; at < tasks_.size(); ++at) {
      for (const Edge& edge : tasks_[at].node->inputs) {
        const int input = edge.node ? task_for(edge.node) : -1;
        tasks_[at].inputs.push_back(input);
        if (input >= 0) ++tasks_[input].consumers;
      }
    }
  }

  // Each node after all of its consumers, and otherwise the latest first.
  void sort() {
    std::priority_queue<std::pair<uint64_t, int>> ready;
    for (int at = 0; at < std::ssize(tasks_); ++at) {
      if (tasks_[at].consumers == 0) ready.emplace(tasks_[at].node->sequence, at);
    }
    order_.reserve(tasks_.size());
    while (!ready.empty()) {
      order_.push_back(ready.top().second);
      ready.pop();
      for (const int input : tasks_[order_.back()].inputs) {
        if (input >= 0 && ++tasks_[input].consumers_sorted == tasks_[input].consumers) {
          ready.emplace(tasks_[input].node->sequence, input);
        }
      }
    }
  }

  void deliver(Tensor gradient, const Edge& edge, int task, const Node& sender) {
    const TensorSpec& spec = edge.node->outputs[edge.output].spec;
    if (!matches(gradient, spec)) {
      TRIVET_CHECK(broadcasts_to(spec.sizes, gradient.sizes()),
                   "{} returned an invalid gradient: got sizes {} for a tensor of sizes {}",
                   sender.name(), gradient.sizes(), spec.sizes);
      gradient = kEngineOps.conform(gradient, spec);
    }
    add_gradient(tasks_[task].gradients[edge.output], std::move(gradient));
  }

  // The task's node, if it is that of a view whose gradient nobody looks at.
  static const ViewNode* skippable_view(const Task& task) {
    const Node& node = *task.node;
    if (task.is_target || node.inputs.size() != 1) return nullptr;
    const auto* view = dynamic_cast<const ViewNode*>(&node);
    const bool is_observed =
        view != nullptr && (!node.after.empty() || !node.outputs[0].hooks.empty() ||
                            node.outputs[0].retains_grad != nullptr);
    return is_observed ? nullptr : view;
  }

  // For a node that read a part of a tensor which others read too. Returns false for any other.
  bool deliver_in_place(const Task& task, Gradients& gradients) {
    if (task.inputs.size() != 1 || !task.node->after.empty() || anomaly_mode.is_on) return false;
    auto* part = dynamic_cast<PartNode*>(task.node.get());
    if (part == nullptr || !gradients[0].defined()) return false;
    SmallVector<const ViewNode*, kMostViewsSkipped> views;
    const Task* last = &task;
    while (is_wanted(last->inputs[0])) {
      Task& input = tasks_[last->inputs[0]];
      if (input.consumers > 1) {
        const Edge& edge = last->node->inputs[0];
        return add_gradient_of_part(*part, gradients, views, edge.node->outputs[edge.output].spec,
                                    input.gradients[edge.output]);
      }
      const ViewNode* view = skippable_view(input);
      if (view == nullptr || views.size() == kMostViewsSkipped) break;
      views.push_back(view);
      last = &input;
    }
    return false;
  }

  // Shows each finished gradient to hooks and to whoever keeps it.
  void observe(const Task& task, Gradients& gradients) {
    Node& node = *task.node;
    const Tensor leaf = node.inputs.empty() ? accumulated_leaf(node) : Tensor();
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].defined()) continue;
      run_hooks(leaf.defined() ? meta_of(leaf).hooks : node.outputs[i].hooks, gradients[i]);
      TensorImpl* retainer = node.outputs[i].retains_grad;
      if (retainer != nullptr && touches_grad_) {
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): so its memory is not taken
        const Tensor shared = gradients[i];
        accumulate_into_grad(Tensor(Ref(retainer)), shared);
      }
    }
    for (const auto& [output, position] : task.captures) captures_[position] = gradients[output];
  }

  void execute_at_origin(Task& task) {
    const Node& node = *task.node;
    const Origin origin{node.origin.line, node.origin.op, /*is_backward=*/true};
    const OriginScope scope(origin);
    // PyTorch's name for a node with its hooks and the summing of its results.
    const ProfiledScope profiled(
        [&] { return event_of(node, "autograd::engine::evaluate_function: "); });
    try {
      execute(task);
    } catch (const std::exception&) {
      if (anomaly_mode.is_on) warn_of_anomaly(node);
      rethrow_from(origin);
    }
  }

  void execute(Task& task) {
    Node& node = *task.node;
    SmallVector<bool, 8> needed;
    for (const int input : task.inputs) needed.push_back(is_wanted(input));
    Gradients results;
    {
      Gradients gradients = std::move(task.gradients);
      observe(task, gradients);
      if (!task.runs) return;
      const Gradients seen = node.after.empty() ? Gradients() : gradients;
      {
        const ProfiledScope profiled([&] { return event_of(node); });
        if (!deliver_in_place(task, gradients)) results = node.backward(gradients, needed);
      }
      results.resize(needed.size());
      for (const Ref<NodeHook>& hook : std::vector(node.after)) {
        if (!hook->removed) hook->call(results, seen);
      }
    }
    if (anomaly_mode.is_on && anomaly_mode.checks_nan) check_for_nan(node, results, needed);
    if (!options_.retain_graph) node.release_saved();
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i] && results[i].defined()) {
        deliver(std::move(results[i]), node.inputs[i], task.inputs[i], node);
      }
    }
  }

  BackwardOptions options_;
  GradMode grad_mode_;
  OpScope op_scope_{nullptr};
  std::vector<Task> tasks_;
  std::unordered_map<const Node*, int> index_;
  std::vector<int> order_;
  std::vector<Tensor> captures_;
  bool touches_grad_ = true;
};

}  // namespace

AnomalyMode anomaly_mode;

void backward(TensorList roots, TensorList gradients, BackwardOptions options, TensorList inputs) {
  Pass pass(roots, gradients, options);
  if (!inputs.empty()) {
    std::ranges::for_each(inputs, retain_grad);
    pass.aim_at(inputs, /*capture=*/false);
  }
  pass.run();
}

std::vector<Tensor> grad(TensorList roots, TensorList inputs, TensorList gradients,
                         BackwardOptions options) {
  Pass pass(roots, gradients, options);
  pass.aim_at(inputs, /*capture=*/true);
  return pass.run();
}

int64_t current_backward_pass() { return innermost_pass; }

}  // namespace trivet
