#include "model/aliases.h"

#include "model/calls.h"
#include "model/terms.h"

namespace trivet::model {
namespace {

// `whole` with `part` in place of as many of its slices, from `start` on.
Term spliced(const Term& whole, const Term& part, const Term& dim, const Term& start) {
  if (start.is_none() || start.equals(0)) {
    const Term after = call("slice", {whole, dim, call("size_as_tensor", {part, dim})});
    return call("cat", {Terms{part, after}, dim});
  }
  const Term before = call("slice", {whole, dim, {}, start});
  const Term end = call("size_as_tensor", {before, dim}) + call("size_as_tensor", {part, dim});
  return call("cat", {Terms{before, part, call("slice", {whole, dim, end})}, dim});
}

Term flat(const Term& x) { return call("reshape", {x, Shape{-1}}); }

}  // namespace

Variable::Variable(std::shared_ptr<Variable> parent, std::shared_ptr<const Node> view,
                   size_t result, bool is_whole)
    : value_(view->results[result]),
      first_value_(value_),
      writes_(parent->writes_),
      parent_(std::move(parent)),
      root_(parent_->root_),
      view_(std::move(view)),
      viewed_(parent_->value_),
      result_(result),
      is_whole_(is_whole) {}

Variable::~Variable() {
  while (parent_.use_count() == 1) parent_ = std::exchange(parent_->parent_, nullptr);
}

ValueId Variable::read() {
  std::vector<Variable*> outdated;
  for (Variable* view = this; view->writes_ != root_->writes_; view = view->parent_.get()) {
    outdated.push_back(view);
  }
  for (; !outdated.empty(); outdated.pop_back()) {
    Variable& view = *outdated.back();
    view.value_ = view.view_of(view.parent_->value_);
    view.writes_ = root_->writes_;
  }
  return value_;
}

void Variable::write(ValueId value) {
  std::vector<std::pair<Variable*, ValueId>> changes{{this, value}};
  for (Variable* view = this; view != root_; view = view->parent_.get()) {
    changes.emplace_back(view->parent_.get(), view->parent_with(changes.back().second));
  }
  const int64_t writes = root_->writes_ + 1;
  for (const auto& [variable, new_value] : changes) {
    variable->value_ = new_value;
    variable->writes_ = writes;
  }
}

ValueId Variable::view_of(ValueId parent) const {
  Node again = *view_;
  again.replace_operands([&](ValueId value) { return value == viewed_ ? parent : value; });
  return Emitter::current().add(std::move(again), view_->results.size())[result_];
}

ValueId Variable::parent_with(ValueId part) const {
  if (is_whole_) return part;
  const Term whole = parent_->read();
  const std::string_view op = view_->name();
  const auto argument = [&](std::string_view name) { return Term((*view_)[name]); };
  if (is_among(op, {"reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze"})) {
    return call("reshape_as", {part, whole}).value();
  }
  if (op == "select") {
    const Term dim = argument("dim");
    return spliced(whole, call("unsqueeze", {part, dim}), dim, argument("index")).value();
  }
  if (op == "narrow" || (op == "slice" && argument("step").equals(1))) {
    return spliced(whole, part, argument("dim"), argument("start")).value();
  }
  TRIVET_CHECK_IMPLEMENTED(
      !view_->takes("dtype") && !is_among(op, {"real", "imag", "view_as_real", "view_as_complex"}),
      "a write through {} cannot be traced, as that view has another dtype", op);
  // The same view of the elements' positions says where any other view's elements go.
  const Term elements = flat(whole);
  const Term count = call("size_as_tensor", {elements, 0});
  const Term positions = call("reshape_as", {call("arange", {count}), whole});
  const Term written = flat(view_of(positions.value()));
  return call("reshape_as", {call("index_put", {elements, Terms{written}, flat(part)}), whole})
      .value();
}

// A subclass or a custom function may hand out the same elements under a new identity.
std::shared_ptr<Variable> Aliases::find(const Tensor& tensor) const {
  const auto family = families_.find(tensor.storage().get());
  if (family == families_.end()) return nullptr;
  const Member* twin = nullptr;
  const std::vector<Member>& members = family->second.members;
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    const Operand& layout = member->layout;
    if (layout.offset != tensor.offset() || layout.dtype != tensor.dtype() ||
        !layout.same_layout(tensor.operand())) {
      continue;
    }
    if (member->identity == tensor.impl()) return member->variable;
    if (twin == nullptr) twin = &*member;
  }
  return twin != nullptr ? twin->variable : nullptr;
}

void Aliases::bind(const Tensor& tensor, std::shared_ptr<Variable> variable) {
  Family& family = families_[tensor.storage().get()];
  family.storage = tensor.storage();
  family.write_count = family.storage->write_count();
  Operand layout = tensor.operand();
  layout.storage = nullptr;
  family.members.push_back({tensor.impl(), std::move(layout), std::move(variable)});
}

void Aliases::forget_dead() {
  std::erase_if(families_,
                [](const auto& entry) { return entry.second.storage->outside_references() == 1; });
}

bool Aliases::has_unseen_writes(const Tensor& tensor) const {
  return families_.at(tensor.storage().get()).write_count != tensor.storage()->write_count();
}

void Aliases::accept_writes(const Tensor& tensor) {
  families_.at(tensor.storage().get()).write_count = tensor.storage()->write_count();
}

}  // namespace trivet::model
