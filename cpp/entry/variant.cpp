// Python calls the function named after the module's file, and each instruction set has a file of
// its own. This forwards to the bindings, which are compiled once for them all.
#include <Python.h>

PyMODINIT_FUNC PyInit_core();  // NOLINT: Python's name

PyMODINIT_FUNC NEURALBANDIT_ENTRY() { return PyInit_core(); }
