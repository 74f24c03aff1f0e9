// Hands each node to its rule, then names the tensors and encodes the file.

#include <algorithm>
#include <filesystem>

#include "model/files/atomic_file.h"
#include "model/files/file_error.h"
#include "model/lowering.h"
#include "model/onnx/onnx.h"
#include "model/onnx/operators.h"
#include "model/onnx/schema.h"
#include "model/onnx/write/graph_writer.h"
#include "model/probes.h"

namespace trivet::model::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestMessage = INT32_MAX;
// Runtimes read small tensors, such as a Reshape's sizes, only from the model's own file.
constexpr int64_t kSmallestExternal = 1024;
// So that a runtime can map each tensor.
constexpr int64_t kExternalAlignment = 4096;

// The oldest that has the opset, since a runtime refuses any newer than its own.
int64_t ir_version(int64_t opset) {
  constexpr int64_t kFirstOpsets[] = {12, 15, 19, 21, 23, 24, 25};  // of versions 7 and up
  return 6 + std::ranges::count_if(kFirstOpsets, [&](int64_t first) { return first <= opset; });
}

Edges apply_rule(GraphWriter& graph, const Node& node) {
  const std::string word = fmt::format(" {} ", node.name());
  for (const List<WriteRule> rules :
       {math_write_rules(), shape_write_rules(), layer_write_rules()}) {
    for (const WriteRule& rule : rules) {
      const bool matches = fmt::format(" {} ", rule.ops).find(word) != std::string::npos;
      if (matches) return rule.write(graph, node);
    }
  }
  return write_direct(graph, node);
}

bool write_node(GraphWriter& graph, const Node& node) {
  const auto is_complex_value = [&](ValueId value) {
    return value != kNoValue && is_complex(graph.type(value).dtype);
  };
  if (std::ranges::any_of(node.operands(), is_complex_value) ||
      std::ranges::any_of(node.results, is_complex_value)) {
    throw NotFixed("ONNX has no arithmetic on complex numbers");
  }
  // The folder is left out, as a file may be published.
  graph.set_location(node.location.substr(node.location.rfind('/') + 1));
  const Edges results = apply_rule(graph, node);
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.results[i] != kNoValue) graph.bind(node.results[i], results[i]);
  }
  return !results.empty();
}

// For each output and dim, the name of the inputs' dim that it always equals, or else "".
std::vector<std::vector<std::string>> inherited_dim_names(Model& model) {
  std::vector<std::vector<std::string>> names;
  std::optional<Probes> probes;
  for (const Output& output : model.outputs) {
    const Shape sizes = model.type(output.value).sizes;
    std::vector<std::string>& own = names.emplace_back(sizes.size());
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (sizes[dim] != kDynamic) continue;
      if (!probes) probes.emplace(model);
      for (const auto& input_dim : probes->all().front().dims) {
        const auto is_equal = [&](Probe& probe) {
          return probes->tensor(probe, output.value).size(dim) == probe.dims[input_dim.first];
        };
        if (own[dim].empty() && std::ranges::all_of(probes->all(), is_equal)) {
          own[dim] = input_dim.first;
        }
      }
    }
  }
  return names;
}

WireWriter entry(std::string_view key, std::string_view value) {
  return WireWriter().bytes(entry_field::kKey, key).bytes(entry_field::kValue, value);
}

WireWriter declaration(const std::string& name, const ValueType& type,
                       const std::vector<std::string>& dim_names = {}) {
  using namespace value_field;
  WireWriter shape;
  for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
    const bool is_named = dim < dim_names.size() && !dim_names[dim].empty();
    shape.message(kDim, is_named ? WireWriter().bytes(kDimParam, dim_names[dim])
                                 : WireWriter().integer(kDimValue, type.sizes[dim]));
  }
  WireWriter tensor;
  tensor.integer(kElementType, type_code(type.dtype)).message(kShape, shape);
  return WireWriter().bytes(kName, name).message(kType, WireWriter().message(kTensorType, tensor));
}

// The second file of a large model.
struct ExternalData {
  std::string name;
  std::vector<Tensor> tensors;
  int64_t size = 0;
};

class FileWriter {
 public:
  FileWriter(Model model, const OnnxOptions& options)
      : model_(std::move(model)), options_(options), graph_(model_, options.opset) {
    TRIVET_CHECK_VALUE(
        options.opset >= OnnxOptions::kOldestOpset && options.opset <= OnnxOptions::kNewestOpset,
        "Trivet writes ONNX opsets {} to {}, got {}", OnnxOptions::kOldestOpset,
        OnnxOptions::kNewestOpset, options.opset);
    TRIVET_CHECK_VALUE(!model_.outputs.empty(), "an ONNX model needs an output");
    output_dim_names_ = inherited_dim_names(model_);
    lower(model_, "ONNX", [&](const Node& node) { return write_node(graph_, node); });
    name_interface();
    keep_needed();
  }

