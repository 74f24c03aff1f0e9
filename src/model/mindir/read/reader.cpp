// Evaluates a MindIR graph on symbols. Tuples, monads and calls leave nothing in the model, and a
// conditional becomes both its branches and a `where`.

#include <algorithm>
#include <charconv>
#include <set>

#include "model/files/file_error.h"
#include "model/mindir/mindir.h"
#include "model/mindir/read/operation.h"

namespace trivet::model::mindir {
namespace {

constexpr size_t kDeepestCall = 64;
// Every call is inlined, so a small file could otherwise stand for an enormous model.
constexpr int64_t kMostRunsOfANode = 32;

bool is_one_of(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names), name) > 0;
}

// What follows the name of the graph.
std::string users_name(std::string_view name) {
  return checked_text(name.substr(name.find(':') + 1));
}

Item with_dtype(const Item& item, std::optional<DType> dtype) {
  const auto* value = item.get_if<ValueId>();
  return value != nullptr && dtype ? Item(converted(*value, *dtype).value()) : item;
}

// MindSpore has its own rules of promotion, and int32 indices.
Item with_dtypes(const Item& item, List<std::optional<DType>> dtypes) {
  if (item.get_if<Tuple>() == nullptr) return dtypes.empty() ? item : with_dtype(item, dtypes[0]);
  std::vector<Item> items = item.items();
  for (size_t i = 0; i < std::min(items.size(), dtypes.size()); ++i) {
    items[i] = with_dtype(items[i], dtypes[i]);
  }
  return Tuple(std::move(items));
}

Item item_of(const Item& tuple, const Item& index) {
  const std::vector<Item>& items = tuple.items();
  const int64_t place = to_term(index).integer();
  require(place >= -std::ssize(items) && place < std::ssize(items),
          fmt::format("the result {} of an operator that gives {}", place, items.size()));
  return items[place < 0 ? place + std::ssize(items) : place];
}

Item either(ValueId condition, const Item& yes, const Item& no) {
  // The model does not repeat the checks that a branch makes.
  if (yes.get_if<Raised>() != nullptr || no.get_if<Monad>() != nullptr) return no;
  if (no.get_if<Raised>() != nullptr || (yes.is_none() && no.is_none())) return yes;
  if (yes.get_if<Closure>() != nullptr) return Choice{condition, Tuple({yes, no})};
  if (yes.get_if<Tuple>() != nullptr) {
    std::vector<Item> items = yes.items();
    require(items.size() == no.items().size(), "branches that give tuples of different lengths");
    for (size_t i = 0; i < items.size(); ++i) items[i] = either(condition, items[i], no.items()[i]);
    return Tuple(std::move(items));
  }
  const Term a = to_term(yes);
  const Term b = to_term(no);
  const Term chosen = call("where", {condition, a, b});
  for (const Term& branch : {a, b}) {
    const auto keeps = [&](int64_t dim) {
      const Term size = branch.size(dim);
      return !size.is_fixed() || chosen.size(dim).equals(size.real());
    };
    require(branch.rank() == chosen.rank() && std::ranges::all_of(all_dims(branch.rank()), keeps),
            "branches that give tensors of different sizes");
  }
  return chosen.value();
}

Item switched(const Item& condition, const Item& yes, const Item& no) {
  const Term truth = to_term(condition);
  if (truth.is_fixed()) return truth.flag() ? yes : no;
  return either(converted(call("reshape", {truth, Shape()}), DType::kBool).value(), yes, no);
}

Item bind(const Item& function, List<Item> arguments) {
  const auto* closure = function.get_if<Closure>();
  require(closure != nullptr, fmt::format("calls of {}", function.describe()));
  std::vector<Item> bound = closure->bound.items();
  bound.insert(bound.end(), arguments.begin(), arguments.end());
  return Closure{closure->function, Tuple(std::move(bound))};
}

// The operators that only arrange items. Empty for any other.
std::optional<Item> arrange(std::string_view name, const std::vector<Item>& inputs) {
  const auto input = [&](size_t index) -> const Item& {
    TRIVET_CHECK(index < inputs.size(), "its input {} is missing", index);
    return inputs[index];
  };
  const auto has_raised = [](const Item& item) { return item.get_if<Raised>() != nullptr; };
  if (name == "raise" || std::ranges::any_of(inputs, has_raised)) return Raised{};
  if (is_one_of(name, "UpdateState Print")) return Monad{};
  if (is_one_of(name, "MakeTuple make_tuple MakeList make_list")) return Tuple(inputs);
  if (is_one_of(name, "TupleGetItem tuple_getitem RealTupleGetItem ListGetItem list_getitem")) {
    return item_of(input(0), input(1));
  }
  if (is_one_of(name,
                "Load Depend Identity identity TensorMove Clone Contiguous StopGradient "
                "stop_gradient Detach mutable ListToTuple TupleToList ScalarUadd")) {
    return input(0);
  }
  if (name == "sequence_len") return Scalar(input(0).items().size());
  if (name == "Partial") return mindir::bind(input(0), List<Item>(inputs).drop_first(1));
  if (name == "Switch") return switched(input(0), input(1), input(2));
  return std::nullopt;
}

