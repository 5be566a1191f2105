// The residuals of window/polish.py, and their product with a cached Gram matrix.
#pragma once

#include "cache.h"
#include "table.h"

namespace {

constexpr Index CACHE_TILE = 96; // rows of a panel, which stay in the nearest cache for both uses

// How much each row counts in `rounding_lengths` of ritz.py.
Table rounding_weights(const Buffers &state) {
    Table weights(1, round_up(state.progress->n_rows, PANEL));
    double magnitude = state.progress->magnitude ? state.progress->magnitude : 1;
    for (Index n = 0; n < weights.n_columns; n++)
        weights[0][n] = std::max(std::abs(state.diagonal[n]) / magnitude, 1.0);
    return weights;
}

double rounding_length(const double *coefficients, const Table &weights) {
    Table weighted(1, weights.n_columns);
    for (Index n = 0; n < weights.n_columns; n += STEP)
        store(weighted[0] + n, load(coefficients + n) * load(weights[0] + n));
    return std::sqrt(long_dot(weighted[0], coefficients, weights.n_columns));
}

// Gives each column of `values` the place of its slot. The other slots get zeros.
Table spread_over_slots(const Buffers &state, const Polish &polish, Matrix<double> values,
                        Index first = 0) {
    Table spread(polish.n_residuals, round_up(state.progress->n_rows, PANEL));
    for (Index k = 0; k < polish.n_residuals; k++) {
        for (Index n = first; n < polish.n_staying; n++)
            spread[k][polish.staying[n]] = values[k][n];
    }
    return spread;
}

// As `_find_residuals`. One that is zero stays so.
void find_residuals(const Buffers &state, const Polish &polish) {
    Index width = round_up(state.progress->n_rows, PANEL);
    Index count = polish.n_residuals, size = state.rank + 1;
    Table scores(count, width), coefficients(count, width), weights = rounding_weights(state);
    multiply<SET, PRODUCT, double>(state.mixing, state.scores, scores, count, size, width);
    multiply<SET, PRODUCT, double>(state.mixing, state.coefficients, coefficients, count, size,
                                   width);
    Table staying_weights(1, width);
    for (Index n = 0; n < polish.n_staying; n++)
        staying_weights[0][polish.staying[n]] = weights[0][polish.staying[n]];
    for (Index k = 0; k < count; k++) {
        centre_coefficients(state, coefficients[k], width);
        double *residual = scores[k], mean = long_dot(scores[k], state.weights, width);
        for (Index n = 0; n < width; n += STEP) {
            store(residual + n, load(state.weights + n) * (load(scores[k] + n) - mean) -
                                    state.variances[k] * load(coefficients[k] + n));
        }
        double length = rounding_length(residual, staying_weights);
        double scale = length > 0 ? 1 / length : 0;
        for (Index n = 0; n < polish.n_staying; n++)
            polish.residuals[k][n] = scale * residual[polish.staying[n]];
    }
}

// Adds one strip's part of `residuals @ K`: that of its rows' values with themselves and with all
// later rows. The strip is counted among the rows that stay, as for `gram_product` in tiles.py.
void multiply_by_cache(const Buffers &state, const Polish &polish, Index start, Index stop) {
    Index n_rows = state.progress->n_rows, count = polish.n_residuals;
    fill_cache(state, n_rows);
    Index first_slot = polish.staying[start], end_slot = polish.staying[stop - 1] + 1;
    Table residuals = spread_over_slots(state, polish, polish.residuals, start);
    Table on_rows(n_rows, count); // the product, transposed
    for (Index first = first_slot / PANEL * PANEL; first < end_slot; first += PANEL) {
        Index low = std::max(first, first_slot), high = std::min(first + PANEL, end_slot);
        Table of_columns(PANEL, count), on_columns(count, PANEL);
        for (Index k = 0; k < count; k++) {
            for (Index slot = low; slot < high; slot++)
                of_columns[slot - first][k] = residuals[k][slot];
        }
        Matrix<double> panel = panel_of_cache(state, first);
        for (Index top = first; top < n_rows; top += CACHE_TILE) {
            Index height = std::min(CACHE_TILE, n_rows - top);
            Matrix<double> tile = panel.from(top), of_rows{residuals.data + top, residuals.stride};
            multiply<ADD, PRODUCT, double>(tile, of_columns, on_rows.from(top), height, PANEL,
                                           on_rows.width());
            multiply<ADD, PRODUCT, double>(of_rows, tile, on_columns, count, height, PANEL);
        }
        for (Index k = 0; k < count; k++) {
            for (Index slot = low; slot < high; slot++)
                on_rows[slot][k] += on_columns[k][slot - first];
        }
    }
    for (Index k = 0; k < count; k++) {
        for (Index n = start; n < polish.n_staying; n++)
            polish.product[k][n] += on_rows[polish.staying[n]][k];
    }
}

// The residuals' scores on the whole window. `residuals` have a column for each of its slots.
Table complete_scores(const Buffers &state, const Polish &polish, const Table &residuals) {
    Table scores = spread_over_slots(state, polish, polish.product);
    Index n_rows = state.progress->n_rows, n_passed = 0;
    if (!polish.n_residuals) return scores;
    Table values(1, residuals.n_columns);
    bool is_given = polish.on_arrivals.data;
    if (!is_given) fill_cache(state, n_rows);
    for (Index slot = 0; slot < n_rows; slot++) {
        if (n_passed < polish.n_staying && polish.staying[n_passed] == slot) {
            n_passed++;
            continue;
        }
        if (!is_given) read_from_cache(state, slot, n_rows, values[0]);
        for (Index k = 0; k < polish.n_residuals; k++) {
            scores[k][slot] = is_given ? polish.on_arrivals[k][slot - n_passed]
                                       : long_dot(residuals[k], values[0], values.n_columns);
        }
    }
    return scores;
}

} // namespace
