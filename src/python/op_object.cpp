#include "python/op_object.h"

#include <map>

#include "python/boxes.h"
#include "python/module.h"
#include "python/numbers.h"
#include "python/overrides.h"
#include "python/signature.h"
#include "python/tensor_object.h"
#include "tensor/no_autocast.h"

namespace trivet::python {
namespace {

struct Overload {
  Signature signature;
  PyTypeObject* named_tuple;  // or null
};

// Never freed.
struct OpObject {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* dict;
  PyObject* weak_references;
  std::vector<Overload>* overloads;
};

std::vector<Overload>& overloads_of(nb::handle op) {
  return *reinterpret_cast<OpObject*>(op.ptr())->overloads;
}

void redirect_to_out(PyObject* out, Boxed& result) {
  if (auto* tensor = std::get_if<Tensor>(&result)) {
    write_out(tensor_of(out), *tensor);
    *tensor = tensor_of(out);
    return;
  }
  auto& tensors = unbox<std::vector<Tensor>>(result);
  const std::vector<Tensor> outs = tensors_of(nb::tuple(nb::handle(out)), "out");
  TRIVET_CHECK_TYPE(outs.size() == tensors.size(), "out must have {} tensors, got {}",
                    tensors.size(), outs.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    write_out(outs[i], tensors[i]);
    tensors[i] = outs[i];
  }
}

nb::object run(const Overload& overload, BoundCall& call, const Arguments& arguments) {
  const Op& op = overload.signature.op();
  std::optional<NoAutocast> in_the_precision_of_out;
  if (call.out != nullptr) in_the_precision_of_out.emplace();
  Boxed result = op.call(call.boxes.data());
  if (call.out != nullptr) {
    const OpScope scope(op.name);
    redirect_to_out(call.out, result);
  }
  nb::object object = unbox_result(std::move(result), result_class(arguments.all()));
  return overload.named_tuple != nullptr ? as_handle(overload.named_tuple)(object) : object;
}

[[gnu::cold]] nb::object run_traced(const Overload& overload, BoundCall& call,
                                    const Arguments& arguments) {
  const std::string_view name = overload.signature.op().name;
  if (name == "numel") return traced_shape(unbox<Tensor>(call.boxes[0])).attr("numel")();
  ComingCalls coming;
  coming.add(name, overload.signature.numbers_in(arguments));
  return run(overload, call, arguments);
}

[[noreturn]] void refuse(nb::handle op, const Arguments& arguments) {
  const std::vector<Overload>& overloads = overloads_of(op);
  std::string message = fmt::format("{}():", nb::str(op.attr("__name__")).c_str());
  if (overloads.size() > 1) message += " the arguments fit none of these signatures";
  for (const auto& [signature, named_tuple] : overloads) {
    BoundCall call;
    const std::optional<Mismatch> mismatch = signature.bind(arguments, Numbers::kOrTensors, call);
    if (overloads.size() > 1) message += fmt::format("\n * {}\n    ", signature.op().signature);
    if (mismatch) message += " " + signature.describe(*mismatch, arguments);
  }
  throw Error(ErrorKind::kType, message);
}

// Before PyTorch 1.5 a factor stood in front of its tensor, as in `c.addmm_(1, -2, a, b)`. This
// tries the call again with such numbers as the op's keyword-only scalars, in their order.
[[gnu::cold]] nb::object try_leading_factors(nb::handle op, const Arguments& arguments) {
  std::vector<PyObject*> items;
  std::vector<PyObject*> factors;
  for (PyObject* item : arguments.positional) {
    (to_scalar(item, Numbers::kOnly) ? factors : items).push_back(item);
  }
  if (factors.empty() || !is_tensor(arguments.positional.back())) return {};
  const size_t positional_count = items.size();
  nb::list names;
  for (const Parameter& parameter : overloads_of(op).front().signature.op().parameters) {
    if (parameter.keyword_only && parameter.type == BoxType::kScalar &&
        names.size() < factors.size()) {
      items.push_back(factors[names.size()]);
      names.append(parameter.name);
    }
  }
  if (names.size() < factors.size()) return {};
  for (size_t k = 0; k < arguments.keyword_count(); ++k) {
    items.push_back(arguments.keyword_value(k));
    names.append(nb::handle(arguments.keyword_name(k)));
  }
  const nb::tuple keyword_names(names);
  return try_op(op, {List<PyObject*>(items.data(), positional_count), keyword_names.ptr()});
}

PyObject* call_op(PyObject* op, PyObject* const* items, size_t count, PyObject* keyword_names) {
  return guarded([&] {
    const Arguments arguments{List<PyObject*>(items, PyVectorcall_NARGS(count)), keyword_names};
    nb::object result = try_op(op, arguments);
    if (!result.is_valid()) result = try_leading_factors(op, arguments);
    if (!result.is_valid()) refuse(op, arguments);
    return result;
  });
}

PyObject* bind_self(PyObject* op, PyObject* self, PyObject* /*type*/) {
  return self == nullptr ? Py_NewRef(op) : PyMethod_New(op, self);
}

PyObject* qualified_name(PyObject* op, PyObject* /*unused*/) {
  return PyObject_GetAttrString(op, "__qualname__");
}

PyObject* represent(PyObject* op) {
  return guarded([&] { return nb::str("<op {0.__qualname__}>").format(nb::handle(op)); });
}

PyTypeObject* make_op_type(bool binds_self) {
  static std::array<PyMemberDef, 4> members{{
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(OpObject, vectorcall), READONLY},
      {"__dictoffset__", T_PYSSIZET, offsetof(OpObject, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(OpObject, weak_references), READONLY},
  }};
  static std::array<PyMethodDef, 2> methods{{{"__reduce__", qualified_name, METH_NOARGS}}};
  std::vector<PyType_Slot> slots{slot(Py_tp_call, PyVectorcall_Call), slot(Py_tp_repr, represent),
                                 slot(Py_tp_members, members.data()),
                                 slot(Py_tp_methods, methods.data())};
  unsigned flags =
      Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  if (binds_self) {
    slots.push_back(slot(Py_tp_descr_get, bind_self));
    flags |= Py_TPFLAGS_METHOD_DESCRIPTOR;
  }
  return make_type(binds_self ? "trivet._C.Method" : "trivet._C.Function", sizeof(OpObject), flags,
                   slots);
}

// The ops of one place, as attributes of a module or of the tensor type.
class OpNamespace {
 public:
  OpNamespace(OpPlace place, nb::handle holder, PyTypeObject* type)
      : place_(place), holder_(holder), type_(type) {}

