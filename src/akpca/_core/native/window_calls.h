// The calls that work on a window's buffers. Each checks every type, shape and index first.
#pragma once

#include "boundary.h"

namespace {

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

} // namespace
