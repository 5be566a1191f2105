// `solve` of window/update.py, with `rayleigh_ritz` of ritz.py inside it. Read those first.
// The span is that of the window's directions and a polish's residuals.
#pragma once

#include "align.h"
#include "eigen.h"
#include "polish.h"

namespace {

constexpr Index CHUNK = 240;            // slots, whose values stay in the cache while they are used
constexpr double MOST_ASYMMETRY = 1e-9; // as in window/state.py
constexpr double NULL_AXIS = 1e-14;     // of the largest squared length, as in `rayleigh_ritz`

// The coefficients or the scores of a span, each less a multiple of the mean's.
struct Centring {
    std::vector<const double *> vectors;
    std::vector<double> multiples;
    const double *of_mean;

    void copy_chunk(Index start, Index width, Table &chunk) const {
        const double *mean = of_mean + start;
        for (Index i = 0; i < chunk.n_rows; i++) {
            const double *source = vectors[i] + start, multiple = multiples[i];
            double *target = chunk[i];
            for (Index n = 0; n < width; n += STEP)
                store(target + n, load(source + n) - multiple * load(mean + n));
        }
    }
};

Index count_above(const std::vector<double> &falling, double floor) {
    Index count = 0;
    while (count < Index(falling.size()) && falling[count] > floor) count++;
    return count;
}

class Solver {
  public:
    Solver(const Buffers &state, const Polish &polish, Solution &solution)
        : state(state), solution(solution), n_rows(state.progress->n_rows),
          count(round_up(n_rows, PANEL)), size(state.rank + 1 + polish.n_residuals),
          magnitude(state.progress->magnitude),
          residuals(spread_over_slots(state, polish, polish.residuals)),
          residual_scores(complete_scores(state, polish, residuals)), metric(size, size),
          means(size) {
        for (Index i = 0; i < size; i++) {
            Index extra = i - state.rank - 1;
            const double *own = extra < 0 ? state.coefficients[i] : residuals[extra];
            coefficients.vectors.push_back(own);
            coefficients.multiples.push_back(long_sum(own, count));
            // The scores of the window's own directions belong to their centred coefficients
            // already.
            scores.multiples.push_back(extra < 0 ? 0 : coefficients.multiples[i]);
            scores.vectors.push_back(extra < 0 ? state.scores[i] : residual_scores[extra]);
        }
        coefficients.of_mean = state.weights, scores.of_mean = state.with_mean;
    }

    void solve() {
        measure_metric();
        Table whitening = whiten();
        Table covariance = measure_covariance(whitening);
        Spectrum found = decompose(covariance, true);
        is_finite &= found.values.empty() || std::isfinite(found.values[0]);
        double heaviest = state.weights[largest_entry(state.weights, n_rows)];
        solution.n_found = count_above(found.values, RANK_FLOOR * magnitude * heaviest);
        std::copy_n(found.values.data(), solution.n_found, solution.variances);
        Table mixing(solution.n_found, size);
        multiply<SET, PRODUCT, double>(found.vectors, whitening, mixing, mixing.n_rows,
                                       whitening.n_rows, mixing.width());

        // The old components, in terms of the new.
        Table old_mixing(state.rank, size);
        for (Index k = 0; k < state.rank; k++)
            std::copy_n(state.mixing[k], state.rank + 1, old_mixing[k]);
        Table coordinates = times_transpose(times(old_mixing, metric), mixing);
        bool is_polish = residuals.n_rows > 0;
        solution.deficit_before = is_polish ? guess_deficit_before(coordinates) : 0;
        solution.is_consistent = keep_components(mixing, coordinates) && is_finite;
        solution.is_aligned = state.n_aligned && realign(coordinates);
    }

  private:
    const Buffers &state;
    Solution &solution;
    const Index n_rows, count, size; // `count` is `n_rows` with the padding
    const double magnitude;
    Table residuals, residual_scores, metric;
    std::vector<double> means; // of the scores
    Centring coefficients, scores;
    bool is_finite = true;

    void measure_metric() {
        Table left(size, CHUNK), right(size, CHUNK);
        for (Index start = 0; start < count; start += CHUNK) {
            Index width = std::min(CHUNK, count - start);
            coefficients.copy_chunk(start, width, left), scores.copy_chunk(start, width, right);
            add_dots(left, right, metric, width);
            for (Index i = 0; i < size; i++)
                means[i] += long_dot(right[i], state.weights + start, width);
        }
        for (Index i = 0; i < size; i++) {
            for (Index j = 0; j < i; j++)
                metric[i][j] = metric[j][i] = (metric[i][j] + metric[j][i]) / 2;
        }
    }

    Table whiten() {
        Table copy(size, size);
        std::copy_n(metric.data, size * metric.stride, copy.data);
        Spectrum axes = decompose(copy, true);
        is_finite &= std::isfinite(axes.values[0]);
        double floor = std::max(RANK_FLOOR * magnitude, NULL_AXIS * std::max(axes.values[0], 0.0));
        Table whitening(count_above(axes.values, floor), size);
        for (Index k = 0; k < whitening.n_rows; k++)
            set_multiple(whitening[k], 1 / std::sqrt(axes.values[k]), axes.vectors[k],
                         whitening.width());
        return whitening;
    }

