#include <algorithm>
#include <filesystem>

#include "model/calls.h"
#include "model/files/atomic_file.h"
#include "model/files/file_error.h"
#include "model/lowering.h"
#include "model/mindir/mindir.h"
#include "model/mindir/schema.h"
#include "model/mindir/write/graph.h"

namespace trivet::model::mindir {
namespace {

namespace fs = std::filesystem;

bool is_weak(const Graph& graph, const Argument& argument) {
  const auto* value = std::get_if<ValueId>(&argument);
  return value == nullptr || graph.type(*value).is_number;
}

DType promoted(const Graph& graph, List<Argument> operands) {
  Promotion promotion;
  for (const Argument& operand : operands) {
    if (const auto* value = std::get_if<ValueId>(&operand)) {
      const ValueType type = graph.type(*value);
      const auto rank = type.rank() == 0 ? Promotion::kZeroDim : Promotion::kDimensioned;
      promotion.add(type.is_number && is_floating(type.dtype) ? default_dtype() : type.dtype,
                    type.is_number ? Promotion::kNumber : rank);
    } else {
      promotion.add(to_number(std::get<Boxed>(operand)).value().natural_dtype(),
                    Promotion::kNumber);
    }
  }
  return promotion.result();
}

// An operator takes operands of one dtype, so what the op promotes is cast.
std::optional<Name> write_elementwise(Graph& graph, const Node& node, const Elementwise& row) {
  const bool is_scaled = node.takes("alpha") && (node.op->parameters[1].type == BoxType::kScalar ||
                                                 !node.scalar("alpha").equals(1));
  if (is_scaled || node.has("rounding_mode")) return {};
  const List<Argument> operands =
      List<Argument>(node.arguments).first(std::min<size_t>(node.arguments.size(), 2));
  const DType result = graph.type(node.result()).dtype;
  DType dtype = row.operands == Elementwise::kPromoted ? promoted(graph, operands) : result;
  if (is_integer(dtype) && is_among(row.op, {"floor", "ceil", "trunc"})) {
    return graph.tensor(operands.front(), dtype);
  }
  if (row.operands == Elementwise::kOfResult) {
    if (dtype == DType::kBool && row.op.starts_with("bitwise")) return {};
    // MindSpore has no arithmetic on bools. And a half may be unable to hold a number.
    const bool has_number =
        std::ranges::any_of(operands, [&](const Argument& each) { return is_weak(graph, each); });
    if (dtype == DType::kBool || (is_half(dtype) && has_number)) dtype = compute_dtype(dtype);
  }
  if (row.operands == Elementwise::kPromoted && dtype == DType::kBool) dtype = DType::kInt32;
  std::vector<Setting> inputs;
  for (const Argument& operand : operands) inputs.emplace_back(graph.tensor(operand, dtype));
  const Name name = graph.add(row.name, inputs);
  const bool was_widened = row.operands == Elementwise::kOfResult && dtype != result;
  return was_widened ? graph.cast(name, result) : name;
}

// MindSpore infers sizes through arithmetic on scalars, but not on tensors.
bool write_size(Graph& graph, const Node& node) {
  static const std::map<std::string_view, std::string_view> kOperators{
      {"add", "ScalarAdd"},
      {"sub", "ScalarSub"},
      {"floor_divide", "ScalarFloorDiv"},
      {"remainder", "ScalarMod"},
      {"mul", "ScalarMul"}};
  if (node.name() == "size_as_tensor") {
    const ValueId input = node.value("input");
    const Name shape = graph.add("Shape", {graph.tensor(input)});
    const int64_t dim = wrap_dim(node.integer("dim"), graph.type(input).rank());
    graph.set_scalar(node.result(), graph.item(shape, dim));
    return true;
  }
  const auto found = kOperators.find(node.name());
  if (found == kOperators.end() || (node.takes("alpha") && !node.scalar("alpha").equals(1))) {
    return false;
  }
  const ValueType type = graph.type(node.result());
  if (!type.is_number || type.dtype != DType::kInt64) return false;
  graph.set_scalar(node.result(),
                   graph.add(found->second, {graph.scalar(node.computed_integer("input")),
                                             graph.scalar(node.computed_integer("other"))}));
  return true;
}

std::optional<Name> write_by_rule(Graph& graph, const Node& node) {
  for (const Elementwise& row : elementwise_operators()) {
    if (row.op == node.name()) return write_elementwise(graph, node, row);
  }
  for (const List<WriteRule> rules : {layer_write_rules(), tensor_write_rules()}) {
    for (const WriteRule& rule : rules) {
      if (std::ranges::count(split(rule.ops), node.name()) > 0) return rule.write(graph, node);
    }
  }
  return {};
}

WireWriter encode(Model& model, Graph::Store store) {
  for (const Weight& weight : model.weights) {
    TRIVET_CHECK(!weight.tensor.device().is_meta(),
                 "{} is on the meta device, and has no values to save", weight.name);
  }
  Graph graph(model);
  lower(model, "MindIR", [&](const Node& node) {
    graph.set_location(node.location);
    if (write_size(graph, node)) return true;
    const std::optional<Name> result = write_by_rule(graph, node);
    if (!result) return false;
    for (int64_t i = 0; i < std::ssize(node.results); ++i) {
      const ValueId value = node.results[i];
      const Name name = node.op->result == BoxType::kTensor ? *result : graph.item(*result, i);
      // The indices that come second are int32 in MindSpore.
      const bool is_index = i == 1 && graph.type(value).dtype == DType::kInt64;
      graph.set(value, is_index ? graph.cast(name, DType::kInt64) : name);
    }
    return true;
  });
  return graph.finish(store);
}

// The weights get a name that the old graph does not use, so whichever graph survives a crash has
// its own. Their file starts with 64 bytes, of which the first says that it is little-endian.
void save_in_two_files(Model& model, const std::string& path) {
  constexpr int64_t kAlignment = 64;
  constexpr std::string_view kGraphSuffix = "_graph.mindir";
  const std::string stem =
      path.ends_with(kGraphSuffix) ? path.substr(0, path.size() - kGraphSuffix.size()) : path;
  const fs::path folder = stem + "_variables";
  std::error_code error;
  std::vector<fs::path> old_data;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("data_") && name.find_first_not_of("0123456789", 5) == std::string::npos) {
      old_data.push_back(entry.path());
    }
  }
  fs::path data;
  for (int number = 0; data.empty() || std::ranges::count(old_data, data) > 0; ++number) {
    data = folder / fmt::format("data_{}", number);
  }

