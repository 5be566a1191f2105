// What Python hands to the compiled code. module.cpp checks every shape before it is used.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

using Index = std::ptrdiff_t;

// Vectors over the window are padded with zeros to a multiple of this, so no loop has a remainder.
constexpr Index PANEL = 16;

constexpr Index round_up(Index count, Index unit) { return (count + unit - 1) / unit * unit; }

template <class T> struct Matrix {
    T *data;
    Index stride;
    T *operator[](Index row) const { return data + row * stride; }
    Matrix from(Index row) const { return {data + row * stride, stride}; }
};

// As in kernels.py. PRODUCT is for tiles only: the exponent is a product of prepared factors.
enum Branch : int { GIVEN, RBF, LAPLACIAN, LINEAR, POLY, PRODUCT };

// These four are described in window/buffers.py.
enum Unfinished : std::int64_t { NOTHING, SOLVE, REBUILD };

struct Progress {
    std::int64_t n_seen, unfinished;
    double accumulated_error;
    std::int64_t n_rows, next_slot, n_steps;
    double magnitude;
    std::int64_t n_cached;
};

// LAPACK's dsyevd. From this rank on, the variances lie too close together for perturbation.
using Eigensolver = void (*)(const char *, const char *, int *, double *, int *, double *, double *,
                             int *, int *, int *, int *);
constexpr Index LAPACK_RANK = 63;

struct Buffers {
    Progress *progress;
    Index capacity, n_features, rank, n_tracked;
    Matrix<double> rows, coefficients, scores, mixing, work;
    double *panels, *weights, *with_mean, *diagonal, *variances;
    double *cache; // or null
    Branch branch;
    double gamma, coef0, log_decay, rebuild_ratio;
    Index degree;
    const double *anchor, *offset, *scale;
    Index n_aligned;          // 0 for principal coordinates
    Matrix<double> alignment; // as in window/buffers.py
    Eigensolver lapack;       // null for a small rank
};

// Rows of `Buffers.vectors`, before the directions.
constexpr Index N_LEADING_VECTORS = 7;

// The cache holds the Gram matrix's lower triangle, in whole tiles. See cache.h.
constexpr Index cache_length(Index padded) { return padded * (padded + PANEL) / 2; }

// As in window/polish.py. The matrices have a column for each slot that stays.
struct Polish {
    Index n_residuals, n_staying;
    const Index *staying;
    Matrix<double> residuals, product;
    Matrix<double> on_arrivals; // a column for each other slot; null to read the cache
};

// The answer of `solve`. Its `vectors` are laid out as those of the buffers.
struct Solution {
    Index n_wanted, n_tracked;
    Matrix<double> vectors;
    double *lengths, *variances;
    Index n_found;
    double deficit_before;
    bool is_consistent;
    Matrix<double> alignment; // a copy of the buffers', for a polish to bring up to date
    bool is_aligned;
};

struct Batch {
    Index n_rows, n_wanted;
    Matrix<double> rows, points, given, results;
    double tol;
    std::int64_t earliest_polish_at;
};

// A band's part of `vectors @ K`, as in tiles.py. The band is some rows of `others`.
template <class T> struct Band {
    Branch branch;
    double gamma;
    Index n_vectors, n_rows, n_features, start, stop;
    Matrix<T> vectors, rows, others;
    bool is_symmetric;
    Matrix<double> product;
};

// The same code, compiled for one instruction set.
struct Engine {
    const char *name;
    void (*run_rows)(const Buffers &, const Batch &);
    void (*find_residuals)(const Buffers &, const Polish &);
    void (*multiply_by_cache)(const Buffers &, const Polish &, Index, Index);
    void (*solve)(const Buffers &, const Polish &, Solution &);
    void (*band_of_doubles)(const Band<double> &);
    void (*band_of_singles)(const Band<float> &);
    void (*multiply_rows)(Matrix<double>, Matrix<double>, Matrix<double>, Index);
    void (*expm1_of_doubles)(double *, Index);
    void (*expm1_of_singles)(float *, Index);
};

extern const Engine PORTABLE, AVX2, AVX512;
