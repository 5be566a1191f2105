// The pass of window/polish.py.
#pragma once

#include "tiles.h"

namespace {

// The window's rows, newest first, so that each row of the upper triangle is in the cache.
class CachedTiles {
  public:
    explicit CachedTiles(const Buffers &state) : state(state) {}

    void choose_columns(Index first, Index count) {
        start = state.capacity - 1 - slot_of(state, first);
        n_before_wrap = std::min(count, state.capacity - start);
        n_after_wrap = count - n_before_wrap;
    }

    void fill(Index top, Index height, Matrix<double> tile) {
        constexpr Index WIDTH = TILE_WIDTH<double>;
        for (Index i = 0; i < height; i++) {
            const double *row = state.gram[slot_of(state, top + i)];
            if (n_before_wrap == WIDTH) {
                UNROLLED for (Index n = 0; n < WIDTH; n += STEP)
                    store(tile[i] + n, load(row + start + n));
                continue;
            }
            std::copy_n(row + start, n_before_wrap, tile[i]);
            std::copy_n(row, n_after_wrap, tile[i] + n_before_wrap);
        }
    }

  private:
    const Buffers &state;
    Index start = 0, n_before_wrap = 0, n_after_wrap = 0;
};

// `vectors @ K` for the window's rows, newest first.
void multiply_by_cache(const Buffers &state, Index n_vectors, Matrix<double> vectors,
                       Matrix<double> product) {
    CachedTiles tiles(state);
    Index n_rows = state.progress->n_rows;
    fill_cache(state, n_rows);
    // Few rows at a time, so that the processor sees each as a stream and fetches it ahead.
    for (Index start = 0; start < n_rows; start += TILE_HEIGHT) {
        Index stop = std::min(start + TILE_HEIGHT, n_rows);
        Matrix<double> part{product.data + start, product.stride};
        pass_over_tiles(
            Band<double>{GIVEN, 0, n_vectors, n_rows, 0, start, stop, vectors, {}, {}, true, part},
            tiles);
    }
}

} // namespace
