#pragma once

// Makes a model of the ops that a program runs once. Only the outermost ops become nodes, and
// in-place ones become their out-of-place twins.

#include <deque>
#include <functional>

#include "model/aliases.h"
#include "model/calls.h"
#include "ops/support/intercept.h"

namespace trivet::model {

class Tracer {
 public:
  // `locate` names the line of the program that is running.
  explicit Tracer(std::function<std::string()> locate = {});

  // Null unless this thread is tracing, and also inside an op.
  static Tracer* current();

  // `dim_names` is empty, or names the dynamic dims: see Input.
  void add_input(std::string name, const Tensor& example, std::vector<std::string> dim_names = {});
  // Any other tensor from outside the trace becomes a constant.
  void add_weight(std::string name, const Tensor& tensor, Weight::Kind kind);
  // The outputs are in the order of `program`'s results, and have no names yet.
  void record(FunctionRef<std::vector<Tensor>()> program);
  // Records the ops of a node's composite. Throws NoComposite if its body calls kernels.
  void record_composite(const Model& model, const Node& node, const Operands& operands);

  struct Warning {
    std::string message;
    std::string location;
  };
  // Types the values. A dynamic dim that only one size suits becomes static with
  // `may_fix_dims`, and earns a warning without.
  Model finish(bool may_fix_dims, std::vector<Warning>& warnings);
  const Model& model() const { return model_; }

  // The rest serves a host language, which passes traced sizes to ops as plain numbers.

  // Differs from that of every other trace.
  uint64_t serial() const { return serial_; }
  // Notes the program's line for the terms (terms.h) that follow.
  void locate();
  ValueId value_of(const Tensor& tensor);
  // kNoValue for a size that is the same in every run.
  ValueId size_of(const Tensor& tensor, int64_t dim);
  // For a new tensor that no op made.
  void bind(const Tensor& tensor, ValueId value);
  // Says how the model computes some arguments of a coming call. Calls come in the order expected.
  void expect(std::string_view op, std::vector<GivenArgument> computed);
  void forget_expected() { expected_.clear(); }
  // The program has read a value, and the model will not follow what it does with it.
  // Unless the value is a constant, that earns a warning or, if not allowed, an error.
  void note_frozen(ValueId value, std::string reader, bool is_allowed = true);

 private:
  struct Expected {
    std::string_view op;
    std::vector<GivenArgument> computed;
  };
  struct Frozen {
    ValueId value;
    std::string reader;
    std::string location;
    bool is_allowed;
  };

  static Boxed intercept(OpCall& call);
  Boxed trace(OpCall& call);
  Node node_of(const OpCall& call);
  void trace_results(Node node, const OpCall& call, std::vector<Tensor>& results);
  Boxed trace_write(Node node, OpCall& call);
  void trace_question(const OpCall& call);
  std::shared_ptr<Variable> variable_of(const Tensor& tensor);
  std::shared_ptr<Variable> add_root(const Tensor& tensor, ValueId value);

  std::function<std::string()> locate_;
  uint64_t serial_;
  Model model_;
  Aliases aliases_;
  std::vector<std::shared_ptr<Variable>> given_;  // the inputs and the named weights
  std::deque<Expected> expected_;
  std::vector<Frozen> frozen_;
  const Op* composite_ = nullptr;
  bool has_entered_composite_ = false;
  int64_t outer_backward_pass_ = -1;
};

class NoComposite : public Error {
 public:
  NoComposite() : Error(ErrorKind::kNotImplemented, "it is not made of other ops") {}
};

}  // namespace trivet::model