  // Large tensors go in `external`, if there is one.
  WireWriter encode(ExternalData* external) const {
    WireWriter file;
    file.integer(model_field::kIrVersion, ir_version(options_.opset))
        .bytes(model_field::kProducerName, "trivet")
        .message(model_field::kGraph, encode_graph(external))
        .message(model_field::kOpsetImport,
                 WireWriter().integer(opset_field::kVersion, options_.opset));
    for (const auto& [key, text] : model_.metadata) {
      file.message(model_field::kMetadata, entry(key, text));
    }
    return file;
  }

 private:
  struct Stored {
    Edge edge;
    Tensor tensor;
    bool is_constant;
  };

  const std::string& name_of(Edge edge) const {
    static const std::string kLeftOut;
    return edge.is_left_out() ? kLeftOut : names_.at(edge.id);
  }

  void give_exact_name(Edge edge, const std::string& name) {
    TRIVET_CHECK_VALUE(
        taken_.insert(name).second,
        "the inputs and outputs of an ONNX model need different names, got '{}' twice", name);
    names_[edge.id] = name;
  }

  void suggest_name(Edge edge, std::string name) {
    if (names_.contains(edge.id)) return;
    while (!taken_.insert(name).second) name += '_';
    names_[edge.id] = std::move(name);
  }

  void name_interface() {
    const auto name_or = [](const std::string& given, const char* role, size_t index) {
      return given.empty() ? fmt::format("{}_{}", role, index) : given;
    };
    for (size_t i = 0; i < model_.inputs.size(); ++i) {
      const Input& input = model_.inputs[i];
      give_exact_name(inputs_.emplace_back(graph_.edge(input.value)),
                      name_or(input.name, "input", i));
    }
    std::set<int64_t> unclaimed;
    nodes_ = graph_.nodes();
    for (const GraphNode& node : nodes_) {
      for (const Edge& output : node.outputs) unclaimed.insert(output.id);
    }
    for (size_t i = 0; i < model_.outputs.size(); ++i) {
      Edge edge = graph_.edge(model_.outputs[i].value);
      // A tensor has one name, so an input, a weight or a repeated output needs a copy.
      if (unclaimed.erase(edge.id) == 0) {
        const Edge copy = graph_.new_edge(edge.dtype);
        nodes_.push_back({"Identity", {edge}, {copy}});
        edge = copy;
      }
      give_exact_name(outputs_.emplace_back(edge), name_or(model_.outputs[i].name, "output", i));
    }
  }

  void keep_needed() {
    std::set<int64_t> needed;
    const auto is_needed = [&](Edge edge) { return needed.contains(edge.id); };
    for (const Edge& output : outputs_) needed.insert(output.id);
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (std::ranges::none_of(node->outputs, is_needed)) node->inputs.clear();
      for (const Edge& input : node->inputs) needed.insert(input.id);
    }
    std::erase_if(nodes_, [](const GraphNode& node) { return node.inputs.empty(); });

