#pragma once

// What a MindIR node stands for while its graph is read. Only tensors reach the model: numbers,
// tuples and functions are resolved on the way.

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "model/terms.h"

namespace trivet::model::mindir {

struct Function;
struct Item;

// Shared, and bounded in depth and in size however the file nests them.
class Tuple {
 public:
  explicit Tuple(std::vector<Item> items);
  const std::vector<Item>& items() const { return *items_; }

  static constexpr int64_t kLongest = 1 << 18;

 private:
  std::shared_ptr<const std::vector<Item>> items_;
  int depth_ = 1;
  int64_t total_ = 1;
};

// Orders side effects, and has no data.
struct Monad {};
// Of a kind that nothing in an inference graph needs.
struct Opaque {};
// The result of a branch that only raises an exception.
struct Raised {};

struct Closure {
  const Function* function;
  Tuple bound;
};

// One of two functions, by a condition that the model computes.
struct Choice {
  ValueId condition;
  Tuple branches;
};

struct Item : std::variant<std::monostate, Scalar, std::string_view, DType, ValueId, Tuple, Closure,
                           Choice, Monad, Opaque, Raised> {
  using variant::variant;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(static_cast<const variant*>(this));
  }
  bool is_none() const { return index() == 0; }
  bool holds_function() const;
  // Throws for anything but a tuple.
  const std::vector<Item>& items() const;
  // Such as "a tuple".
  const char* describe() const;
};

// Throws for what no op takes, such as a function.
Term to_term(const Item& item);
Item to_item(const Term& term);
bool is_list(const Term& term);

}  // namespace trivet::model::mindir
