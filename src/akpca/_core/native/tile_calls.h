// The calls that work on tiles of a Gram matrix. Each checks every type, shape and index first.
#pragma once

#include "boundary.h"

namespace {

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

// Of stacks of matrices, as in row_products.py.
void multiply_rows(PyObject *arguments) {
    constexpr Index WIDEST_VECTOR = 8;
    const char *name;
    PyObject *rows, *matrices, *products;
    if (!PyArg_ParseTuple(arguments, "sOOO", &name, &rows, &matrices, &products))
        throw PythonError();
    Arrays arrays;
    double *left = arrays.take<double>(rows, "rows", READ, {ANY, ANY, ANY});
    Index n_stacked = arrays.length(0), n_rows = arrays.length(1), depth = arrays.length(2);
    double *right = arrays.take<double>(matrices, "matrices", READ, {n_stacked, depth, ANY});
    Index width = arrays.length(2);
    require(width % WIDEST_VECTOR == 0, "matrices", "be padded to whole vectors");
    double *result = arrays.take<double>(products, "products", WRITE, {n_stacked, n_rows, width});
    WithoutGil released;
    for (Index i = 0; i < n_stacked; i++) {
        engine_named(name).multiply_rows({left + i * n_rows * depth, depth},
                                         {right + i * depth * width, width},
                                         {result + i * n_rows * width, width}, n_rows);
    }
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

} // namespace
