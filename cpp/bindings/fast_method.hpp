// Methods that are called once a round. pybind11's dispatch takes longer than a simple policy.
#pragma once

#include "bindings/conversions.hpp"

namespace neuralbandit {

// Binds `py::object function(Self&, PyObject* const* arguments)`, of `kCount` positional arguments.
template <auto kFunction, Py_ssize_t kCount, typename Self>
void def_fast(py::class_<Self>& type, const char* name) {
    const auto call = +[](PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
        try {
            if (count != kCount) throw py::type_error("the core was given the wrong arguments");
            return kFunction(py::handle(self).cast<Self&>(), arguments).release().ptr();
        } catch (py::error_already_set& error) {
            error.restore();
        } catch (const std::exception&) {
            py::detail::try_translate_exceptions();
        }
        return static_cast<PyObject*>(nullptr);
    };
    // Casting by way of this type tells the compiler that the mismatch is meant.
    const auto untyped = reinterpret_cast<void (*)()>(call);
    static PyMethodDef method{name, reinterpret_cast<PyCFunction>(untyped), METH_FASTCALL, nullptr};
    type.attr(name) = py::reinterpret_steal<py::object>(
        PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &method));
}

}  // namespace neuralbandit
