// Matrices that own their cells, for work that is done once in many rows.
#pragma once

#include "simd.h"

namespace {

template <int HEIGHT, int WIDTH>
INLINE void add_dots_block(Matrix<double> left, Matrix<double> right, Matrix<double> result,
                           Index count) {
    Doubles sums[HEIGHT][WIDTH] = {};
    for (Index n = 0; n < count; n += STEP) {
        UNROLLED for (int i = 0; i < HEIGHT; i++) {
            UNROLLED for (int j = 0; j < WIDTH; j++)
                sums[i][j] += load(left[i] + n) * load(right[j] + n);
        }
    }
    UNROLLED for (int i = 0; i < HEIGHT; i++) {
        UNROLLED for (int j = 0; j < WIDTH; j++)
            result[i][j] += total(sums[i][j]);
    }
}

constexpr Index DOTS_BLOCK = 3; // nine sums and six operands fit in the registers

// A matrix that owns its cells, which start as zeros. Padding lets every loop take whole blocks.
class Table : public Matrix<double> {
  public:
    const Index n_rows, n_columns;

    Table(Index n_rows, Index n_columns)
        : Matrix{nullptr, padded(n_columns)}, n_rows(n_rows), n_columns(n_columns),
          cells(round_up(n_rows, DOTS_BLOCK) * stride) {
        data = cells.data();
    }
    Table(Table &&) = default;

    Index width() const { return round_up(n_columns, STEP); }

  private:
    static Index padded(Index n_columns) { return round_up(round_up(n_columns, DOTS_BLOCK), STEP); }
    Scratch<double> cells;
};

// Adds `left @ right.T`. If that is symmetric, it can be cut short at the diagonal.
void add_dots(const Table &left, const Table &right, Table &result, Index count,
              bool is_lower = false) {
    for (Index i = 0; i < left.n_rows; i += DOTS_BLOCK) {
        for (Index j = 0; j < (is_lower ? i + 1 : right.n_rows); j += DOTS_BLOCK) {
            add_dots_block<DOTS_BLOCK, DOTS_BLOCK>(left.from(i), right.from(j),
                                                   {result[i] + j, result.stride}, count);
        }
    }
}

Table times_transpose(const Table &left, const Table &right) {
    Table result(left.n_rows, right.n_rows);
    add_dots(left, right, result, left.width());
    return result;
}

Table times(const Table &left, const Table &right) {
    Table result(left.n_rows, right.n_columns);
    multiply<SET, PRODUCT, double>(left, right, result, left.n_rows, left.n_columns, right.width());
    return result;
}

} // namespace
