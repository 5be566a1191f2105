// The window's Gram matrix, kept so that no value is computed twice.
//
// Only the part below the diagonal is stored, in panels of PANEL columns. Each panel starts at its
// own first row, with zeros on and above the diagonal. So an arrival overwrites just the cells that
// its leaver reads, and a polish reads each panel from end to end.
#pragma once

#include "kernels.h"

namespace {

// The panel that starts at column `first`. It takes the window's own row numbers, from `first` on.
INLINE Matrix<double> panel_of_cache(const Buffers &state, Index first) {
    Index padded = state.work.stride;
    Index before = cache_length(padded) - cache_length(padded - first);
    return {state.cache + before - first * PANEL, PANEL};
}

// Calls `visit(cell, other_slot)` for the slot's value with each other one.
template <class Visit>
INLINE void visit_cells(const Buffers &state, Index slot, Index n_rows, Visit visit) {
    Index own = slot / PANEL * PANEL;
    for (Index first = 0; first < own; first += PANEL) {
        double *cells = panel_of_cache(state, first)[slot];
        UNROLLED for (Index n = 0; n < PANEL; n++)
            visit(cells[n], first + n);
    }
    Matrix<double> panel = panel_of_cache(state, own);
    for (Index n = own; n < slot; n++) visit(panel[slot][n - own], n);
    for (Index n = slot + 1; n < n_rows; n++) visit(panel[n][slot - own], n);
}

void write_to_cache(const Buffers &state, Index slot, Index n_rows,
                    const double *__restrict values) {
    visit_cells(state, slot, n_rows, [values](double &cell, Index n) { cell = values[n]; });
}

void read_from_cache(const Buffers &state, Index slot, Index n_rows, double *__restrict values) {
    visit_cells(state, slot, n_rows, [values](double &cell, Index n) { values[n] = cell; });
    values[slot] = 0;
}

// The newest row has the age 0.
INLINE Index slot_of(const Buffers &state, Index age) {
    Index slot = state.progress->next_slot - 1 - age;
    return slot < 0 ? slot + state.capacity : slot;
}

// Computes some of the rows that the cache lacks, to the digits that the row step would have given.
void fill_cache(const Buffers &state, Index most) {
    Index n_rows = state.progress->n_rows, first = state.progress->n_cached;
    if (first == n_rows) return;
    Index stop = state.progress->n_cached = std::min(first + most, n_rows);
    std::vector<double> scratch(2 * state.n_features);
    Matrix<double> probes{scratch.data(), state.n_features};
    for (Index age = first; age < stop; age += 2) {
        Index slots[] = {slot_of(state, age), slot_of(state, std::min(age + 1, stop - 1))};
        for (Index i : {0, 1}) {
            for (Index f = 0; f < state.n_features; f++)
                probes[i][f] = point_in(state, slots[i], f);
        }
        find_distances(state, 0, n_rows, probes, 2, state.work);
        for (Index i : {0, 1}) {
            expm1_of_multiple(state.work[i], n_rows, -state.gamma);
            write_to_cache(state, slots[i], n_rows, state.work[i]);
        }
    }
}

} // namespace