class Reader {
 public:
  explicit Reader(const InputFile& file) : file_(file), document_(file.contents()) {
    index(document_.graph);
    for (const Function& function : document_.functions) {
      index(function);
      items_[function.name] = Closure{&function, Tuple({})};
    }
  }

  Model read() {
    const Function& graph = document_.graph;
    for (const Port& port : graph.inputs) add_input(port);
    for (const WireReader& field : graph.weights) add_weight(StoredTensor(field));
    for (const auto& [key, text] : document_.user_info) builder_.set_metadata(key, text);
    const Item result = run(graph);
    output_names_ = split(graph.outputs.front().note, '\n');
    const std::string nesting = add_outputs(result);
    TRIVET_CHECK(output_count_ > 0, "it gives no tensor");
    if (!document_.user_info.contains(kNestingKey)) {
      builder_.set_metadata(kNestingKey, fmt::format(R"({{"arguments": [{}], "result": {}}})",
                                                     input_nesting_, nesting));
    }
    return builder_.finish();
  }

 private:
  void index(const Function& function) {
    for (const StoredNode& node : function.nodes) {
      if (node.operation == "Constant") constants_[node.name] = &node;
    }
    steps_left_ += kMostRunsOfANode * (std::ssize(function.nodes) + 1);
  }

  void add_input(const Port& port) {
    const std::string name = users_name(port.name);
    require(port.tensor.has_value(), fmt::format("inputs that are not tensors, as '{}' is", name));
    const StoredTensor type(*port.tensor);
    require(std::ranges::count(type.sizes, -2) == 0,
            fmt::format("inputs of unknown rank, as '{}' is", name));
    std::vector<std::string> dim_names;
    Shape example;
    for (const std::string_view line : split(port.note, '\n')) {
      int64_t size = 0;
      std::from_chars(line.begin(), line.end(), size);
      example.push_back(size);
      dim_names.push_back(checked_text(line.substr(line.find(' ') + 1)));
    }
    Shape sizes(type.sizes);
    if (example.size() != sizes.size()) dim_names.clear();
    if (dim_names.empty() || std::ranges::count(example, kDynamic) > 0) example.clear();
    checked_byte_count(example, type.dtype());
    Shape least = sizes;
    std::ranges::replace(least, kDynamic, 1);
    checked_byte_count(least, type.dtype());
    items_[port.name] = builder_.add_input(name, type.dtype(), sizes, dim_names, example);
    input_nesting_ +=
        fmt::format(R"({}["{}", "tensor"])", input_nesting_.empty() ? "" : ", ", name);
  }

  void add_weight(const StoredTensor& stored) {
    const std::string name = users_name(stored.name);
    TRIVET_CHECK(weight_names_.insert(name).second, "it holds the weight {} twice", quote(name));
    const bool is_buffer = stored.note == kBufferNote || name.ends_with("moving_mean") ||
                           name.ends_with("moving_variance");
    Tensor tensor = while_reading([&] { return quote(name); }, [&] { return stored.load(file_); });
    items_[stored.name] = builder_.add_weight(
        name, std::move(tensor), is_buffer ? Weight::Kind::kBuffer : Weight::Kind::kParameter);
  }

  // Returns the item's nesting.
  std::string add_outputs(const Item& item) {
    if (item.is_none()) return R"({"value": null})";
    if (item.get_if<Tuple>() != nullptr) {
      std::string inner;
      for (const Item& each : item.items())
        inner += (inner.empty() ? "" : ", ") + add_outputs(each);
      return R"({"tuple": [)" + inner + "]}";
    }
    require(item.get_if<ValueId>() != nullptr || item.get_if<Scalar>() != nullptr,
            fmt::format("models that give {}", item.describe()));
    const Term term = to_term(item);
    const size_t place = output_count_++;
    builder_.add_output(place < output_names_.size() ? checked_text(output_names_[place])
                                                     : fmt::format("output_{}", place),
                        converted(term, term.dtype()).value());
    return R"("tensor")";
  }

