// What every call from Python needs: checked arrays, an instruction set, and letting go of the GIL.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdexcept>
#include <string>

#include "engine.h"

namespace {

struct PythonError {}; // one that is set already
constexpr Index ANY = -1;
enum Access { READ, WRITE };

void require(bool condition, const char *name, const char *expectation) {
    if (!condition) throw std::invalid_argument(std::string(name) + " should " + expectation);
}

// Holds the memory of each array that it has taken, for the length of a call.
class Arrays {
  public:
    ~Arrays() {
        while (count) PyBuffer_Release(&views[--count]);
    }

    Py_buffer &take_as_it_lies(PyObject *array, int flags) {
        if (count == MOST) throw std::length_error("too many arrays");
        if (PyObject_GetBuffer(array, &views[count], flags)) throw PythonError();
        return views[count++];
    }

    Py_buffer &take(PyObject *array, int flags) {
        return take_as_it_lies(array, flags | PyBUF_C_CONTIGUOUS);
    }

    template <class T>
    T *take(PyObject *array, const char *name, Access access, std::initializer_list<Index> shape) {
        Py_buffer &view = take(array, PyBUF_FORMAT | (access == WRITE ? PyBUF_WRITABLE : 0));
        require(!std::strcmp(view.format, sizeof(T) == 8 ? "d" : "f"), name,
                "hold aligned floats of one precision");
        require(view.ndim == Index(shape.size()), name, "have another number of axes");
        for (int axis = 0; axis < view.ndim; axis++) {
            Index length = shape.begin()[axis];
            require(length == ANY || length == view.shape[axis], name, "have another shape");
        }
        return static_cast<T *>(view.buf);
    }

    template <class T = double>
    Matrix<T> matrix(PyObject *array, const char *name, Access access, Index n_rows,
                     Index n_columns) {
        T *data = take<T>(array, name, access, {n_rows, n_columns});
        return {length(0) ? data : nullptr, length(1)};
    }

    // Along an axis of the array that was taken last.
    Index length(int axis) const { return views[count - 1].shape[axis]; }

  private:
    static constexpr int MOST = 24;
    Py_buffer views[MOST];
    int count = 0;
};

bool holds_singles(PyObject *array) { return Arrays().take(array, 0).itemsize == sizeof(float); }

const std::vector<const Engine *> &supported_engines() {
    static const std::vector<const Engine *> engines = [] {
        std::vector<const Engine *> found{&PORTABLE};
#ifdef __x86_64__
        __builtin_cpu_init();
        if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
        found.push_back(&AVX2);
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
            found.push_back(&AVX512);
#endif
        return found;
    }();
    return engines;
}

const Engine &engine_named(const char *name) {
    for (const Engine *engine : supported_engines()) {
        if (!std::strcmp(engine->name, name)) return *engine;
    }
    throw std::invalid_argument("this processor does not have that instruction set");
}

class WithoutGil {
  public:
    ~WithoutGil() { PyEval_RestoreThread(saved); }

  private:
    PyThreadState *saved = PyEval_SaveThread();
};

} // namespace
