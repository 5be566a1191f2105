// The boundary to Python. It checks every type, shape and index, and then lets go of the GIL.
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

    Py_buffer &take(PyObject *array, int flags) {
        if (count == MOST) throw std::length_error("too many arrays");
        if (PyObject_GetBuffer(array, &views[count], flags | PyBUF_C_CONTIGUOUS))
            throw PythonError();
        return views[count++];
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

// From the tuple `Buffers` of window/buffers.py.
Buffers read_buffers(PyObject *tuple, Arrays &arrays) {
    Buffers state{};
    PyObject *progress, *rows, *panels, *vectors, *mixing, *variances, *gram, *anchor;
    int branch;
    if (!PyArg_ParseTuple(tuple, "OOOOOOO(idndO)ddn", &progress, &rows, &panels, &vectors, &mixing,
                          &variances, &gram, &branch, &state.gamma, &state.degree, &state.coef0,
                          &anchor, &state.log_decay, &state.rebuild_ratio, &state.n_tracked)) {
        throw PythonError();
    }
    require(branch >= GIVEN && branch <= POLY, "branch", "name a kernel");
    state.branch = Branch(branch);
    state.rows = arrays.matrix(rows, "rows", WRITE, ANY, ANY);
    Index capacity = state.capacity = arrays.length(0),
          n_features = state.n_features = arrays.length(1);
    require(n_features > 0, "rows", "have features");
    Index padded = round_up(capacity, PANEL);
    state.panels =
        arrays.take<double>(panels, "panels", WRITE, {padded / PANEL, n_features, PANEL});
    state.anchor = arrays.take<double>(anchor, "anchor", READ, {n_features});
    state.variances = arrays.take<double>(variances, "variances", WRITE, {ANY});
    Index rank = state.rank = arrays.length(0);
    state.mixing = arrays.matrix(mixing, "mixing", WRITE, rank, rank + 1);
    Matrix<double> all = arrays.matrix(vectors, "vectors", WRITE, 7 + 2 * (rank + 1), padded);
    state.weights = all[0], state.with_mean = all[1], state.diagonal = all[2];
    state.work = {all[3], padded}, state.coefficients = {all[7], padded},
    state.scores = {all[8 + rank], padded};
    state.gram = arrays.matrix(gram, "gram", WRITE, ANY, ANY);
    bool is_square = arrays.length(0) == capacity && arrays.length(1) == capacity;
    require(!state.gram.data || (is_square && (branch == RBF || branch == LAPLACIAN)), "gram",
            "fit a radial kernel's window");

    Py_buffer &counters = arrays.take(progress, PyBUF_WRITABLE);
    require(counters.len == sizeof(Progress), "progress", "be one record");
    const Progress &at = *(state.progress = static_cast<Progress *>(counters.buf));
    bool is_filling = at.next_slot == at.n_rows, is_full = at.n_rows == capacity;
    require(at.next_slot >= 0 && at.next_slot < capacity && (is_filling || is_full), "next_slot",
            "follow the last row");
    require(at.n_cached >= 0 && at.n_cached <= at.n_rows, "n_cached", "count rows of the window");
    return state;
}

// SciPy offers its LAPACK to compiled code, in capsules that are named by their signatures.
Eigensolver find_lapack() {
    PyObject *module = PyImport_ImportModule("scipy.linalg.cython_lapack");
    PyObject *capsules = module ? PyObject_GetAttrString(module, "__pyx_capi__") : nullptr;
    PyObject *capsule = capsules ? PyMapping_GetItemString(capsules, "dsyevd") : nullptr;
    const char *signature = capsule ? PyCapsule_GetName(capsule) : nullptr;
    void *function = signature ? PyCapsule_GetPointer(capsule, signature) : nullptr;
    bool takes_ints = function && std::strstr(signature, "char *, int *");
    for (PyObject *each : {module, capsules, capsule}) Py_XDECREF(each);
    if (PyErr_Occurred()) throw PythonError();
    return takes_ints ? reinterpret_cast<Eigensolver>(function) : nullptr;
}

// From the tuple `Batch` of window/buffers.py.
Batch read_batch(PyObject *tuple, const Buffers &state, Arrays &arrays) {
    Batch batch{};
    PyObject *rows, *points, *given, *results;
    long long earliest;
    if (!PyArg_ParseTuple(tuple, "OOOOdL", &rows, &points, &given, &results, &batch.tol, &earliest))
        throw PythonError();
    batch.earliest_polish_at = earliest;
    batch.lapack = state.rank >= LAPACK_RANK ? find_lapack() : nullptr;
    batch.rows = arrays.matrix(rows, "rows", READ, ANY, state.n_features);
    Index n_rows = batch.n_rows = arrays.length(0);
    batch.points = arrays.matrix(points, "points", READ, n_rows, state.n_features);
    batch.results = arrays.matrix(results, "results", WRITE, ANY, ANY);
    batch.n_wanted = arrays.length(1) - 2;
    require(arrays.length(0) >= n_rows && batch.n_wanted > 0, "results", "have room for each row");
    batch.given = arrays.matrix(given, "given", READ, ANY, ANY);
    Index n_held = std::min<Index>(state.progress->n_rows + n_rows, state.capacity);
    bool is_whole = arrays.length(0) == 2 * n_rows && arrays.length(1) == n_held;
    require(batch.given.data ? is_whole : state.branch != GIVEN, "given",
            "have two kernel rows for each row");
    return batch;
}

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

void run_rows(PyObject *arguments) {
    const char *name;
    PyObject *buffers, *rows;
    if (!PyArg_ParseTuple(arguments, "sO!O!", &name, &PyTuple_Type, &buffers, &PyTuple_Type, &rows))
        throw PythonError();
    Arrays arrays;
    Buffers state = read_buffers(buffers, arrays);
    Batch batch = read_batch(rows, state, arrays);
    WithoutGil released;
    engine_named(name).run_rows(state, batch);
}

void multiply_by_cache(PyObject *arguments) {
    const char *name;
    PyObject *buffers, *vectors, *product;
    if (!PyArg_ParseTuple(arguments, "sO!OO", &name, &PyTuple_Type, &buffers, &vectors, &product))
        throw PythonError();
    Arrays arrays;
    Buffers state = read_buffers(buffers, arrays);
    require(state.gram.data, "gram", "have room for the window");
    Matrix<double> given = arrays.matrix(vectors, "vectors", READ, ANY, state.progress->n_rows);
    Index n_vectors = arrays.length(0);
    Matrix<double> result =
        arrays.matrix(product, "product", WRITE, n_vectors, state.progress->n_rows);
    WithoutGil released;
    if (n_vectors) engine_named(name).multiply_by_cache(state, n_vectors, given, result);
}

template <class T>
void multiply_band_of(PyObject *arguments, void (*Engine::*entry)(const Band<T> &)) {
    const char *name;
    PyObject *vectors, *rows, *probes, *product;
    int branch;
    Band<T> band{};
    if (!PyArg_ParseTuple(arguments, "sOOOidnnO", &name, &vectors, &rows, &probes, &branch,
                          &band.gamma, &band.start, &band.stop, &product)) {
        throw PythonError();
    }
    require(branch == RBF || branch == LAPLACIAN || branch == PRODUCT, "branch",
            "name a radial kernel");
    band.branch = Branch(branch), band.is_symmetric = probes == Py_None;
    Arrays arrays;
    band.rows = arrays.matrix<T>(rows, "rows", READ, ANY, ANY);
    band.n_rows = arrays.length(0), band.n_features = arrays.length(1);
    require(band.n_features > (branch == PRODUCT ? 2 : 0), "rows", "have features");
    band.others =
        arrays.matrix<T>(band.is_symmetric ? rows : probes, "probes", READ, ANY, band.n_features);
    require(0 <= band.start && band.start <= band.stop && band.stop <= arrays.length(0), "the band",
            "lie within the rows");
    band.vectors = arrays.matrix<T>(vectors, "vectors", READ, ANY, band.n_rows);
    band.n_vectors = arrays.length(0);
    Index width = (band.is_symmetric ? band.n_rows : band.stop) - band.start;
    band.product = arrays.matrix(product, "product", WRITE, band.n_vectors, width);
    WithoutGil released;
    if (band.n_vectors) (engine_named(name).*entry)(band);
}

void multiply_band(PyObject *arguments) {
    PyObject *vectors = PyTuple_GetItem(arguments, 1);
    if (!vectors) throw PythonError();
    if (holds_singles(vectors)) return multiply_band_of(arguments, &Engine::band_of_singles);
    multiply_band_of(arguments, &Engine::band_of_doubles);
}

template <class T> void expm1_of(PyObject *array, void (*entry)(T *, Index)) {
    Arrays arrays;
    T *values = arrays.take<T>(array, "values", WRITE, {ANY});
    WithoutGil released;
    entry(values, arrays.length(0));
}

void expm1_in_place(PyObject *arguments) {
    const char *name;
    PyObject *values;
    if (!PyArg_ParseTuple(arguments, "sO", &name, &values)) throw PythonError();
    if (holds_singles(values)) return expm1_of(values, engine_named(name).expm1_of_singles);
    expm1_of(values, engine_named(name).expm1_of_doubles);
}

template <void (*FUNCTION)(PyObject *)>
PyObject *with_python_errors(PyObject *, PyObject *arguments) {
    try {
        FUNCTION(arguments);
        Py_RETURN_NONE;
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
    {"run_rows", with_python_errors<run_rows>, METH_VARARGS, nullptr},
    {"multiply_by_cache", with_python_errors<multiply_by_cache>, METH_VARARGS, nullptr},
    {"multiply_band", with_python_errors<multiply_band>, METH_VARARGS, nullptr},
    {"expm1_in_place", with_python_errors<expm1_in_place>, METH_VARARGS, nullptr},
    {nullptr, nullptr, 0, nullptr},
};

PyModuleDef MODULE = {
    PyModuleDef_HEAD_INIT, "_engine", nullptr, 0, METHODS, nullptr, nullptr, nullptr, nullptr};

} // namespace

PyMODINIT_FUNC PyInit__engine() { return PyModuleDef_Init(&MODULE); }
