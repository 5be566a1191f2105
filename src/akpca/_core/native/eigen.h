// Eigenpairs of any small symmetric matrix: Householder's reduction, and then implicit QR steps.
// LAPACK would do the same, but may wake BLAS's threads, and takes longer at these sizes.
#pragma once

#include "small.h"
#include "table.h"

namespace {

// These two apply to a matrix whose largest entry is about 1.
constexpr double UNDERFLOWING = 1e-280; // a sum of squares that has begun to lose digits
constexpr double UNCOUPLED = 1e-30;     // a coupling that matters to no eigenvalue
constexpr int MOST_QR_STEPS = 30;       // for each eigenvalue; two are usual

struct Tridiagonal {
    std::vector<double> diagonal, coupling; // coupling[k] is between k and k + 1
};

// Row k of the matrix is replaced by the v of the reflection I − v vᵀ that cleared it.
Tridiagonal reduce_to_tridiagonal(Table &matrix) {
    Index size = matrix.n_rows;
    Tridiagonal result{std::vector<double>(size), std::vector<double>(size)};
    Table work(1, size);
    for (Index k = size - 1; k >= 0; k--) {
        double *normal = matrix[k], *image = work[0];
        result.diagonal[k] = normal[k];
        std::fill(normal + k, normal + matrix.stride, 0.0);
        Index width = round_up(k, STEP);
        double squared = dot(normal, normal, width);
        if (squared < UNDERFLOWING) {
            clear(normal, width);
            continue;
        }
        double length = result.coupling[k - 1] = -std::copysign(std::sqrt(squared), normal[k - 1]);
        normal[k - 1] -= length;
        set_multiple(normal, 1 / std::sqrt(-length * normal[k - 1]), normal, width);
        combine(normal, k, matrix, image, width);
        add_multiple(image, -dot(normal, image, width) / 2, normal, width);
        for (Index i = 0; i < k; i++) {
            for (Index j = 0; j < width; j += STEP) {
                store(matrix[i] + j, load(matrix[i] + j) - normal[i] * load(image + j) -
                                         image[i] * load(normal + j));
            }
        }
    }
    return result;
}

void multiply_reflections(const Table &normals, Table &product) {
    for (Index k = 0; k < normals.n_rows; k++) {
        Index width = round_up(k, STEP);
        for (Index i = 0; i < k; i++)
            add_multiple(product[i], -dot(product[i], normals[k], width), normals[k], width);
        product[k][k] = 1;
    }
}

// One step with Wilkinson's shift, on the block from `low` to `high`.
void take_qr_step(Tridiagonal &matrix, Index low, Index high, Table *vectors) {
    double *diagonal = matrix.diagonal.data(), *coupling = matrix.coupling.data();
    double half_gap = (diagonal[high - 1] - diagonal[high]) / 2;
    double squared = coupling[high - 1] * coupling[high - 1];
    double root = std::copysign(std::sqrt(half_gap * half_gap + squared), half_gap);
    double kept = diagonal[low] - diagonal[high] + squared / (half_gap + root),
           bulge = coupling[low];
    for (Index k = low; k < high; k++) {
        double length = std::sqrt(kept * kept + bulge * bulge);
        bool is_null = length * length < UNDERFLOWING;
        double cosine = is_null ? 1 : kept / length, sine = is_null ? 0 : -bulge / length;
        if (k > low) coupling[k - 1] = length;
        double upper = diagonal[k], lower = diagonal[k + 1], between = coupling[k];
        double cross = 2 * cosine * sine * between;
        diagonal[k] = cosine * cosine * upper + sine * sine * lower - cross;
        diagonal[k + 1] = sine * sine * upper + cosine * cosine * lower + cross;
        kept = coupling[k] =
            cosine * sine * (upper - lower) + (cosine * cosine - sine * sine) * between;
        bulge = -sine * coupling[k + 1];
        coupling[k + 1] *= cosine;
        if (vectors) rotate((*vectors)[k], (*vectors)[k + 1], cosine, sine, vectors->width());
    }
}

struct Spectrum {
    std::vector<double> values; // falling; NaN if they could not be found
    Table vectors;              // in rows
};

// The matrix is used up.
Spectrum decompose(Table &matrix, bool with_vectors) {
    Index size = matrix.n_rows, n_vectors = with_vectors ? size : 0;
    double unit = std::numeric_limits<double>::min();
    for (Index k = 0; k < size; k++)
        unit = std::max(unit, std::abs(matrix[k][largest_entry(matrix[k], size)]));
    set_multiple(matrix.data, 1 / unit, matrix.data, size * matrix.stride);
    Tridiagonal reduced = reduce_to_tridiagonal(matrix);
    Table vectors(n_vectors, size);
    if (with_vectors) multiply_reflections(matrix, vectors);

    std::vector<double> &values = reduced.diagonal;
    Index high = size - 1;
    for (Index n_left = MOST_QR_STEPS * size; high > 0 && n_left > 0; n_left--) {
        Index low = high;
        for (; low > 0; low--) {
            double rounding = std::numeric_limits<double>::epsilon() / 2 *
                              (std::abs(values[low - 1]) + std::abs(values[low]));
            if (std::abs(reduced.coupling[low - 1]) <= rounding + UNCOUPLED) break;
        }
        if (low > 0) reduced.coupling[low - 1] = 0;
        if (low == high) {
            high--;
        } else {
            take_qr_step(reduced, low, high, with_vectors ? &vectors : nullptr);
        }
    }

    std::vector<Index> order(size);
    sort_by_falling(values.data(), size, order.data());
    Spectrum spectrum{std::vector<double>(size), Table(n_vectors, size)};
    for (Index k = 0; k < size; k++) spectrum.values[k] = high > 0 ? NAN : unit * values[order[k]];
    for (Index k = 0; k < n_vectors; k++) std::copy_n(vectors[order[k]], size, spectrum.vectors[k]);
    return spectrum;
}

} // namespace