  std::vector<Tensor> tensors;
  int64_t offset = kAlignment;
  const WireWriter graph = encode(model, [&](const Tensor& tensor) {
    WireWriter place;
    place.bytes(ExternalField::kLocation, (folder.filename() / data.filename()).native())
        .integer(ExternalField::kOffset, offset)
        .integer(ExternalField::kLength, byte_count(tensor));
    tensors.push_back(tensor);
    offset += round_up(byte_count(tensor), kAlignment);
    return WireWriter().message(TensorField::kExternal, place);
  });

  fs::create_directory(folder, error);
  if (error) throw FileError(folder, error.value());
  AtomicFile file(data);
  file.write('\1' + std::string(kAlignment - 1, 0));
  for (const Tensor& tensor : tensors) {
    write_tensor(tensor, [&](std::string_view bytes) { file.write(bytes); });
    file.write(std::string(round_up(byte_count(tensor), kAlignment) - byte_count(tensor), 0));
  }
  file.commit();
  graph.save(path);
  for (const fs::path& old : old_data) fs::remove(old, error);
}

}  // namespace
}  // namespace trivet::model::mindir

namespace trivet::model {

WireWriter encode_mindir(Model model) {
  return mindir::encode(model, [](const Tensor& tensor) {
    return WireWriter().elements(mindir::TensorField::kBytes, tensor);
  });
}

void save_mindir(Model model, const std::string& path, int64_t most_weight_bytes) {
  int64_t bytes = 0;
  for (const Weight& weight : model.weights) bytes += byte_count(weight.tensor);
  if (bytes > most_weight_bytes) return mindir::save_in_two_files(model, path);
  encode_mindir(std::move(model)).save(path);
}

}  // namespace trivet::model