  void add(const Op& op, PyTypeObject* named_tuple) {
    if ((op.places & place_) == 0) return;
    add_as(op.name, {Signature(op, place_), named_tuple});
    for (const char* alias : op.aliases) add_as(alias, {Signature(op, place_), named_tuple});
  }
  const std::map<std::string_view, nb::handle>& ops() const { return ops_; }

 private:
  void add_as(const char* name, Overload overload) {
    nb::handle& op = ops_[name];
    const char* signature = overload.signature.op().signature;
    if (op.is_valid()) {
      op.attr("__doc__") = nb::str("{}\n{}").format(op.attr("__doc__"), signature);
    } else {
      op = make_op(name, signature);
    }
    overloads_of(op).push_back(std::move(overload));
  }

  nb::handle make_op(const char* name, const char* signature) const {
    const nb::handle op = checked(type_->tp_alloc(type_, 0)).release();
    auto& fields = *reinterpret_cast<OpObject*>(op.ptr());
    fields.vectorcall = call_op;
    fields.overloads = new std::vector<Overload>();
    const bool in_class = holder_.is_type();
    op.attr("__name__") = name;
    op.attr("__qualname__") =
        nb::str(((in_class ? "TensorBase." : "") + std::string(name)).c_str());
    op.attr("__module__") = holder_.attr(in_class ? "__module__" : "__name__");
    op.attr("__doc__") = signature;
    holder_.attr(name) = place_ == kProperty ? as_handle(&PyProperty_Type)(op) : nb::borrow(op);
    return op;
  }

  OpPlace place_;
  nb::handle holder_;
  PyTypeObject* type_;
  std::map<std::string_view, nb::handle> ops_;
};

const OpNamespace* tensor_methods = nullptr;

// The class of an op's named results, which overloads share.
PyTypeObject* named_tuple_for(const Op& op, const nb::dict& classes) {
  if (op.result_names.empty()) return nullptr;
  if (!classes.contains(op.name)) {
    std::vector<PyStructSequence_Field> fields;
    for (const char* name : op.result_names) fields.push_back({name});
    fields.push_back({});
    // Before Python 3.11 a type keeps the address of its name.
    const auto* name = new std::string(fmt::format("trivet.return_types.{}", op.name));
    PyStructSequence_Desc layout{name->c_str(), nullptr, fields.data(),
                                 static_cast<int>(op.result_names.size())};
    classes[op.name] = checked(as_handle(PyStructSequence_NewType(&layout)).ptr());
  }
  return reinterpret_cast<PyTypeObject*>(nb::object(classes[op.name]).release().ptr());
}

}  // namespace

nb::handle find_method(std::string_view name) {
  const auto found = tensor_methods->ops().find(name);
  TRIVET_CHECK_IMPLEMENTED(found != tensor_methods->ops().end(), "Tensor has no op '{}'", name);
  return found->second;
}

// A tensor stands for a number only if no overload takes it as a tensor.
nb::object try_op(nb::handle op, const Arguments& arguments) {
  if (nb::object result = call_override(op, arguments); result.is_valid()) return result;
  for (const Numbers numbers : {Numbers::kOnly, Numbers::kOrTensors}) {
    for (const Overload& overload : overloads_of(op)) {
      BoundCall call;
      if (overload.signature.bind(arguments, numbers, call)) continue;
      return is_tracing() ? run_traced(overload, call, arguments) : run(overload, call, arguments);
    }
  }
  return {};
}

void bind_op_object(nb::module_& module) {
  PyTypeObject* function_type = make_op_type(false);
  PyTypeObject* method_type = make_op_type(true);
  OpNamespace functions(kFunction, module, function_type);
  OpNamespace functionals(kFunctional, module.def_submodule("nn"), function_type);
  OpNamespace internals(kInternal, module.def_submodule("internal"), function_type);
  OpNamespace properties(kProperty, as_handle(tensor_base), method_type);
  auto* methods = new OpNamespace(kMethod, as_handle(tensor_base), method_type);
  tensor_methods = methods;

  const nb::dict return_types;
  for (const Op* op : all_ops()) {
    PyTypeObject* named_tuple = named_tuple_for(*op, return_types);
    for (OpNamespace* place : {&functions, &functionals, &internals, &properties, methods}) {
      place->add(*op, named_tuple);
    }
  }
  nb::list names;
  for (const auto& [name, op] : functions.ops()) names.append(op.attr("__name__"));
  module.attr("__all__") = names;
  module.attr("return_types") = return_types;
}

}  // namespace trivet::python
