// Stable coordinates from one row to the next. Read coordinates.py first.
//
// The rotation undoes each turn of the components within their own span. The shift keeps the mean
// of the rows that stay where it is, so that a wild row takes back all that it brought.
#pragma once

#include "small.h"

namespace {

// Each step cubes the error, so from a squared error below this, one more leaves under 1e-9.
constexpr double NEARLY_ORTHOGONAL = 1e-6;
constexpr int MOST_POLAR_STEPS = 8; // enough unless a component is almost wholly replaced

// Replaces X by the nearest orthogonal matrix, which is (I + E)^(-1/2) X for E = X Xᵀ - I. Each
// step takes three terms of that series. False if no such matrix is near.
bool make_orthogonal(Small &matrix, Index size, Small &work, Small excess) {
    for (int step = 0; step < MOST_POLAR_STEPS; step++) {
        for (Index i = 0; i < size; i++) {
            for (Index j = 0; j < size; j++) work[j][i] = matrix[i][j];
        }
        multiply(matrix, work, excess, size, size, matrix.stride);
        for (Index i = 0; i < size; i++) excess[i][i] -= 1;
        double error = dot(excess.data, excess.data, size * matrix.stride);
        multiply(excess, excess, work, size, size, matrix.stride);
        set_multiple(excess.data, -1.0 / 2, excess.data, size * matrix.stride);
        add_multiple(excess.data, 3.0 / 8, work.data, size * matrix.stride);
        for (Index i = 0; i < size; i++) excess[i][i] += 1;
        multiply(excess, matrix, work, size, size, matrix.stride);
        std::swap(matrix, work);
        if (error < NEARLY_ORTHOGONAL) return true;
    }
    return false;
}

// It works on a padded copy of a table like `Buffers.alignment`, and writes that back at its end.
class Aligner {
  public:
    Aligner(const Buffers &state, Matrix<double> table)
        : table(table), size(state.n_aligned), rank(std::min(size, state.rank)),
          stride(round_up(size, STEP)), scratch((4 * size + state.rank + 5) * stride) {
        Small next{scratch.data(), stride};
        for (Small *matrix : {&rotation, &turned, &work, &excess})
            *matrix = next, next.data = next[size];
        shift = next[0], glide = next[1], on_leaver = next[2], image = next[3],
        of_axes = next.from(4);
        if (!is_on()) return;
        for (Index k = 0; k < size; k++) std::copy_n(table[k], size, rotation[k]);
        std::copy_n(table[size], size, shift);
        std::copy_n(table[size + 1], size, glide);
    }

    ~Aligner() {
        if (!is_on()) return;
        for (Index k = 0; k < size; k++) std::copy_n(rotation[k], size, table[k]);
        std::copy_n(shift, size, table[size]);
        std::copy_n(on_leaver, size, table[size + 2]);
    }

    bool is_on() const { return size > 0; }

    // Turns principal scores into stable ones.
    void apply(double *scores) {
        rotate_into_image(scores);
        for (Index k = 0; k < size; k++) scores[k] = image[k] + shift[k];
    }

    // The mean has moved by `amount` times these principal scores.
    void move_mean(double amount, double *scores) {
        rotate_into_image(scores);
        add_multiple(shift, amount, image, stride);
    }

    // The components have lost these shares of the leaver. If the step stays unfinished, NumPy
    // adds them back to find the old scores.
    void note_downdate(double *shares) { combine(shares, rank, rotation, on_leaver, stride); }

    void glide_one_row() { add_multiple(shift, 1, glide, stride); }

    // `overlaps` has each new component's products with the old ones. False, with nothing changed,
    // if they are too far apart.
    bool follow(Small overlaps) {
        multiply(overlaps, rotation, turned, rank, rank, stride);
        return keep_turned();
    }

    // The same, where the overlaps are `weights` on some axes, times those `axes`. These are
    // weights on the old components, and mostly zeros.
    bool follow(Small weights, Small axes, Index n_axes) {
        clear(of_axes.data, n_axes * stride);
        for (Index i = 0; i < n_axes; i++) {
            for (Index k = 0; k < rank; k++) {
                if (axes[i][k] != 0) add_multiple(of_axes[i], axes[i][k], rotation[k], stride);
            }
        }
        multiply(weights, of_axes, turned, rank, n_axes, stride);
        return keep_turned();
    }

  private:
    const Matrix<double> table;
    const Index size, rank, stride;
    Scratch<double> scratch;
    Small rotation, turned, work, excess, of_axes;
    double *shift, *glide, *on_leaver, *image;

    bool keep_turned() {
        std::copy_n(rotation[rank], (size - rank) * stride, turned[rank]); // these have no variance
        if (!make_orthogonal(turned, size, work, excess)) return false;
        std::swap(rotation, turned);
        clear(on_leaver, stride);
        return true;
    }

    void rotate_into_image(double *scores) { combine(scores, rank, rotation, image, stride); }
};

} // namespace