    for (const Weight& weight : model_.weights) {
      const Edge edge = graph_.edge(weight.value);
      if (!is_needed(edge)) continue;
      suggest_name(edge, weight.name);
      stored_.push_back({edge, weight.tensor, weight.kind == Weight::Kind::kConstant});
    }
    for (const auto& [edge, tensor] : graph_.constants()) {
      if (!is_needed(edge)) continue;
      suggest_name(edge, fmt::format("{}{}", kConstantPrefix, edge.id));
      stored_.push_back({edge, tensor, true});
    }
    for (const GraphNode& node : nodes_) {
      for (const Edge& edge : node.outputs) {
        suggest_name(edge, fmt::format("_{}_{}", node.type, edge.id));
      }
    }
  }

  WireWriter encode_graph(ExternalData* external) const {
    WireWriter graph;
    for (size_t i = 0; i < nodes_.size(); ++i) graph.message(graph_field::kNode, encode_node(i));
    graph.bytes(graph_field::kName, "main");
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Input& input = model_.inputs[i];
      graph.message(graph_field::kInput,
                    declaration(name_of(inputs_[i]), model_.type(input.value), input.dim_names));
    }
    for (const auto& [edge, tensor, is_constant] : stored_) {
      if (is_constant || options_.stores_weights) {
        graph.message(graph_field::kInitializer, encode_tensor(name_of(edge), tensor, external));
      }
      if (!is_constant && (options_.lists_weights_as_inputs || !options_.stores_weights)) {
        graph.message(graph_field::kInput,
                      declaration(name_of(edge), {edge.dtype, tensor.sizes()}));
      }
    }
    for (size_t i = 0; i < outputs_.size(); ++i)
      graph.message(graph_field::kOutput, encode_output(i));
    return graph;
  }

  WireWriter encode_node(size_t index) const {
    const GraphNode& node = nodes_[index];
    WireWriter message;
    for (const Edge& input : node.inputs) message.bytes(node_field::kInput, name_of(input));
    for (const Edge& output : node.outputs) message.bytes(node_field::kOutput, name_of(output));
    message.bytes(node_field::kName, fmt::format("{}_{}", node.type, index));
    message.bytes(node_field::kOpType, node.type);
    for (const std::string& encoded : node.attributes)
      message.bytes(node_field::kAttribute, encoded);
    if (!node.location.empty()) message.bytes(node_field::kDocString, node.location);
    return message;
  }

  WireWriter encode_output(size_t index) const {
    const std::string& name = name_of(outputs_[index]);
    const ValueType& type = model_.type(model_.outputs[index].value);
    std::vector<std::string> dim_names = output_dim_names_[index];
    for (size_t dim = 0; dim < dim_names.size(); ++dim) {
      if (type.sizes[dim] == kDynamic && dim_names[dim].empty()) {
        dim_names[dim] = fmt::format("{}_{}", name, dim);
      }
    }
    if (const auto given = options_.output_dim_names.find(name);
        given != options_.output_dim_names.end()) {
      for (const auto& [dim, dim_name] : given->second) {
        if (type.rank() > 0) dim_names[wrap_dim(dim, type.rank())] = dim_name;
      }
    }
    return declaration(name, type, dim_names);
  }

  static WireWriter encode_tensor(const std::string& name, const Tensor& tensor,
                                  ExternalData* external) {
    using namespace tensor_field;
    WireWriter message;
    message.integers(kDims, tensor.sizes()).integer(kDataType, type_code(tensor.dtype()));
    message.bytes(kName, name);
    const int64_t length = byte_count(tensor);
    if (external == nullptr || length < kSmallestExternal)
      return message.elements(kRawData, tensor);
    message.message(kExternalData, entry("location", external->name))
        .message(kExternalData, entry("offset", std::to_string(external->size)))
        .message(kExternalData, entry("length", std::to_string(length)));
    external->tensors.push_back(tensor);
    external->size += round_up(length, kExternalAlignment);
    return message.integer(kDataLocation, kExternalLocation);
  }

  Model model_;
  const OnnxOptions& options_;
  GraphWriter graph_;
  std::vector<std::vector<std::string>> output_dim_names_;
  std::vector<GraphNode> nodes_;
  Edges inputs_;
  Edges outputs_;
  std::vector<Stored> stored_;
  std::map<int64_t, std::string> names_;  // by edge
  std::set<std::string> taken_;
};

// The data is in place before the model that refers to it.
void save_pair(const FileWriter& writer, const std::string& path, const fs::path& data) {
  ExternalData external{data.filename()};
  const WireWriter model = writer.encode(&external);
  AtomicFile data_file(data);
  for (const Tensor& tensor : external.tensors) {
    write_tensor(tensor, [&](std::string_view bytes) { data_file.write(bytes); });
    const int64_t length = byte_count(tensor);
    data_file.write(std::string(round_up(length, kExternalAlignment) - length, '\0'));
  }
  data_file.commit();
  try {
    model.save(path);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove(data, ignored);
    throw;
  }
}

// No system replaces two files at once. So the new pair is first saved with a spare name for its
// data, and takes the usual one when no model refers to that any more.
void save_in_two_files(const FileWriter& writer, const std::string& path) {
  const fs::path data = path + ".data";
  std::error_code error;
  // A kill may have left an earlier spare, which the old model then needs.
  std::vector<fs::path> spares;
  do {
    spares.emplace_back(fmt::format("{}.{}.tmp", data.native(), spares.size()));
  } while (fs::exists(spares.back(), error));
  if (spares.size() == 1 && !fs::exists(data, error)) return save_pair(writer, path, data);

  save_pair(writer, path, spares.back());
  if (const fs::file_status old = fs::status(data, error); !error) {
    fs::permissions(spares.back(), old.permissions(), error);
  }
  fs::remove(data, error);
  fs::create_hard_link(spares.back(), data, error);
  if (error) fs::copy_file(spares.back(), data, error);
  if (error) throw FileError(data, error.value());
  ExternalData external{data.filename()};
  writer.encode(&external).save(path);
  for (; !spares.empty(); spares.pop_back()) fs::remove(spares.back(), error);
}

}  // namespace
}  // namespace trivet::model::onnx

namespace trivet::model {

void save_onnx(Model model, const std::string& path, const OnnxOptions& options,
               bool external_data) {
  const onnx::FileWriter writer(std::move(model), options);
  const WireWriter whole = writer.encode(nullptr);
  if (external_data || whole.size() > onnx::kLargestMessage) {
    onnx::save_in_two_files(writer, path);
  } else {
    whole.save(path);
  }
}

WireWriter encode_onnx(Model model, const OnnxOptions& options) {
  WireWriter whole = onnx::FileWriter(std::move(model), options).encode(nullptr);
  TRIVET_CHECK(whole.size() <= onnx::kLargestMessage,
               "an ONNX model of {} bytes needs a second file for its weights, so give it a path",
               whole.size());
  return whole;
}

}  // namespace trivet::model
