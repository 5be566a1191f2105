// The calls that work on a window's buffers. Each checks every type, shape and index first.
#pragma once

#include "boundary.h"

namespace {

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

// From the tuple `Buffers` of window/buffers.py.
Buffers read_buffers(PyObject *tuple, Arrays &arrays) {
    Buffers state{};
    PyObject *progress, *rows, *panels, *vectors, *mixing, *variances, *cache, *anchor, *offset,
        *scale, *alignment;
    int branch;
    if (!PyArg_ParseTuple(tuple, "OOOOOOO(idndOOO)ddnO", &progress, &rows, &panels, &vectors,
                          &mixing, &variances, &cache, &branch, &state.gamma, &state.degree,
                          &state.coef0, &anchor, &offset, &scale, &state.log_decay,
                          &state.rebuild_ratio, &state.n_tracked, &alignment)) {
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
    state.offset = arrays.take<double>(offset, "offset", READ, {n_features});
    state.scale = arrays.take<double>(scale, "scale", READ, {n_features});
    state.variances = arrays.take<double>(variances, "variances", WRITE, {ANY});
    Index rank = state.rank = arrays.length(0);
    state.lapack = rank >= LAPACK_RANK ? find_lapack() : nullptr;
    state.mixing = arrays.matrix(mixing, "mixing", WRITE, rank, rank + 1);
    Matrix<double> all =
        arrays.matrix(vectors, "vectors", WRITE, N_LEADING_VECTORS + 2 * (rank + 1), padded);
    state.weights = all[0], state.with_mean = all[1], state.diagonal = all[2];
    state.work = all.from(3);
    state.coefficients = all.from(N_LEADING_VECTORS);
    state.scores = state.coefficients.from(rank + 1);
    double *cells = arrays.take<double>(cache, "cache", WRITE, {ANY});
    state.cache = arrays.length(0) ? cells : nullptr;
    bool fits = arrays.length(0) == cache_length(padded) && (branch == RBF || branch == LAPLACIAN);
    require(!state.cache || fits, "cache", "fit a radial kernel's window");
    state.alignment = arrays.matrix(alignment, "alignment", WRITE, ANY, ANY);
    state.n_aligned = arrays.length(1);
    require(arrays.length(0) == state.n_aligned + 3, "alignment",
            "have three more rows than columns");

    Py_buffer &counters = arrays.take(progress, PyBUF_WRITABLE);
    require(counters.len == sizeof(Progress), "progress", "be one record");
    state.progress = static_cast<Progress *>(counters.buf);
    return state;
}

// Reading the buffers takes a sixth as long as a row, so it is done once, into a capsule.
struct Held {
    Arrays arrays;
    Buffers state;
};
constexpr const char *HELD = "akpca.buffers";

PyObject *hold(PyObject *arguments) {
    auto held = std::make_unique<Held>();
    held->state = read_buffers(arguments, held->arrays);
    PyObject *capsule = PyCapsule_New(held.get(), HELD, [](PyObject *dying) {
        delete static_cast<Held *>(PyCapsule_GetPointer(dying, HELD));
    });
    if (capsule) held.release();
    return capsule;
}

// Python can write to the counters at any time, so they are checked on each call.
const Buffers &held_by(PyObject *capsule) {
    auto *held = static_cast<Held *>(PyCapsule_GetPointer(capsule, HELD));
    if (!held) throw PythonError();
    const Progress &at = *held->state.progress;
    Index capacity = held->state.capacity;
    bool is_filling = at.next_slot == at.n_rows, is_full = at.n_rows == capacity;
    require(at.next_slot >= 0 && at.next_slot < capacity && (is_filling || is_full), "next_slot",
            "follow the last row");
    require(at.n_cached >= 0 && at.n_cached <= at.n_rows, "n_cached", "count rows of the window");
    return held->state;
}

void read_results(PyObject *results, const Buffers &state, Arrays &arrays, Batch &batch) {
    batch.results = arrays.matrix(results, "results", WRITE, ANY, ANY);
    batch.n_wanted = arrays.length(1) - 2;
    require(arrays.length(0) >= batch.n_rows && batch.n_wanted > 0, "results",
            "have room for each row");
    require(!state.n_aligned || state.n_aligned == batch.n_wanted, "results", "fit the alignment");
}

// The arguments are described at `run_rows` in window/row_path.py.
void run_rows(PyObject *arguments) {
    const char *name;
    PyObject *handle, *rows, *points, *given, *results;
    long long earliest;
    Batch batch{};
    if (!PyArg_ParseTuple(arguments, "sOOOOOdL", &name, &handle, &rows, &points, &given, &results,
                          &batch.tol, &earliest))
        throw PythonError();
    const Buffers &state = held_by(handle);
    Arrays arrays;
    batch.earliest_polish_at = earliest;
    batch.points = batch.rows = arrays.matrix(rows, "rows", READ, ANY, state.n_features);
    Index n_rows = batch.n_rows = arrays.length(0);
    if (points != rows)
        batch.points = arrays.matrix(points, "points", READ, n_rows, state.n_features);
    read_results(results, state, arrays, batch);
    if (given != Py_None || state.branch == GIVEN) {
        Index n_held = std::min<Index>(state.progress->n_rows + n_rows, state.capacity);
        batch.given = arrays.matrix(given, "given", READ, 2 * n_rows, n_held);
    }
    WithoutGil released;
    engine_named(name).run_rows(state, batch);
}

constexpr double MAX_VALUE = 1e100; // as in _base/limits.py

// Scales the row into `point`. False unless it is one row of doubles that any model would take.
bool read_plain_row(const Py_buffer &row, const Buffers &state, double *point) {
    bool fits = row.ndim == 2 && row.shape[0] == 1 && row.shape[1] == state.n_features;
    if (!fits || std::strcmp(row.format, "d") || !PyBuffer_IsContiguous(&row, 'C')) return false;
    for (Index f = 0; f < state.n_features; f++) {
        double value = static_cast<const double *>(row.buf)[f];
        if (!(std::abs(value) <= MAX_VALUE)) return false;
        point[f] = (value - state.offset[f]) / state.scale[f];
    }
    return true;
}

// See `WindowTracker.track_one`. It returns None if it declines the row, and otherwise whether
// anything is due before the next one.
PyObject *run_one_row(PyObject *arguments) {
    const char *name;
    PyObject *handle, *row, *results;
    long long earliest, polish_at;
    Batch batch{};
    if (!PyArg_ParseTuple(arguments, "sOOOdLL", &name, &handle, &row, &results, &batch.tol,
                          &earliest, &polish_at))
        throw PythonError();
    const Buffers &state = held_by(handle);
    auto is_due = [&, &at = *state.progress] {
        bool is_astray = at.accumulated_error > batch.tol && at.n_seen >= earliest;
        return at.unfinished || is_astray || at.n_seen >= polish_at;
    };
    if (is_due() || (state.branch != RBF && state.branch != LAPLACIAN)) Py_RETURN_NONE;
    Arrays arrays;
    std::vector<double> point(state.n_features);
    const Py_buffer &values = arrays.take_as_it_lies(row, PyBUF_FORMAT | PyBUF_STRIDES);
    if (!read_plain_row(values, state, point.data())) Py_RETURN_NONE;
    batch.n_rows = 1;
    batch.rows.data = static_cast<double *>(values.buf), batch.points.data = point.data();
    read_results(results, state, arrays, batch);
    {
        WithoutGil released;
        engine_named(name).run_rows(state, batch);
    }
    return PyBool_FromLong(is_due());
}

Polish read_polish(PyObject *staying, PyObject *residuals, Access access, const Buffers &state,
                   Arrays &arrays) {
    Polish polish{};
    Py_buffer &slots = arrays.take(staying, PyBUF_FORMAT);
    bool are_indices = slots.itemsize == sizeof(Index) && std::strchr("ilq", slots.format[0]);
    require(are_indices && slots.ndim == 1, "staying", "be a vector of indices");
    polish.staying = static_cast<const Index *>(slots.buf), polish.n_staying = slots.shape[0];
    for (Index n = 0, before = -1; n < polish.n_staying; before = polish.staying[n++]) {
        require(before < polish.staying[n] && polish.staying[n] < state.progress->n_rows, "staying",
                "be slots of the window, in order");
    }
    polish.residuals = arrays.matrix(residuals, "residuals", access, ANY, polish.n_staying);
    polish.n_residuals = arrays.length(0);
    return polish;
}

void find_residuals(PyObject *arguments) {
    const char *name;
    PyObject *handle, *staying, *residuals;
    if (!PyArg_ParseTuple(arguments, "sOOO", &name, &handle, &staying, &residuals))
        throw PythonError();
    const Buffers &state = held_by(handle);
    Arrays arrays;
    Polish polish = read_polish(staying, residuals, WRITE, state, arrays);
    require(polish.n_residuals <= state.rank, "residuals", "be no more than the components");
    WithoutGil released;
    engine_named(name).find_residuals(state, polish);
}

void multiply_by_cache(PyObject *arguments) {
    const char *name;
    PyObject *handle, *staying, *residuals, *product;
    Index start, stop;
    if (!PyArg_ParseTuple(arguments, "sOOOnnO", &name, &handle, &staying, &residuals, &start, &stop,
                          &product))
        throw PythonError();
    const Buffers &state = held_by(handle);
    require(state.cache, "cache", "have room for the window");
    Arrays arrays;
    Polish polish = read_polish(staying, residuals, READ, state, arrays);
    polish.product = arrays.matrix(product, "product", WRITE, polish.n_residuals, polish.n_staying);
    require(0 <= start && start <= stop && stop <= polish.n_staying, "the strip",
            "lie within the rows");
    WithoutGil released;
    if (start < stop) engine_named(name).multiply_by_cache(state, polish, start, stop);
}

PyObject *solve(PyObject *arguments) {
    const char *name;
    PyObject *handle, *staying, *residuals, *product, *on_arrivals, *vectors, *lengths, *variances,
        *alignment;
    Solution solution{};
    if (!PyArg_ParseTuple(arguments, "sO(OOOO)n(OOOO)", &name, &handle, &staying, &residuals,
                          &product, &on_arrivals, &solution.n_wanted, &vectors, &lengths,
                          &variances, &alignment))
        throw PythonError();
    const Buffers &state = held_by(handle);
    Arrays arrays;
    Polish polish = read_polish(staying, residuals, READ, state, arrays);
    polish.product = arrays.matrix(product, "product", READ, polish.n_residuals, polish.n_staying);
    if (polish.n_residuals && (on_arrivals != Py_None || !state.cache)) {
        polish.on_arrivals = arrays.matrix(on_arrivals, "on_arrivals", READ, polish.n_residuals,
                                           state.progress->n_rows - polish.n_staying);
    }
    solution.lengths = arrays.take<double>(lengths, "lengths", WRITE, {ANY});
    solution.n_tracked = arrays.length(0);
    solution.vectors =
        arrays.matrix(vectors, "vectors", WRITE, N_LEADING_VECTORS + 2 * (solution.n_tracked + 1),
                      state.work.stride);
    solution.variances =
        arrays.take<double>(variances, "variances", WRITE, {state.rank + 1 + polish.n_residuals});
    solution.alignment =
        arrays.matrix(alignment, "alignment", WRITE, state.n_aligned + 3, state.n_aligned);
    {
        WithoutGil released;
        engine_named(name).solve(state, polish, solution);
    }
    return Py_BuildValue("ndii", solution.n_found, solution.deficit_before,
                         int(solution.is_consistent), int(solution.is_aligned));
}

} // namespace
