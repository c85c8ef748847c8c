// Built without any instruction-set flag, so that it is safe to import on every CPU.
#include <Python.h>

namespace {

PyObject* supports(PyObject* /*module*/, PyObject* name) {
    bool supported = true;  // the baseline builds, generic and neon, run anywhere
#if defined(__x86_64__)
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 =
        avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
#else
    const bool avx2 = false;
    const bool avx512 = false;
#endif
    if (PyUnicode_Check(name) == 0) return PyErr_Format(PyExc_TypeError, "expected a name");
    if (PyUnicode_CompareWithASCIIString(name, "avx2") == 0) supported = avx2;
    if (PyUnicode_CompareWithASCIIString(name, "avx512") == 0) supported = avx512;
    return PyBool_FromLong(supported ? 1 : 0);
}

PyMethodDef methods[] = {{"supports", supports, METH_O, nullptr}, {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, methods, {}, {}, {}, {}};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() { return PyModule_Create(&definition); }  // NOLINT: Python's name
