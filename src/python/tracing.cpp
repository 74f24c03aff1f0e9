#include "python/tracing.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "model/terms.h"
#include "model/tracer.h"
#include "python/module.h"
#include "python/numbers.h"
#include "python/size.h"
#include "python/tensor_object.h"

namespace trivet::python {
namespace {

using model::call;
using model::Term;
using model::Terms;
using model::Tracer;
using model::ValueId;

PyTypeObject* traced_number_class = nullptr;

Tracer& tracer() { return *Tracer::current(); }

nb::object traced_number(nb::handle number, const Term& term) {
  if (term.is_fixed()) return nb::borrow(number);
  return as_handle(traced_number_class)(number, tracer().serial(), model::index_of(term.value()));
}

bool is_of_this_trace(nb::handle object) {
  return is_traced_number(object) && nb::cast<uint64_t>(object.attr("_trace")) == tracer().serial();
}

// A tensor counts, as it may stand for its number.
bool is_computed(nb::handle object) {
  if (is_list_or_tuple(object)) return !all_items(object, std::not_fn(is_computed));
  return is_tensor(object) || is_of_this_trace(object);
}

Term term_of(nb::handle number) {
  if (is_tensor(number)) return tracer().value_of(tensor_of(number));
  if (is_of_this_trace(number)) return ValueId{nb::cast<uint32_t>(number.attr("_value"))};
  const std::optional<Scalar> fixed = to_scalar(number, Numbers::kOnly);
  TRIVET_CHECK_IMPLEMENTED(fixed, "a {} cannot be traced among sizes or tensors", class_of(number));
  return *fixed;
}

// Numbers and tensors, nested in sequences, as one tensor.
Term stacked(nb::handle data, IntList sizes, DType dtype) {
  if (is_tensor(data))
    return call("reshape", {call("to", {term_of(data), {}, dtype}), Shape(sizes)});
  if (sizes.empty()) return call("full", {Shape(), term_of(data), dtype});
  Terms rows;
  for (const nb::handle row : data) rows.push_back(stacked(row, sizes.drop_first(1), dtype));
  return call("stack", {rows});
}

bool is_real(nb::handle number) {
  return is_traced_number(number) ? is_real(plain_number(number)) : PyFloat_Check(number.ptr());
}

model::Argument argument_of(nb::handle given) {
  if (!is_list_or_tuple(given)) return term_of(given).argument();
  std::vector<model::Int> integers;
  for (const nb::handle item : given) {
    if (is_real(item)) {
      return stacked(given, {static_cast<int64_t>(nb::len(given))}, DType::kFloat64).argument();
    }
    const Term term = term_of(item);
    integers.push_back(term.is_fixed() ? model::Int(term.integer()) : model::Int(term.value()));
  }
  return integers;
}

// `result` is what Python got. Its floats have 64 bits, and so have the model's.
nb::object compute_number(nb::handle result, const std::string& op, const nb::tuple& operands) {
  if (!is_tracing() || !is_computed(operands)) return nb::borrow(result);
  tracer().locate();
  Terms terms;
  for (const nb::handle operand : operands) {
    const Term term = term_of(operand);
    const bool widens = is_real(result) && !is_real(operand) && !term.is_fixed();
    terms.push_back(widens ? call("to", {term, {}, DType::kFloat64}) : term);
  }
  const Term term = op == "mul" ? terms[0] * terms[1] : call(op, terms);
  const bool narrows = !is_real(result) && is_real(operands[0]);
  return traced_number(result, narrows ? call("to", {term, {}, DType::kInt64}) : term);
}

void freeze(nb::handle object, std::string reader, bool is_allowed) {
  if (is_tracing() && is_computed(object)) {
    tracer().note_frozen(term_of(object).value(), std::move(reader), is_allowed);
  }
}

using Example = std::tuple<std::string, Tensor, std::vector<std::string>>;
using NamedWeight = std::tuple<std::string, Tensor, bool>;

nb::tuple trace(nb::handle program, const std::vector<Example>& inputs,
                const std::vector<NamedWeight>& weights, nb::handle locate, bool may_fix_dims) {
  using Kind = model::Weight::Kind;
  Tracer tracer([&] { return nb::cast<std::string>(locate()); });
  for (const auto& [name, example, dim_names] : inputs) tracer.add_input(name, example, dim_names);
  for (const auto& [name, tensor, is_parameter] : weights) {
    tracer.add_weight(name, tensor, is_parameter ? Kind::kParameter : Kind::kBuffer);
  }
  tracer.record([&] { return tensors_of(nb::tuple(program()), "the results"); });
  std::vector<Tracer::Warning> found;
  model::Model model = tracer.finish(may_fix_dims, found);
  nb::list warnings;
  for (const auto& [message, location] : found) warnings.append(nb::make_tuple(message, location));
  return nb::make_tuple(std::move(model), warnings);
}

}  // namespace

bool has_tracer() { return Tracer::current() != nullptr; }

bool is_traced_number(nb::handle object) { return Py_TYPE(object.ptr()) == traced_number_class; }

nb::object plain_number(nb::handle traced) { return traced.attr("_number"); }

nb::object traced_size(const Tensor& tensor, int64_t dim) {
  const nb::object size = nb::int_(tensor.size(dim));
  const ValueId value = tracer().size_of(tensor, wrap_dim(dim, tensor.dim()));
  return value == model::kNoValue ? size : traced_number(size, value);
}

nb::object traced_shape(const Tensor& tensor) {
  nb::list sizes;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) sizes.append(traced_size(tensor, dim));
  return size_from(sizes);
}

void trace_data(nb::handle data, const Tensor& result) {
  if (!is_computed(data)) return;
  tracer().locate();
  const Term value = is_tensor(data)
                         ? call("clone", {call("to", {term_of(data), {}, result.dtype()})})
                         : stacked(data, result.sizes(), result.dtype());
  tracer().bind(result, value.value());
}

void trace_reading(const Tensor& tensor, const char* reader) {
  tracer().note_frozen(tracer().value_of(tensor), reader);
}

void trace_length(const Tensor& tensor) { freeze(traced_size(tensor, 0), "len()", true); }

void ComingCalls::forget() { tracer().forget_expected(); }

void ComingCalls::add(std::string_view op, List<Argument> arguments) {
  std::vector<model::GivenArgument> computed;
  for (const auto& [name, value] : arguments) {
    if (is_computed(value)) computed.push_back({name, argument_of(value)});
  }
  tracer().expect(op, std::move(computed));
  has_added_ = true;
}

void bind_tracing(nb::module_& module) {
  module.def("set_traced_number_class", [](nb::type_object type) {
    traced_number_class = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  });
  module.def("is_tracing", is_tracing);
  module.def("compute_number", compute_number);
  module.def("freeze", freeze);
  module.def("trace_program", trace);
}

}  // namespace trivet::python
