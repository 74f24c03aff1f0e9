#include "python/node_object.h"

#include "autograd/variable.h"
#include "python/module.h"
#include "python/source_lines.h"
#include "python/tensor_object.h"

namespace trivet::python {
namespace {

// Programs tell nodes apart by the names of their classes, so each name has a class.
PyTypeObject* class_named(const std::string& name) {
  static const nb::handle kClasses = nb::dict().release();
  const nb::str key(name.c_str());
  if (!nb::borrow<nb::dict>(kClasses).contains(key)) {
    const nb::dict members;
    members["__module__"] = "builtins";
    kClasses[key] = as_handle(&PyType_Type)(key, nb::make_tuple(as_handle(node_type)), members);
  }
  return reinterpret_cast<PyTypeObject*>(nb::object(kClasses[key]).ptr());
}

PyObject* next_functions(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    nb::list edges;
    for (const Edge& edge : node_of(self)->inputs) {
      edges.append(nb::make_tuple(wrap(edge.node), edge.output));
    }
    return nb::tuple(edges);
  });
}

PyObject* variable(PyObject* self, void* /*closure*/) {
  Tensor leaf = accumulated_leaf(*node_of(self));
  if (leaf.defined()) return guarded([&] { return wrap(std::move(leaf)); });
  return PyErr_Format(PyExc_AttributeError, "'%s' object has no attribute 'variable'",
                      class_of(self));
}

// For the program's own use. It starts with the forward op's stack, if anomaly mode kept that.
PyObject* metadata(PyObject* self, void* /*closure*/) {
  return guarded([&]() -> nb::object {
    const nb::object members = checked(PyObject_GenericGetDict(self, nullptr));
    nb::dict fresh;
    const Node& node = *node_of(self);
    if (node.origin.line != nullptr && is_whole_stack(node.origin.line)) {
      nb::list frames;
      for (const SourceLine* at = node.origin.line; at != nullptr; at = at->caller) {
        const std::string text = format_stack({at->file, at->function, at->line}) + '\n';
        frames.insert(0, checked(PyUnicode_DecodeFSDefault(text.c_str())));
      }
      fresh["traceback_"] = frames;
    }
    return members.attr("setdefault")("metadata", fresh);
  });
}

PyObject* name(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] { return nb::str(node_of(self)->name().c_str()); });
}

std::array<PyGetSetDef, 5> attributes{{
    {"next_functions", next_functions},
    {"variable", variable},
    {"metadata", metadata},
    kDictAttribute,
}};
std::array<PyMethodDef, 2> methods{{{"name", name, METH_NOARGS}}};

}  // namespace

PyTypeObject* node_type = nullptr;

nb::object wrap(Ref<Node> node) {
  PyTypeObject* type = node && node->wrapper() == nullptr ? class_named(node->name()) : node_type;
  return Wrapper<Ref<Node>>::wrap(std::move(node), type);
}

const Ref<Node>& node_of(nb::handle object) {
  TRIVET_CHECK_TYPE(PyObject_TypeCheck(object.ptr(), node_type) != 0, "expected a node, got {}",
                    class_of(object));
  return Wrapper<Ref<Node>>::of(object).handle;
}

void bind_node_object(nb::module_& module) {
  node_type = Wrapper<Ref<Node>>::make_type(
      "trivet._C.Node", Py_TPFLAGS_DISALLOW_INSTANTIATION,
      {slot(Py_tp_getset, attributes.data()), slot(Py_tp_methods, methods.data())});
  module.attr("Node") = as_handle(node_type);
}

}  // namespace trivet::python
