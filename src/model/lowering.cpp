#include "model/lowering.h"

#include <algorithm>

#include "model/composite.h"
#include "model/folding.h"
#include "model/probes.h"
#include "model/rewrites/rewrites.h"
#include "model/tracer.h"

namespace trivet::model {
namespace {

// Composites nest a few deep; more means that a writer declines both of two mutual rewrites.
constexpr int kDeepest = 24;

// Why a node cannot be written. It gains the outer op's name on its way out.
struct Refusal : std::exception {
  Refusal(std::string_view op, std::string reason) : op(op), reason(std::move(reason)) {}

  std::string_view op;
  std::string reason;
};

// Most files read best, and some runtimes only work, without sizes computed for a reshape.
void simplify_reshape(const Model& model, Node& node) {
  const Shape& sizes = model.type(node.result()).sizes;
  const auto unknown = std::ranges::count(sizes, kDynamic);
  if (unknown == 0 || (unknown == 1 && std::ranges::count(sizes, 0) == 0)) {
    node.arguments[1] = Boxed(sizes);
  }
}

bool joins_other_dtypes(const Model& model, const Node& node) {
  return node.name() == "cat" && std::ranges::any_of(node.values("tensors"), [&](ValueId piece) {
           return model.type(piece).dtype != model.type(node.result()).dtype;
         });
}

void drop_empty_pieces(const Model& model, Node& node) {
  if (joins_other_dtypes(model, node)) return;
  auto& pieces = std::get<std::vector<ValueId>>(node.arguments.front());
  const ValueType& whole = model.type(node.result());
  const auto is_empty = [&](ValueId piece) {
    return std::ranges::count(model.type(piece).sizes, 0) > 0;
  };
  if (std::ranges::count(whole.sizes, 0) == 0 && !std::ranges::all_of(pieces, is_empty)) {
    std::erase_if(pieces, is_empty);
  }
}

// The operand that the node only passes on, if there is one.
std::optional<ValueId> passed_on(const Model& model, const Node& node) {
  if (node.name() == "cat" && node.values("tensors").size() == 1) {
    return node.values("tensors").front();
  }
  if (is_among(node.name(), {"clone", "contiguous", "detach", "positive", "resolve_conj"})) {
    return node.value("input");
  }
  const bool converts = is_among(node.name(), {"to", "type_as"});
  if (!converts && !is_among(node.name(), {"reshape", "expand"})) return std::nullopt;
  const ValueType& from = model.type(node.value("input"));
  const ValueType& to = model.type(node.result());
  if (converts ? from.dtype == to.dtype && from.is_number == to.is_number
               : to.is_static() && from.sizes == to.sizes && !from.is_number) {
    return node.value("input");
  }
  return std::nullopt;
}

class Lowering {
 public:
  Lowering(Model& model, FunctionRef<bool(const Node&)> write)
      : model_(model), write_(write), probes_(model), folder_(model, probes_) {}

  void run(std::string_view format) {
    std::vector<ValueId> outputs;
    outputs.reserve(model_.outputs.size());
    for (const Output& output : model_.outputs) outputs.push_back(output.value);
    for (Node& node : prepared(model_.nodes, outputs)) {
      try {
        offer(node, 0);
      } catch (const Refusal& refusal) {
        const std::string part =
            refusal.op == node.name() ? "" : fmt::format(", which needs '{}'", refusal.op);
        fail(ErrorKind::kNotImplemented, "{} cannot hold the op '{}'{}{}{}{}", format, node.name(),
             where_in_program(node.location), part, refusal.reason.empty() ? "" : ": ",
             refusal.reason);
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      written_.insert(model_.outputs[i].value = replaced(outputs[i]));
    }
    std::erase_if(model_.weights, [&](const Weight& weight) {
      return weight.kind == Weight::Kind::kConstant && !written_.contains(weight.value);
    });
  }

 private:
  ValueId replaced(ValueId value) const {
    const auto found = replacements_.find(value);
    return found == replacements_.end() ? value : replaced(found->second);
  }

  // Folds constants, and keeps the nodes that the results then need.
  std::vector<Node> prepared(std::vector<Node> nodes, std::vector<ValueId>& results) {
    for (Node& node : nodes) {
      if (node.name() == "reshape") simplify_reshape(model_, node);
      if (node.name() == "cat") drop_empty_pieces(model_, node);
      folder_.fold(node);
    }
    std::set<ValueId> needed;
    for (ValueId& result : results) {
      if (result != kNoValue) needed.insert(result = folder_.folded(result));
    }
    remove_unused(nodes, needed);
    needed_.merge(needed);
    return nodes;
  }

  void offer(Node& node, int depth) {
    node.replace_operands([&](ValueId value) { return replaced(value); });
    if (joins_other_dtypes(model_, node)) return expand(node, depth, {});
    if (const std::optional<ValueId> same = passed_on(model_, node)) {
      replacements_[node.result()] = *same;
      return;
    }
    std::string reason;
    try {
      if (write_(node)) {
        for (const ValueId operand : node.operands()) written_.insert(operand);
        return;
      }
    } catch (const NotFixed& error) {
      reason = error.what();
    }
    if (depth == kDeepest) throw Refusal(node.name(), reason);
    expand(node, depth, reason);
  }

  void expand(const Node& node, int depth, std::string reason) {
    std::vector<Node> parts;
    std::vector<ValueId> results;
    const auto attempt = [&](FunctionRef<Terms()> emit) {
      parts.clear();
      try {
        Emitter emitter(model_, parts, &probes_);
        emitter.location = node.location;
        const Terms terms = emit();
        if (terms.size() == node.results.size()) results = checked_results(node, terms);
      } catch (const NotFixed& error) {
        reason = error.what();
      } catch (const NoComposite&) {
        return false;
      }
      return !results.empty();
    };
    if (!attempt([&] { return rewrite(node); }) &&
        !attempt([&] { return emit_composite(node, probes_); })) {
      throw Refusal(node.name(), reason);
    }
    parts = prepared(std::move(parts), results);
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] != kNoValue) replacements_[node.results[i]] = results[i];
    }
    for (Node& part : parts) offer(part, depth + 1);
  }

  // kNoValue for the results that nothing needs.
  std::vector<ValueId> checked_results(const Node& node, const Terms& terms) {
    std::vector<ValueId> results(terms.size(), kNoValue);
    for (size_t i = 0; i < terms.size(); ++i) {
      const ValueId original = node.results[i];
      if (!needed_.contains(original)) continue;
      results[i] = converted(terms[i], model_.type(original).dtype).value();
      for (Probe& probe : probes_.all()) {
        if (probe.has_other_data) continue;  // it is made up anew for each op that reads it
        if (probes_.tensor(probe, results[i]).sizes() != probes_.tensor(probe, original).sizes()) {
          throw NotFixed("the ops that it is made of do not suit every size");
        }
      }
      // Whoever takes a number must go on promoting it weakly.
      if (model_.type(original).is_number && results[i] > original) {
        model_.type(results[i]).is_number = true;
      }
    }
    return results;
  }

  Model& model_;
  FunctionRef<bool(const Node&)> write_;
  Probes probes_;
  Folder folder_;
  std::map<ValueId, ValueId> replacements_;
  std::set<ValueId> needed_;
  std::set<ValueId> written_;
};

}  // namespace

void lower(Model& model, std::string_view format, FunctionRef<bool(const Node&)> write) {
  Lowering(model, write).run(format);
}

}  // namespace trivet::model
