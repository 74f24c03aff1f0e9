// Walks a file's graph, and hands each node to its rule.

#include <algorithm>
#include <set>

#include "model/files/file_error.h"
#include "model/onnx/onnx.h"
#include "model/onnx/operators.h"
#include "model/onnx/read/rules.h"

namespace trivet::model::onnx {
namespace {

// Before it, operators broadcast by other rules.
constexpr int64_t kOldestOpset = 7;
constexpr int kDeepestBranch = 32;
constexpr size_t kMostOperatorsNamed = 12;
// One node can stand for thousands of ops, and a small file must not fill the memory with them.
constexpr size_t kValuesForEachName = 256;
constexpr size_t kSpareValues = 1 << 15;

const DirectOperator* find_direct(std::string_view type) {
  const auto* found = std::ranges::find(kDirectOperators, type, &DirectOperator::type);
  return found == kDirectOperators.end() ? nullptr : found;
}

const ReadRule* find_rule(std::string_view type) {
  static constexpr ReadRule kDirect{{}, read_direct};
  for (const List<ReadRule> rules :
       {math_read_rules(), shape_read_rules(), indexing_read_rules(), window_read_rules(),
        resize_read_rules(), layer_read_rules()}) {
    for (const ReadRule& rule : rules) {
      if (rule.type == type) return &rule;
    }
  }
  return find_direct(type) != nullptr ? &kDirect : nullptr;
}

class Reader {
 public:
  explicit Reader(const InputFile& file) : file_(file), message_(file.contents()) {}

  Model read() {
    TRIVET_CHECK(!message_.graph.empty(), "the model has no graph");
    // A model of other domains alone names no standard opset either.
    if (message_.opset == 0) check_operators(message_.graph);
    TRIVET_CHECK(message_.opset != 0, "the model names no opset: the file may be truncated");
    TRIVET_CHECK_IMPLEMENTED(message_.opset >= kOldestOpset,
                             "Trivet reads opset {} and later, got {}", kOldestOpset,
                             message_.opset);
    for (const auto& [key, text] : message_.metadata) {
      graph_.set_metadata(checked_text(key), checked_text(text));
    }
    const auto outputs = read_graph(message_.graph);
    TRIVET_CHECK(!outputs.empty(), "the graph has no outputs");
    for (const auto& [name, value] : outputs) graph_.add_output(checked_text(name), value);
    if (message_.opset > OnnxOptions::kNewestOpset) warn_of_newer_opset();
    return graph_.finish();
  }

 private:
  using Scope = std::unordered_map<std::string_view, Binding>;

  void warn_of_newer_opset() const {
    warn(fmt::format(
        "{0} has opset {1}, and is read by the rules of opset {2}, so an operator that has changed "
        "since may give other results. To be sure, export it with opset {2} or earlier",
        file_.name(), message_.opset, OnnxOptions::kNewestOpset));
  }

  std::vector<std::pair<std::string_view, ValueId>> read_graph(std::string_view graph) {
    TRIVET_CHECK(std::ssize(scopes_) <= kDeepestBranch, "graphs are nested over {} deep",
                 kDeepestBranch);
    check_operators(graph);
    for_each_field(graph, graph_field::kSparseInitializer,
                   [](std::string_view) { require(false, "sparse initializers"); });
    scopes_.emplace_back();
    for_each_field(graph, graph_field::kInitializer,
                   [&](std::string_view tensor) { read_initializer(tensor); });
    if (scopes_.size() == 1) {
      for_each_field(graph, graph_field::kInput,
                     [&](std::string_view input) { read_input(ValueMessage(input)); });
    }
    for_each_field(graph, graph_field::kNode,
                   [&](std::string_view node) { read_node(NodeMessage(node)); });
    std::vector<std::pair<std::string_view, ValueId>> outputs;
    for_each_field(graph, graph_field::kOutput, [&](std::string_view output) {
      const std::string_view name = field_bytes(output, value_field::kName);
      const Binding& binding = find(name);
      require(!binding.is_sequence, "sequences as outputs");
      outputs.emplace_back(name, binding.values.front());
    });
    scopes_.pop_back();
    return outputs;
  }

  // Names them all at once, and before any weight is read.
  void check_operators(std::string_view graph) const {
    std::set<std::string> unknown;
    for_each_field(graph, graph_field::kNode, [&](std::string_view encoded) {
      const NodeMessage node(encoded);
      const bool is_known = node.type == "If" || find_rule(node.type) != nullptr;
      if ((is_known && node.domain.empty()) || unknown.size() == kMostOperatorsNamed) return;
      unknown.insert(quote(node.type) + (node.domain.empty() ? "" : " of " + quote(node.domain)));
    });
    std::string names;
    for (const std::string& name : unknown) names += (names.empty() ? "" : ", ") + name;
    TRIVET_CHECK_IMPLEMENTED(
        unknown.empty(), "Trivet lacks the ONNX operator{} {}{}", unknown.size() > 1 ? "s" : "",
        names, message_.has_functions ? "; onnx.inliner can expand the file's own functions" : "");
  }

