#include "model/mindir/read/item.h"

#include <algorithm>

namespace trivet::model::mindir {

Tuple::Tuple(std::vector<Item> items) {
  constexpr int kDeepest = 32;
  for (const Item& item : items) {
    const Tuple* inner = item.get_if<Tuple>();
    if (const auto* closure = item.get_if<Closure>()) inner = &closure->bound;
    if (const auto* choice = item.get_if<Choice>()) inner = &choice->branches;
    total_ += inner != nullptr ? inner->total_ : 1;
    if (inner != nullptr) depth_ = std::max(depth_, inner->depth_ + 1);
  }
  TRIVET_CHECK(depth_ <= kDeepest, "its tuples are nested more than {} deep", kDeepest);
  TRIVET_CHECK(total_ <= kLongest, "a tuple holds more than {} items", kLongest);
  items_ = std::make_shared<const std::vector<Item>>(std::move(items));
}

const std::vector<Item>& Item::items() const {
  const auto* tuple = get_if<Tuple>();
  TRIVET_CHECK(tuple != nullptr, "expected a tuple, got {}", describe());
  return tuple->items();
}

bool Item::holds_function() const {
  if (get_if<Tuple>() != nullptr) return std::ranges::any_of(items(), &Item::holds_function);
  return get_if<Closure>() != nullptr || get_if<Choice>() != nullptr;
}

const char* Item::describe() const {
  constexpr const char* kKinds[] = {"None",     "a number",  "a string",    "a dtype",
                                    "a tensor", "a tuple",   "a function",  "a function",
                                    "a monad",  "an object", "an exception"};
  static_assert(std::size(kKinds) == std::variant_size_v<variant>);
  return kKinds[index()];
}

Term to_term(const Item& item) {
  if (item.is_none()) return {};
  if (const auto* value = item.get_if<ValueId>()) return *value;
  if (const auto* number = item.get_if<Scalar>()) return *number;
  if (const auto* dtype = item.get_if<DType>()) return *dtype;
  if (const auto* text = item.get_if<std::string_view>()) return Term(Argument(std::string(*text)));
  TRIVET_CHECK(item.get_if<Tuple>() != nullptr, "an operand is {}", item.describe());
  Terms terms;
  std::vector<double> reals;
  bool has_fractions = false;
  for (const Item& inner : item.items()) {
    // The one nested setting is a pad's pairs.
    const Term term = to_term(inner);
    for (const Term& part : is_list(term) ? term.items() : Terms{term}) terms.push_back(part);
    if (const auto* number = inner.get_if<Scalar>()) {
      reals.push_back(number->to_double());
      has_fractions |= number->is_inexact();
    }
  }
  return has_fractions ? Term(Argument(Boxed(reals))) : Term(terms);
}

Item to_item(const Term& term) {
  if (term.is_none()) return {};
  if (!is_list(term)) return term.is_fixed() ? Item(term.scalar()) : Item(term.value());
  std::vector<Item> items;
  for (const Term& item : term.items()) items.push_back(to_item(item));
  return Tuple(std::move(items));
}

bool is_list(const Term& term) {
  const Argument& argument = term.argument();
  return std::holds_alternative<std::vector<ValueId>>(argument) ||
         std::holds_alternative<std::vector<Int>>(argument) ||
         std::get_if<Shape>(std::get_if<Boxed>(&argument)) != nullptr;
}

}  // namespace trivet::model::mindir
