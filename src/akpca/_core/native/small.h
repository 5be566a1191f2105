// Linear algebra on small matrices, where a call to LAPACK would cost more than the sums.
// Their rows are padded with zeros up to the stride.
#pragma once

#include "simd.h"

namespace {

using Small = Matrix<double>;

constexpr double RANK_FLOOR = 1e-12;  // as in ritz.py
constexpr double SMALL_ANGLE = 0.015; // perturbation converges quickly below it
constexpr double LAST_ANGLE = 1e-13;  // rotations by less change nothing
constexpr int MOST_SWEEPS = 8, MOST_LAST_SWEEPS = 30, MOST_PERTURBATIONS = 24;

INLINE Index largest_entry(const double *values, Index count) {
    Index best = 0;
    double largest = 0;
    for (Index i = 0; i < count; i++) {
        if (std::abs(values[i]) > largest) best = i, largest = std::abs(values[i]);
    }
    return best;
}

// Finds the direction that the components can spare, by Gaussian elimination.
// `multipliers` says how to fold it into the others, and `mixing` is changed to match.
Index free_a_direction(Small mixing, Index rank, Small work, double *multipliers, Index *order) {
    Index width = rank + 1, stride = round_up(width, STEP);
    for (Index k = 0; k < rank; k++) std::copy_n(mixing[k], stride, work[k]);
    std::fill_n(multipliers, width, 1.0);
    for (Index k = 0; k < rank; k++) {
        Index best = order[k] = largest_entry(work[k], width);
        multipliers[best] = 0;
        double inverse = -1 / work[k][best];
        for (Index below = k + 1; below < rank; below++) {
            add_multiple(work[below], work[below][best] * inverse, work[k], stride);
            work[below][best] = 0;
        }
    }
    for (Index k = rank - 1; k >= 0; k--) {
        multipliers[order[k]] = -dot(work[k], multipliers, stride) / work[k][order[k]];
    }
    Index pivot = largest_entry(multipliers, width);
    set_multiple(multipliers, -1 / multipliers[pivot], multipliers, stride);
    for (Index k = 0; k < rank; k++) mixing[k][pivot] = 0;
    return pivot;
}

// Jacobi rotations, for the pairs whose coupling is above `angle` times their gap.
void rotate_close_pairs(Small matrix, Index size, Small axes, double angle, int n_sweeps) {
    bool has_rotated = true;
    for (int sweep = 0; sweep < n_sweeps && has_rotated; sweep++) {
        has_rotated = false;
        for (Index i = 0; i < size - 1; i++) {
            for (Index j = i + 1; j < size; j++) {
                double coupling = matrix[i][j], gap = matrix[j][j] - matrix[i][i];
                if (!(std::abs(coupling) > angle * std::abs(gap))) continue;
                has_rotated = true;
                double cotangent = gap / (2 * coupling); // of twice the angle; at most 1 / angle
                double tangent =
                    1 /
                    (cotangent + std::copysign(std::sqrt(1 + cotangent * cotangent), cotangent));
                double cosine = 1 / std::sqrt(1 + tangent * tangent), sine = tangent * cosine;
                double low = matrix[i][i] - tangent * coupling,
                       high = matrix[j][j] + tangent * coupling;
                rotate(matrix[i], matrix[j], cosine, sine, matrix.stride);
                rotate(axes[i], axes[j], cosine, sine, axes.stride);
                matrix[i][i] = low, matrix[j][j] = high, matrix[i][j] = matrix[j][i] = 0;
                for (Index k = 0; k < size; k++)
                    matrix[k][i] = matrix[i][k], matrix[k][j] = matrix[j][k];
            }
        }
    }
}

// Eigenpairs of a nearly diagonal matrix, by iterated perturbation. False if it diverges.
// Each vector keeps a 1 on the diagonal while its other entries solve the eigenvalue equation.
// A step is one small matrix product, and gains about two digits.
bool perturb(Small matrix, Index size, Small vectors, double *values, Small inverse_gaps,
             Small images) {
    Index width = round_up(size, STEP);
    for (Index k = 0; k < size; k++) values[k] = std::exchange(matrix[k][k], 0.0);
    for (Index k = 0; k < size; k++) {
        for (Index j = 0; j < width; j += STEP) {
            Doubles inverse = 1 / (values[k] - load(values + j) + 1e-300); // a coupled tie diverges
            store(inverse_gaps[k] + j, inverse);
            store(vectors[k] + j, load(matrix[k] + j) * inverse);
        }
        inverse_gaps[k][k] = 0;
    }
    double change = 1;
    for (int step = 0; step < MOST_PERTURBATIONS; step++) {
        multiply(vectors, matrix, images, size, size, width);
        Doubles changes{};
        for (Index k = 0; k < size; k++) {
            Doubles of_row{};
            for (Index j = 0; j < width; j += STEP) {
                Doubles old = load(vectors[k] + j);
                Doubles entry = (load(matrix[k] + j) + load(images[k] + j) - images[k][k] * old) *
                                load(inverse_gaps[k] + j);
                of_row += (entry - old) * (entry - old);
                store(vectors[k] + j, entry);
            }
            changes += of_row;
        }
        double before = std::exchange(change, total(changes));
        if (!(change < 1)) break;
        // The error that is left is about the last change, times the rate of convergence.
        if (change < 1e-18 && change * change <= 1e-23 * before) {
            for (Index k = 0; k < size; k++) {
                double scale = 1 / std::sqrt(1 + dot(vectors[k], vectors[k], width));
                set_multiple(vectors[k], scale, vectors[k], width);
                vectors[k][k] = scale;
                values[k] += images[k][k];
            }
            return true;
        }
    }
    for (Index k = 0; k < size; k++) matrix[k][k] = values[k];
    return false;
}

// Replaces the matrix by its eigenvectors. False if LAPACK fails.
bool diagonalise(Eigensolver lapack, Small matrix, Index size, double *values) {
    int n = size, stride = matrix.stride, n_work = 1 + 6 * n + 2 * n * n, n_whole = 3 + 5 * n,
        status = 0;
    std::vector<double> work(n_work);
    std::vector<int> whole_work(n_whole);
    lapack("V", "L", &n, matrix.data, &stride, values, work.data(), &n_work, whole_work.data(),
           &n_whole, &status);
    return status == 0;
}

void sort_by_falling(const double *values, Index count, Index *order) {
    for (Index k = 0; k < count; k++) {
        Index place = k;
        for (; place && values[order[place - 1]] < values[k]; place--)
            order[place] = order[place - 1];
        order[place] = k;
    }
}

} // namespace