  void read_initializer(std::string_view encoded) {
    const std::string_view name = field_bytes(encoded, tensor_field::kName);
    while_reading([&] { return "initializer " + quote(name); },
                  [&] {
                    check_is_new(name);
                    Tensor tensor = decode_tensor(encoded, file_);
                    // ONNX does not say which weights were trained.
                    const bool is_weight = is_floating(tensor.dtype()) && scopes_.size() == 1 &&
                                           !name.starts_with(kConstantPrefix);
                    bind(name,
                         {{is_weight ? graph_.add_weight(checked_text(name), std::move(tensor),
                                                         Weight::Kind::kBuffer)
                                     : graph_.add_constant(std::move(tensor))}});
                  });
  }

  void read_input(const ValueMessage& input) {
    // Older files list their weights as inputs too.
    if (scopes_.back().contains(input.name)) return;
    TRIVET_CHECK_IMPLEMENTED(input.element_type != 0 && input.dims,
                             "the input {} must be a tensor of known rank", quote(input.name));
    Shape sizes;
    Shape smallest;
    std::vector<std::string> dim_names;
    for (const ValueMessage::Dim& dim : *input.dims) {
      const bool is_named = !dim.name.empty() && dim.name != "?";
      sizes.push_back(dim.size < 0 ? kDynamic : dim.size);
      smallest.push_back(std::max<int64_t>(dim.size, 0));
      dim_names.emplace_back(dim.size < 0 && is_named ? checked_text(dim.name) : "");
    }
    checked_byte_count(smallest, dtype_of(input.element_type));
    bind(input.name, {{graph_.add_input(checked_text(input.name), dtype_of(input.element_type),
                                        sizes, std::move(dim_names))}});
  }

  void read_node(const NodeMessage& node) {
    TRIVET_CHECK(!node.outputs.empty(), "a {} node has no outputs", node.type);
    const std::string_view name = node.name.empty() ? node.outputs.front() : node.name;
    while_reading([&] { return fmt::format("{} node {}", node.type, quote(name)); },
                  [&] { apply_rule(node); });
  }

  void apply_rule(const NodeMessage& node) {
    std::vector<const Binding*> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) {
      inputs.push_back(name.empty() ? nullptr : &find(name));
    }
    const Operation operation(node, std::move(inputs), message_.opset, file_);
    const ReadRule* rule = find_rule(node.type);
    Results results = rule != nullptr ? rule->read(graph_, operation) : read_if(operation);

    const size_t budget = value_budget_ + node.outputs.size() * kValuesForEachName;
    for (const ValueId result : results) {
      TRIVET_CHECK(index_of(result) < budget, "the nodes so far expand to over {} values", budget);
      TRIVET_CHECK(graph_.rank(result) <= kLargestRank, "a result has over {} dims", kLargestRank);
    }
    if (rule != nullptr && rule->gives_sequence) {
      bind(node.outputs.front(), {std::move(results), true});
      return;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      TRIVET_CHECK_IMPLEMENTED(i < results.size(), "Trivet lacks its output {}", i);
      bind(node.outputs[i], {{results[i]}});
    }
  }

  // Exporters branch on sizes, such as whether a dim can be squeezed, and most sizes are fixed.
  Results read_if(const Operation& node) {
    require(graph_.constant(node.input()).defined(), "branches that depend on the inputs");
    const Shape condition = graph_.fixed_items(node.input());
    TRIVET_CHECK(condition.size() == 1, "the condition has {} elements", condition.size());
    Results results;
    const char* branch = condition[0] != 0 ? "then_branch" : "else_branch";
    for (const auto& output : read_graph(node.graph(branch))) results.push_back(output.second);
    return results;
  }

  void check_is_new(std::string_view name) const {
    TRIVET_CHECK(!scopes_.back().contains(name), "two values are named {}", quote(name));
  }

  void bind(std::string_view name, Binding binding) {
    check_is_new(name);
    scopes_.back().emplace(name, std::move(binding));
    value_budget_ += kValuesForEachName;
  }

  const Binding& find(std::string_view name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    fail(ErrorKind::kRuntime,
         "no earlier node gives {}: it is missing, or the nodes are out of order or in a cycle",
         quote(name));
  }

  const InputFile& file_;
  ModelMessage message_;
  GraphBuilder graph_;
  std::vector<Scope> scopes_;
  size_t value_budget_ = kSpareValues;
};

}  // namespace

Results read_direct(GraphBuilder& graph, const Operation& node) {
  const DirectOperator& direct = *find_direct(node.type());
  ValueId result = node.input();
  if (!direct.alpha.empty()) {
    const double alpha = node.real("alpha", direct.default_alpha);
    return {graph.call(direct.op, {{"input", result}, {direct.alpha, alpha}})};
  }
  if (direct.second.empty()) return {graph.unary(direct.op, result)};
  const bool takes_any_number = node.type() == "Max" || node.type() == "Min";
  const Results operands = takes_any_number ? node.inputs() : Results{result, node.input(1)};
  for (const ValueId other : List<ValueId>(operands).drop_first(1)) {
    result = graph.call(direct.op, {{"input", result}, {direct.second, other}});
  }
  return {result};
}

}  // namespace trivet::model::onnx

namespace trivet::model {

Model read_onnx(const InputFile& file) {
  Model model;
  file.parse_as(FileFormat::kOnnx, [&] { model = onnx::Reader(file).read(); });
  return model;
}

}  // namespace trivet::model