  // A function may use a constant that comes later in the graph that calls it.
  const Item& look_up(std::string_view name) {
    if (const auto found = items_.find(name); found != items_.end()) return found->second;
    const auto constant = constants_.find(name);
    TRIVET_CHECK(constant != constants_.end(), "the file is damaged: nothing is named {}",
                 quote(name));
    const Attributes values = decode(constant->second->attributes, file_, builder_);
    TRIVET_CHECK(values.size() == 1, "the file is damaged: the constant {} has no one value",
                 quote(name));
    return items_[name] = values.begin()->second;
  }

  Item run(const Function& function) {
    require(std::ranges::count(running_, &function) == 0, "loops, which this model has");
    TRIVET_CHECK(running_.size() < kDeepestCall, "its calls are nested more than {} deep",
                 kDeepestCall);
    steps_left_ -= std::ssize(function.nodes) + 1;
    require(steps_left_ >= 0, "models that call their functions this often");
    running_.push_back(&function);
    for (const StoredNode& node : function.nodes) {
      if (node.operation != "Constant") items_[node.name] = evaluate(node);
    }
    running_.pop_back();
    if (function.outputs.size() == 1) return look_up(function.outputs.front().name);
    std::vector<Item> outputs;
    outputs.reserve(function.outputs.size());
    for (const Port& port : function.outputs) outputs.push_back(look_up(port.name));
    return Tuple(std::move(outputs));
  }

  Item invoke(const Item& callee, List<Item> arguments) {
    if (const auto* choice = callee.get_if<Choice>()) {
      const Item yes = invoke(choice->branches.items()[0], arguments);
      return either(choice->condition, yes, invoke(choice->branches.items()[1], arguments));
    }
    const Closure closure = *mindir::bind(callee, arguments).get_if<Closure>();
    const Function& function = *closure.function;
    const std::vector<Item>& bound = closure.bound.items();
    TRIVET_CHECK(bound.size() == function.inputs.size(), "{} takes {} arguments, got {}",
                 quote(function.name), function.inputs.size(), bound.size());
    for (size_t i = 0; i < bound.size(); ++i) items_[function.inputs[i].name] = bound[i];
    Item result = run(function);
    // It could use this call's values after another call has replaced them.
    require(!result.holds_function(), "functions that return functions, as gradient graphs have");
    return result;
  }

  // Each is decoded once, however often it is used.
  const Attributes& attributes_of(const std::vector<WireReader>& fields) {
    const auto [place, is_new] = attributes_.try_emplace(&fields);
    if (is_new) place->second = decode(fields, file_, builder_);
    return place->second;
  }

  Item evaluate(const StoredNode& node) {
    std::vector<Item> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view input : node.inputs) inputs.push_back(look_up(input));
    std::string_view name = node.operation;
    const std::vector<WireReader>* attributes = &node.attributes;
    if (name.starts_with(kReference)) {
      name.remove_prefix(kReference.size());
      const auto primitive = document_.primitives.find(name);
      if (primitive == document_.primitives.end()) {
        require(name.find("::") == std::string_view::npos, "graphs that were never compiled");
        return invoke(Item(look_up(name)), inputs);
      }
      name = primitive->second.operation;
      attributes = &primitive->second.attributes;
    }
    const std::string location = printable(node.scope.empty() ? node.name : node.scope);
    builder_.set_location(location);
    try {
      if (std::optional<Item> item = arrange(name, inputs)) return std::move(*item);
      std::erase_if(inputs, [](const Item& item) { return item.get_if<Monad>() != nullptr; });
      const Term result = read_operator(name, inputs, attributes_of(*attributes));
      return with_dtypes(to_item(result), recorded_dtypes(node));
    } catch (const Error& error) {
      const std::string place = where_in_program(location);
      const std::string_view message = error.what();
      throw Error(error.kind(), fmt::format("{}: {}{}", printable(name), message,
                                            message.ends_with(place) ? "" : place));
    }
  }

  const InputFile& file_;
  const Document document_;
  Builder builder_;
  // Every name in a file is unique, whichever function has it.
  std::map<std::string_view, Item> items_;
  std::map<std::string_view, const StoredNode*> constants_;
  std::map<const std::vector<WireReader>*, Attributes> attributes_;
  std::vector<const Function*> running_;
  int64_t steps_left_ = 0;
  std::set<std::string> weight_names_;
  std::string input_nesting_;
  std::vector<std::string_view> output_names_;
  size_t output_count_ = 0;
};

}  // namespace
}  // namespace trivet::model::mindir

namespace trivet::model {

Model read_mindir(const InputFile& file) {
  Model model;
  file.parse_as(FileFormat::kMindIr, [&] { model = mindir::Reader(file).read(); });
  return model;
}

}  // namespace trivet::model
