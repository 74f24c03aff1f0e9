// `trivet._crash`, which trivet/_crash_report.py sets up.

#include <Python.h>

#include <array>

#include "crash/report.h"

namespace trivet::crash {
namespace {

PyObject* install_handlers(PyObject* /*module*/, PyObject* arguments) {
  int python_signal = 0;
  if (PyArg_ParseTuple(arguments, "i", &python_signal) == 0) return nullptr;
  install(Py_GetVersion(), python_signal);
  Py_RETURN_NONE;
}

PyObject* describe_with(PyObject* /*module*/, PyObject* capsule) {
  const void* describers = PyCapsule_GetPointer(capsule, kDescribersName);
  if (describers == nullptr) return nullptr;
  set_describers(static_cast<const Describers*>(describers));
  Py_RETURN_NONE;
}

// Not in Python, so that a thread's tracebacks gain no frame.
PyObject* call_with_signal_stack(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count,
                                 PyObject* keywords) {
  if (count == 0) return PyErr_Format(PyExc_TypeError, "name a function to call");
  const SignalStack stack;
  return PyObject_Vectorcall(arguments[0], arguments + 1, count - 1, keywords);
}

std::array<PyMethodDef, 4> functions{{
    {"install", install_handlers, METH_VARARGS},
    {"describe_with", describe_with, METH_O},
    {"call_with_signal_stack",
     reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_with_signal_stack)),
     METH_FASTCALL | METH_KEYWORDS},
}};
PyModuleDef definition{PyModuleDef_HEAD_INIT, "trivet._crash", nullptr, 0, functions.data()};

}  // namespace
}  // namespace trivet::crash

PyMODINIT_FUNC PyInit__crash() { return PyModuleDef_Init(&trivet::crash::definition); }
