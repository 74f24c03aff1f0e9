#pragma once

// Which value each tensor of a traced program holds. A write to a view gives its base a new value,
// from which the other views are made again when they are next read.

#include <memory>
#include <unordered_map>

#include "model/model.h"

namespace trivet::model {

// A tensor as the trace knows it. Its methods make nodes through the current Emitter.
class Variable {
 public:
  explicit Variable(ValueId value) : value_(value), first_value_(value) {}
  // The result number `result` of a node that took the parent's present value.
  Variable(std::shared_ptr<Variable> parent, std::shared_ptr<const Node> view, size_t result,
           bool is_whole);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

  ValueId read();
  void write(ValueId value);

  Variable& root() { return *root_; }
  ValueId first_value() const { return first_value_; }
  bool is_written() const { return writes_ > 0; }

 private:
  ValueId view_of(ValueId parent) const;
  ValueId parent_with(ValueId part) const;

  ValueId value_;
  ValueId first_value_;
  int64_t writes_ = 0;  // to the root, when `value_` was right

  // A loop can make a chain of any length, so nothing walks it by recursion.
  std::shared_ptr<Variable> parent_;
  Variable* root_ = this;
  std::shared_ptr<const Node> view_;
  ValueId viewed_ = kNoValue;  // the operand of `view_` that stands for the parent
  size_t result_ = 0;
  bool is_whole_ = false;  // the same elements as the parent's, whatever the sizes
};

// Finds a tensor's variable. It keeps no tensor's memory for long after the program drops it.
class Aliases {
 public:
  // Null for a tensor that the trace has not met.
  std::shared_ptr<Variable> find(const Tensor& tensor) const;
  void bind(const Tensor& tensor, std::shared_ptr<Variable> variable);
  void forget_dead();

  // Whether a kernel has written to the tensor's storage since `accept_writes`.
  bool has_unseen_writes(const Tensor& tensor) const;
  void accept_writes(const Tensor& tensor);

 private:
  struct Member {
    const TensorImpl* identity;  // perhaps dead, and only compared
    Operand layout;              // without its storage
    std::shared_ptr<Variable> variable;
  };
  struct Family {
    Ref<Storage> storage;
    uint64_t write_count = 0;
    std::vector<Member> members;
  };

  std::unordered_map<const Storage*, Family> families_;
};

}  // namespace trivet::model
