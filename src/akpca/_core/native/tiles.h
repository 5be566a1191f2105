// The fused pass over a Gram matrix: distances, the exponential and the product with a few vectors,
// all while one small tile is in the nearest cache. It serves the radial kernels, whose shifted
// form has zeros on the diagonal.
#pragma once

#include "kernels.h"

namespace {

constexpr Index TILE_HEIGHT = 24, SUMMED_TILES = 4;
template <class T>
constexpr Index TILE_WIDTH = 384 / sizeof(T); // a whole number of register blocks

template <class T>
void transpose(Matrix<T> source, Index n_rows, Index n_columns, Matrix<T> target) {
    for (Index n = 0; n < n_rows; n++) {
        for (Index f = 0; f < n_columns; f++) target[f][n] = source[n][f];
    }
}

template <class T> class ComputedTiles {
  public:
    explicit ComputedTiles(const Band<T> &band)
        : band(band), scratch(band.n_features * TILE_WIDTH<T>) {}

    void choose_columns(Index first, Index count) {
        Matrix<T> panel{scratch.data(), TILE_WIDTH<T>};
        transpose<T>(band.others.from(first), count, band.n_features, panel);
        // Factors end in a half squared length and a 1. Each meets the other's counterpart.
        if (band.branch == PRODUCT) {
            std::swap_ranges(panel[band.n_features - 2], panel[band.n_features - 2] + count,
                             panel[band.n_features - 1]);
        }
        width = round_up(count, LANES<T>);
    }

    void fill(Index top, Index height, Matrix<T> tile) {
        Matrix<T> rows = band.rows.from(top), panel{scratch.data(), TILE_WIDTH<T>};
        Index depth = band.n_features;
        if (band.branch == PRODUCT) multiply<SET, PRODUCT>(rows, panel, tile, height, depth, width);
        if (band.branch == RBF) multiply<SET, RBF>(rows, panel, tile, height, depth, width);
        if (band.branch == LAPLACIAN)
            multiply<SET, LAPLACIAN>(rows, panel, tile, height, depth, width);
        expm1_of_multiple(tile.data, height * tile.stride,
                          band.branch == PRODUCT ? T(1) : T(-band.gamma));
    }

  private:
    const Band<T> &band;
    Scratch<T> scratch;
    Index width = 0;
};

// Adds to `product`, whose first column is that of the band's first row. With symmetry, the band
// is some rows of the upper triangle, and each tile serves for its mirror image too.
template <class T, class Tiles> void pass_over_tiles(const Band<T> &band, Tiles tiles) {
    constexpr Index WIDTH = TILE_WIDTH<T>;
    bool is_symmetric = band.is_symmetric;
    Index n_vectors = band.n_vectors, padded = round_up(n_vectors, LANES<T>);
    Index n_own = is_symmetric ? band.stop - band.start : 0;
    Scratch<T> scratch((TILE_HEIGHT + n_vectors + padded) * WIDTH + n_own * padded);
    Matrix<T> tile{scratch.data(), WIDTH}, of_columns{tile[TILE_HEIGHT], WIDTH};
    Matrix<T> on_columns{of_columns[n_vectors], padded}, of_rows{on_columns[WIDTH], padded};

    Index end = is_symmetric ? band.n_rows : band.stop;
    for (Index first = band.start; first < end; first += WIDTH) {
        Index count = std::min(WIDTH, end - first), width = round_up(count, LANES<T>);
        tiles.choose_columns(first, count);
        if (is_symmetric)
            transpose<T>({band.vectors.data + first, band.vectors.stride}, n_vectors, count,
                         on_columns);
        std::fill_n(of_columns.data, n_vectors * WIDTH, T(0));
        Index bottom = is_symmetric ? std::min(band.stop, first + count) : band.n_rows;
        for (Index top = is_symmetric ? band.start : 0; top < bottom; top += TILE_HEIGHT) {
            Index height = std::min(TILE_HEIGHT, bottom - top);
            tiles.fill(top, height, tile);
            if (is_symmetric) {
                for (Index row = std::max(top, first); row < top + height; row++) {
                    std::fill_n(tile[row - top], row - first + 1, T(0)); // up to the diagonal
                }
                multiply<ADD>(tile, on_columns, of_rows.from(top - band.start), height, count,
                              padded);
            }
            Matrix<T> on_rows{band.vectors.data + top, band.vectors.stride};
            multiply<ADD>(on_rows, tile, of_columns, n_vectors, height, width);
        }
        for (Index v = 0; v < n_vectors; v++) {
            for (Index n = 0; n < count; n++)
                band.product[v][first - band.start + n] += of_columns[v][n];
        }
        // A long sum in single precision would lose more digits than its terms do.
        bool is_long =
            sizeof(T) < sizeof(double) && (first - band.start) / WIDTH % SUMMED_TILES == 0;
        if (!is_long && first + WIDTH < end) continue;
        for (Index v = 0; v < n_vectors; v++) {
            for (Index n = 0; n < n_own; n++) band.product[v][n] += std::exchange(of_rows[n][v], 0);
        }
    }
}

template <class T> void multiply_band(const Band<T> &band) {
    pass_over_tiles(band, ComputedTiles<T>(band));
}

// With no other row to share it, the matrix is best read once, in the order in which it lies.
void multiply_one_row(const double *row, Matrix<double> matrix, double *product, Index depth) {
    constexpr Index N_TERMS = 4; // that are added between a load and a store of a sum
    clear(product, matrix.stride);
    Index k = 0;
    for (; k + N_TERMS <= depth; k += N_TERMS) {
        double amounts[N_TERMS];
        std::copy_n(row + k, N_TERMS, amounts);
        for (Index n = 0; n < matrix.stride; n += STEP) {
            Doubles sums = load(product + n);
            UNROLLED for (Index i = 0; i < N_TERMS; i++)
                sums += load(matrix[k + i] + n) * amounts[i];
            store(product + n, sums);
        }
    }
    for (; k < depth; k++) add_multiple(product, row[k], matrix[k], matrix.stride);
}

// `rows @ matrix`. Each sum runs in one order, so no row's digits depend on the others.
void multiply_rows(Matrix<double> rows, Matrix<double> matrix, Matrix<double> product,
                   Index n_rows) {
    if (n_rows == 1) return multiply_one_row(rows.data, matrix, product.data, rows.stride);
    multiply(rows, matrix, product, n_rows, rows.stride, matrix.stride);
}

} // namespace
