#pragma once

// The one Python object of a tensor or a node; base/ref.h says how the two keep each other alive.

#include "autograd/node.h"
#include "python/interpreter.h"

// After Python.h.
#include <structmember.h>

namespace trivet::python {

inline RefCounted* counted(const Tensor& tensor) { return tensor.impl(); }
inline RefCounted* counted(const Ref<Node>& node) { return node.get(); }

// Shows the cycle collector the Python objects that these keep alive; defined in traverse.cpp.
int traverse_contents(const Tensor& tensor, visitproc visit, void* argument);
int traverse_contents(const Ref<Node>& node, visitproc visit, void* argument);

template <class Handle>
struct Wrapper {
  PyObject head;
  PyObject* dict;
  PyObject* weak_references;
  Handle handle;

  static Wrapper& of(nb::handle object) { return *reinterpret_cast<Wrapper*>(object.ptr()); }

  // None for an empty handle. `type` applies only if there is no wrapper yet.
  static nb::object wrap(Handle handle, PyTypeObject* type) {
    RefCounted* object = counted(handle);
    if (object == nullptr) return nb::none();
    if (object->wrapper() == nullptr) {
      nb::object made = checked(type->tp_alloc(type, 0));
      // Allocating can start a collection, whose finalizers may have wrapped the object.
      if (object->wrapper() == nullptr) {
        new (&of(made).handle) Handle(std::move(handle));
        object->attach_wrapper(made.ptr());
        return made;
      }
    }
    return nb::borrow(static_cast<PyObject*>(object->wrapper()));
  }

  static PyTypeObject* make_type(const char* name, unsigned flags, std::vector<PyType_Slot> slots) {
    static std::array<PyMemberDef, 3> members{{
        {"__dictoffset__", T_PYSSIZET, offsetof(Wrapper, dict), READONLY},
        {"__weaklistoffset__", T_PYSSIZET, offsetof(Wrapper, weak_references), READONLY},
    }};
    slots.insert(slots.end(), {slot(Py_tp_dealloc, deallocate), slot(Py_tp_traverse, traverse),
                               slot(Py_tp_members, members.data())});
    flags |= Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC;
    return python::make_type(name, sizeof(Wrapper), flags, slots);
  }

 private:
  static void deallocate(PyObject* object) {
    Wrapper& self = of(object);
    PyTypeObject* type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    if (RefCounted* wrapped = counted(self.handle)) wrapped->detach_wrapper();
    if (self.weak_references != nullptr) PyObject_ClearWeakRefs(object);
    Py_CLEAR(self.dict);
    self.handle.~Handle();
    type->tp_free(object);
    Py_DECREF(type);
  }

  static int traverse(PyObject* object, visitproc visit, void* arg) {
    const Wrapper& self = of(object);
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(self.dict);
    return counted(self.handle) != nullptr ? traverse_contents(self.handle, visit, arg) : 0;
  }
};

inline constexpr PyGetSetDef kDictAttribute{"__dict__", PyObject_GenericGetDict,
                                            PyObject_GenericSetDict};

}  // namespace trivet::python
