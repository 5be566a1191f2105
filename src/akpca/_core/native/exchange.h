// The kernel values of each row that arrives and of the one that it replaces.
#pragma once

#include "cache.h"

namespace {

// Rows of `work`: the two rows' kernel values, and the same centred and weighted.
enum { NEW, OLD, WEIGHTED_NEW, WEIGHTED_OLD };

// Reading the window takes longer than the sums on it, so distances are found for several rows at
// once. They have the same digits as if each had been found on its own.
constexpr Index LOOKAHEAD = 6;

class KernelRows {
  public:
    KernelRows(const Buffers &state, const Batch &batch)
        : state(state), batch(batch),
          most_ahead(std::min({LOOKAHEAD, batch.n_rows, state.capacity})),
          scratch((most_ahead > 1 ? 2 * most_ahead * state.work.stride : 0) +
                  (2 * most_ahead + 2) * state.n_features) {
        Index n_kept = most_ahead > 1 ? 2 * most_ahead : 0;
        distances = {scratch.data(), state.work.stride};
        probes = {distances[n_kept], state.n_features}, probes_ahead = probes.from(2);
    }

    // Puts the row's point into its slot, and fills the first two rows of `work`.
    void enter(Index row, Index slot, Index n_rows) {
        std::copy_n(batch.points[row], state.n_features, probes[NEW]);
        bool is_radial = !batch.given.data && (state.branch == RBF || state.branch == LAPLACIAN);
        if (is_radial && n_rows == state.capacity && most_ahead > 1 && row >= first_row + n_ahead)
            look_ahead(row, slot);
        for (Index f = 0; f < state.n_features; f++) {
            probes[OLD][f] = std::exchange(point_in(state, slot, f), probes[NEW][f]);
        }
        if (is_radial) {
            find_radial(row, slot, n_rows);
        } else if (batch.given.data) {
            for (Index i : {NEW, OLD}) std::copy_n(batch.given[2 * row + i], n_rows, state.work[i]);
        } else {
            find_products(state, round_up(n_rows, PANEL), probes);
        }
        bool is_kept = is_radial && state.cache;
        if (is_kept) write_to_cache(state, slot, n_rows, state.work[NEW]);
        state.progress->n_cached =
            is_kept ? std::min<Index>(state.progress->n_cached + 1, n_rows) : 0;
    }

  private:
    const Buffers &state;
    const Batch &batch;
    const Index most_ahead;
    Scratch<double> scratch;
    Matrix<double> probes, probes_ahead, distances; // ahead: the arrivals, and then their leavers
    Index first_row = 0, first_slot = 0, n_ahead = 0;

    bool is_leaver_cached() const {
        return state.cache && state.progress->n_cached == state.capacity;
    }

    void look_ahead(Index row, Index slot) {
        first_row = row, first_slot = slot;
        n_ahead = std::min({most_ahead, batch.n_rows - row, state.capacity - slot});
        for (Index i = 0; i < n_ahead; i++) {
            std::copy_n(batch.points[row + i], state.n_features, probes_ahead[i]);
            for (Index f = 0; f < state.n_features; f++)
                probes_ahead[n_ahead + i][f] = point_in(state, slot + i, f);
        }
        find_distances(state, 0, state.capacity, probes_ahead,
                       is_leaver_cached() ? n_ahead : 2 * n_ahead, distances);
    }

    void find_radial(Index row, Index slot, Index n_rows) {
        Matrix<double> work = state.work;
        Index ahead = row - first_row, n_probes = is_leaver_cached() ? 1 : 2;
        bool is_known = ahead < n_ahead;
        if (is_known) {
            for (Index i = 0; i < n_probes; i++)
                std::copy_n(distances[i * n_ahead + ahead], n_rows, work[i]);
        } else {
            find_distances(state, 0, n_rows, probes, n_probes, work);
        }
        // The slots that have been taken since, and the leaver's distance from the arrival.
        find_distances(state, (is_known ? first_slot : slot) / PANEL * PANEL, slot + 1, probes, 2,
                       work);
        for (Index i = 0; i < n_probes; i++)
            expm1_of_multiple(work[i], round_up(n_rows, PANEL), -state.gamma);
        if (n_probes == 1) read_leaver(slot);
    }

    void read_leaver(Index slot) {
        double *values = state.work[OLD], with_arrival = values[slot];
        expm1_of_multiple(&with_arrival, 1, -state.gamma);
        read_from_cache(state, slot, state.capacity, values);
        values[slot] = with_arrival;
    }
};

} // namespace
