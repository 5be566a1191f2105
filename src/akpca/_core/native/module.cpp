// The Python module: its table of calls, and how their errors become Python's.
#include "tile_calls.h"
#include "window_calls.h"

namespace {

template <auto FUNCTION> PyObject *with_python_errors(PyObject *, PyObject *arguments) {
    try {
        if constexpr (std::is_void_v<decltype(FUNCTION(arguments))>) {
            FUNCTION(arguments);
            Py_RETURN_NONE;
        } else {
            return FUNCTION(arguments);
        }
    } catch (const PythonError &) {
    } catch (const std::bad_alloc &) {
        PyErr_NoMemory();
    } catch (const std::exception &error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    }
    return nullptr;
}

PyObject *instruction_sets(PyObject *, PyObject *) {
    PyObject *names = PyList_New(0);
    for (const Engine *engine : supported_engines()) {
        PyObject *name = names ? PyUnicode_FromString(engine->name) : nullptr;
        if (!name || PyList_Append(names, name)) Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

PyMethodDef METHODS[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, nullptr},
    {"hold", with_python_errors<hold>, METH_VARARGS, nullptr},
    {"run_rows", with_python_errors<run_rows>, METH_VARARGS, nullptr},
    {"run_one_row", with_python_errors<run_one_row>, METH_VARARGS, nullptr},
    {"find_residuals", with_python_errors<find_residuals>, METH_VARARGS, nullptr},
    {"multiply_by_cache", with_python_errors<multiply_by_cache>, METH_VARARGS, nullptr},
    {"solve", with_python_errors<solve>, METH_VARARGS, nullptr},
    {"multiply_band", with_python_errors<multiply_band>, METH_VARARGS, nullptr},
    {"multiply_rows", with_python_errors<multiply_rows>, METH_VARARGS, nullptr},
    {"expm1_in_place", with_python_errors<expm1_in_place>, METH_VARARGS, nullptr},
    {nullptr, nullptr, 0, nullptr},
};

PyModuleDef MODULE = {
    PyModuleDef_HEAD_INIT, "_engine", nullptr, 0, METHODS, nullptr, nullptr, nullptr, nullptr};

} // namespace

PyMODINIT_FUNC PyInit__engine() { return PyModuleDef_Init(&MODULE); }