    Table measure_covariance(const Table &whitening) {
        Index rank = whitening.n_rows;
        Table chunk(size, CHUNK), spread(rank, CHUNK), roots(1, CHUNK), covariance(rank, rank);
        for (Index start = 0; start < count; start += CHUNK) {
            Index width = std::min(CHUNK, count - start);
            scores.copy_chunk(start, width, chunk);
            for (Index n = 0; n < width; n++) roots[0][n] = std::sqrt(state.weights[start + n]);
            for (Index i = 0; i < size; i++) {
                double *own = chunk[i], *root = roots[0], mean = means[i];
                for (Index n = 0; n < width; n += STEP)
                    store(own + n, (load(own + n) - mean) * load(root + n));
            }
            multiply<SET, PRODUCT, double>(whitening, chunk, spread, rank, size, width);
            add_dots(spread, spread, covariance, width, true);
        }
        for (Index i = 0; i < rank; i++) {
            for (Index j = 0; j < i; j++) covariance[j][i] = covariance[i][j];
        }
        return covariance;
    }

    // As `build_state`, and then `is_inconsistent`. Returns whether the result is consistent.
    bool keep_components(const Table &mixing, const Table &coordinates) {
        Index rank = std::min(solution.n_found, solution.n_tracked);
        Matrix<double> new_coefficients = solution.vectors.from(N_LEADING_VECTORS);
        Matrix<double> new_scores = new_coefficients.from(rank + 1);
        Table chunk(size, CHUNK), left(rank, CHUNK), right(rank, CHUNK), products(rank, rank);
        for (Index start = 0; start < count; start += CHUNK) {
            Index width = std::min(CHUNK, count - start);
            coefficients.copy_chunk(start, width, chunk);
            multiply<SET, PRODUCT, double>(mixing, chunk, left, rank, size, width);
            scores.copy_chunk(start, width, chunk);
            multiply<SET, PRODUCT, double>(mixing, chunk, right, rank, size, width);
            add_dots(left, right, products, width);
            for (Index k = 0; k < rank; k++) {
                std::copy_n(left[k], width, new_coefficients[k] + start);
                std::copy_n(right[k], width, new_scores[k] + start);
            }
        }

        Table weights = rounding_weights(state);
        for (Index k = 0; k < rank; k++) {
            double length = rounding_length(new_coefficients[k], weights);
            double agreement = k < state.rank ? coordinates[k][k] : largest_score(new_scores[k]);
            solution.lengths[k] = agreement < 0 ? -length : length;
            set_multiple(new_coefficients[k], 1 / length, new_coefficients[k], count);
            set_multiple(new_scores[k], 1 / length, new_scores[k], count);
        }
        double largest = 0, asymmetry = 0;
        for (Index i = 0; i < rank; i++) {
            for (Index j = 0; j < rank; j++) {
                double scale = std::abs(solution.lengths[i] * solution.lengths[j]);
                largest = std::max(largest, std::abs(products[i][j]) / scale);
                asymmetry = std::max(asymmetry, std::abs(products[i][j] - products[j][i]) / scale);
            }
        }
        return asymmetry <= MOST_ASYMMETRY * (magnitude + largest);
    }

    // Only where the mean and the number of components stay. Anything else is left to NumPy.
    bool realign(const Table &coordinates) {
        Index count = std::min(state.rank, state.n_aligned);
        Index n_kept = std::min({solution.n_found, solution.n_tracked, state.n_aligned});
        if (state.progress->unfinished || n_kept != count) return false;
        Table overlaps(count, count);
        for (Index k = 0; k < count; k++) {
            for (Index old = 0; old < count; old++)
                overlaps[k][old] = std::copysign(1, solution.lengths[k]) * coordinates[old][k];
        }
        return Aligner(state, solution.alignment).follow(overlaps);
    }

    // The one furthest from the mean, less the mean.
    double largest_score(const double *own) const {
        double mean = long_dot(own, state.weights, count), largest = 0;
        for (Index n = 0; n < n_rows; n++) {
            if (std::abs(own[n] - mean) > std::abs(largest)) largest = own[n] - mean;
        }
        return largest;
    }

    // As `deficit_before` in window/polish.py.
    double guess_deficit_before(const Table &coordinates) const {
        Index rank = state.rank, n_found = solution.n_found;
        const double *variances = solution.variances;
        Table images(rank, n_found), model(rank + n_found, rank + n_found);
        for (Index k = 0; k < rank; k++) {
            for (Index j = 0; j < n_found; j++) images[k][j] = coordinates[k][j] * variances[j];
        }
        Table inside = times_transpose(images, coordinates), explained = times(inside, coordinates);
        for (Index k = 0; k < rank; k++) {
            for (Index j = 0; j <= k; j++) model[k][j] = model[j][k] = inside[k][j];
            for (Index j = 0; j < n_found; j++)
                model[k][rank + j] = model[rank + j][k] = images[k][j] - explained[k][j];
        }
        double outside =
            n_found >= state.n_tracked && state.n_tracked > 0 ? variances[state.n_tracked - 1] : 0;
        for (Index j = 0; j < n_found; j++) model[rank + j][rank + j] = outside;

        std::vector<double> values = decompose(model, false).values;
        double held = 0, modelled = 0, gained = 0;
        for (Index k = 0; k < std::min(solution.n_wanted, rank + n_found); k++) {
            held += k < rank ? inside[k][k] : 0;
            gained += k < n_found ? variances[k] : 0;
            modelled += values[k];
        }
        if (!(held > 0)) return 0;
        return std::clamp(std::max(2 * (1 - held / modelled), 1 - held / gained), 0.0, 1.0);
    }
};

void solve(const Buffers &state, const Polish &polish, Solution &solution) {
    Solver(state, polish, solution).solve();
}

} // namespace
