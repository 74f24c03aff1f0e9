// A plan for people to read.

#include <unordered_set>

#include "graph/plan.h"

namespace trivet::graph {
namespace {

// Such as "convolution + map (conv2d, batch_norm, relu_)".
std::string title_of(const Step& step, const Segment& segment) {
  std::string ops;
  std::string_view previous;
  for (const int call : step.calls) {
    const char* op = segment.calls[call].op;
    if (op == nullptr || op == previous) continue;
    ops += fmt::format("{}{}", ops.empty() ? "" : ", ", op);
    previous = op;
  }
  const std::string kind = kinds_of(step, segment);
  return ops.empty() ? kind : fmt::format("{} ({})", kind, ops);
}

std::string names_of(List<int> storages) {
  std::string text;
  std::unordered_set<int> named;
  for (const int storage : storages) {
    if (named.insert(storage).second) text += fmt::format(" s{}", storage);
  }
  return text;
}

}  // namespace

std::string kinds_of(const Step& step, const Segment& segment) {
  const std::string_view first = kind_name(segment.calls[step.calls.front()].call);
  const std::string_view last = kind_name(segment.calls[step.calls.back()].call);
  return first == last ? std::string(first) : fmt::format("{} + {}", first, last);
}

std::string to_text(const Plan& plan, const Segment& segment) {
  std::string text;
  for (const Step& step : plan.steps) {
    text += fmt::format("{}:{} ->{}", title_of(step, segment), names_of(step.reads),
                        names_of(step.writes));
    for (const auto [from, to] : step.reuses)
      text += fmt::format(", s{} in place of s{}", to, from);
    text += '\n';
    if (!step.fused) continue;
    text += "    ";
    for (const char letter : to_string(step.fused->program())) {
      text += letter == '\n' ? "\n    " : std::string(1, letter);
    }
    text += '\n';
  }
  return text;
}

std::string to_graphviz(const Plan& plan, const Segment& segment) {
  std::string text = "digraph plan {\n  node [shape=box];\n";
  std::vector<int> writer(segment.storages.size(), -1);
  for (int at = 0; at < std::ssize(plan.steps); ++at) {
    const Step& step = plan.steps[at];
    text += fmt::format("  step{} [label=\"{}\"];\n", at, title_of(step, segment));
    for (const int storage : step.reads) {
      const int64_t bytes = segment.storages[storage]->bytes();
      if (writer[storage] >= 0) {
        text += fmt::format("  step{} -> step{} [label=\"s{}: {} B\"];\n", writer[storage], at,
                            storage, bytes);
      } else if (segment.storages[storage]->is_allocated()) {
        text += fmt::format("  s{0} [shape=plain, label=\"s{0}: {1} B\"];\n  s{0} -> step{2};\n",
                            storage, bytes, at);
      }
    }
    for (const int storage : step.writes) writer[storage] = at;
  }
  return text + "}\n";
}

}  // namespace trivet::graph
