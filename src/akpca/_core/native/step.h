// The five stages of window/update.py for one row. Read that file first.
//
// Turning the directions into components costs O(N q²), so the loop turns only the small `mixing`
// matrix. Its eigenproblem is posed in a frame of q + 2 vectors: the components, then the leaver
// and the arrival, both less the new mean. Matrices hold one vector in each row.
//
// Whatever is delicate, such as a change of rank, the loop leaves `unfinished` for `update.solve`.
#pragma once

#include "exchange.h"
#include "small.h"

namespace {

// Of each direction: its coefficient on the leaver; its products and covariances with the two rows.
enum { SHARE, ON_OLD, ON_NEW, COVARIANCE_OLD, COVARIANCE_NEW, N_MEASURES };

constexpr Index STRETCH = 512; // values that stay in the nearest cache while all directions pass
constexpr double RANK_FLOOR = 1e-12, REBUILD_RATIO = 1e6; // as in ritz.py and window/state.py
constexpr double IN_SPAN = 1e-11;   // of κ: a squared residual below it is rounding
constexpr double SAFE_PIVOT = 1e-8; // of κ: only a squared residual above it can be normalised
constexpr double CANCELLING =
    1e-7; // of κ²: below it, that residual times the last variance has few digits
constexpr double NEGLIGIBLE = 1e-3; // of a squared length, or of the last wanted variance
// How far from orthonormal a wanted or a spare component may be, and more for each κ / eigenvalue.
constexpr double SKEW = 1e-8, SKEW_OF_SPARE = 1e-4, SKEW_OF_FAINT = 1e-13;
constexpr double VARIANCE_ERROR =
    1e-2;                         // of a component's own, or of the last wanted one's if larger
constexpr Index CHECK_EVERY = 16; // rows; but every row while a component is faint
constexpr double FAINT = 1e-5;    // of κ

// One row's place and weight, and products about the origin of feature space.
struct Exchange {
    Index slot, n_rows, count; // `count` is `n_rows` with the padding
    double entering;           // the arrival's weight
    double leaving;            // the weight that the leaver would have had
    double kept;               // the share of their weight that the other rows keep
    double old_with_old, old_with_new, old_with_mean, mean_norm, mean_diagonal;
};

// The leaver and the arrival, less the new mean.
struct Centred {
    double old_with_mean, new_with_mean, old_with_old, old_with_new, new_with_new;
};

class Stepper {
  public:
    Stepper(const Buffers &state, const Batch &batch)
        : state(state), progress(*state.progress), rank(state.rank), size(rank + 1),
          stride(round_up(rank + 2, STEP)), n_wanted(batch.n_wanted), lapack(batch.lapack),
          scratch((N_MATRICES * (rank + 2) + 2 * N_MEASURES + N_VECTORS) * stride), order(size),
          kernel_rows(state, batch) {
        Small next{scratch.data(), stride};
        for (Small *matrix : {&mixing, &covariance, &axes, &rotated, &leading, &matrix, &vectors,
                              &spare, &other_spare}) {
            *matrix = next, next.data = next[rank + 2];
        }
        for (Small *measures : {&of_directions, &known})
            *measures = next, next.data = next[N_MEASURES];
        for (double **vector : {&multipliers, &amounts, &parallel, &values, &shift, &old_scores,
                                &new_scores, &products}) {
            *vector = next.data, next.data = next[1];
        }
        for (Index k = 0; k < rank; k++) std::copy_n(state.mixing[k], size, mixing[k]);
    }

    ~Stepper() {
        for (Index k = 0; k < rank; k++) std::copy_n(mixing[k], size, state.mixing[k]);
    }

    // Scores and learns one row, and returns what is left to do.
    Unfinished step(const Batch &batch, Index row) {
        replace(batch, row);
        centre();
        downdate();
        score(batch.results[row]);
        if (has_lost_precision()) return REBUILD;
        double outside = extend();
        if (outside < 0) return SOLVE;
        if (rank == 0) return NOTHING;
        if (!solve(outside) || !is_sound()) return SOLVE;
        progress.accumulated_error += estimate_error(outside);
        return NOTHING;
    }

  private:
    static constexpr Index N_MATRICES = 9, N_VECTORS = 8;
    const Buffers &state;
    Progress &progress;
    const Index rank, size, stride, n_wanted;
    const Eigensolver lapack;
    Scratch<double> scratch;
    std::vector<Index> order;
    KernelRows kernel_rows;
    Exchange exchange{};
    Centred centred{};
    Small mixing;
    Small of_directions, known; // the measures of the directions, and those of the components
    Small covariance;           // among the frame's vectors
    Small axes;                 // an orthonormal basis to solve within
    Small leading;              // the new components
    Small rotated, matrix, vectors, spare, other_spare;
    double *multipliers, *amounts, *parallel, *values, *shift, *old_scores, *new_scores, *products;

    // Lets the row take the oldest slot, and moves the mean with it.
    void replace(const Batch &batch, Index row) {
        Index slot = exchange.slot = progress.next_slot;
        Index n_rows = exchange.n_rows = progress.n_rows =
            std::max<Index>(progress.n_rows, slot + 1);
        exchange.count = round_up(n_rows, PANEL);
        progress.next_slot = (slot + 1) % state.capacity;
        progress.n_seen++, progress.n_steps++;
        std::copy_n(batch.rows[row], state.n_features, state.rows[slot]);
        kernel_rows.enter(row, slot, n_rows);
        clear_padding(state.work[NEW]), clear_padding(state.work[OLD]);

        double decay = state.log_decay;
        exchange.entering = decay ? std::expm1(decay) / std::expm1(n_rows * decay) : 1.0 / n_rows;
        move_mean();
        progress.magnitude = std::max(
            {progress.magnitude, std::abs(state.diagonal[slot]), std::abs(state.with_mean[slot])});
    }

    // Takes the new mean off the leaver and the arrival, and finds their covariances.
    void centre() {
        double *fresh = state.work[NEW], *old = state.work[OLD], *arrival = state.work[ARRIVAL];
        const double *weights = state.weights, *with_mean = state.with_mean;
        Index slot = exchange.slot, count = exchange.count;
        double old_with_mean = exchange.old_with_mean - exchange.mean_norm;
        double new_with_mean = with_mean[slot] - exchange.mean_norm;
        Doubles old_old{}, old_new{}, new_new{};
        for (Index n = 0; n < count; n += STEP) {
            Doubles weight = load(weights + n), mean = load(with_mean + n);
            Doubles leaves = load(old + n) - mean - old_with_mean,
                    arrives = load(fresh + n) - mean - new_with_mean;
            store(old + n, leaves), store(arrival + n, arrives);
            old_old += weight * leaves * leaves;
            old_new += weight * leaves * arrives;
            new_new += weight * arrives * arrives;
        }
        covariance[rank][rank] = total(old_old), covariance[size][size] = total(new_new);
        covariance[rank][size] = covariance[size][rank] = total(old_new);
        double old_with_old = exchange.old_with_old - exchange.old_with_mean - old_with_mean;
        centred = {old_with_mean, new_with_mean, old_with_old, old[slot], arrival[slot]};
    }

    // Takes the leaver out of the directions, and puts the arrival in the one that can be spared.
    void downdate() {
        pass_over_directions(free_a_direction(mixing, rank, spare, multipliers, order.data()));
        for (Index measure = 0; measure < N_MEASURES; measure++) {
            for (Index k = 0; k < rank; k++)
                known[measure][k] = dot(of_directions[measure], mixing[k], stride);
        }
    }

    // Makes orthonormal axes: the downdated components, and the arrival's part outside them.
    // Returns that part's squared length, or -1 if this is too delicate to do here.
    double extend() {
        Index leaver = rank, arrival = size;
        clear(axes.data, rank * stride);
        for (Index k = 0; k < rank; k++) axes[k][k] = 1;
        set_multiple(amounts, -1, known[SHARE], stride);
        if (!lean(known[ON_OLD], leaver, centred.old_with_old)) return -1;
        for (Index k = 0; k < rank; k++) {
            parallel[k] =
                dot(known[ON_NEW], axes[k], stride) + axes[k][leaver] * centred.old_with_new;
        }
        double outside = centred.new_with_new - dot(parallel, parallel, stride),
               magnitude = progress.magnitude;
        if (outside > SAFE_PIVOT * magnitude && rank >= state.n_tracked) {
            set_last_axis(1 / std::sqrt(outside));
            return outside;
        }

        double negligible = rank >= n_wanted ? NEGLIGIBLE * state.variances[n_wanted - 1] : 0;
        if (outside > std::max(IN_SPAN * magnitude, std::min(negligible, SAFE_PIVOT * magnitude)))
            return -1;
        // An arrival within the span adds no axis, but takes its share of the coefficients.
        for (Index k = 0; k < rank; k++)
            amounts[k] = exchange.entering * parallel[k] / covariance[k][k];
        if (!lean(parallel, arrival, centred.new_with_new)) return -1;
        set_last_axis(0);
        return 0;
    }

    // Finds the components within the axes, and keeps the first as weights on the directions.
    // Returns false, with nothing changed, if the axes prove not to be orthonormal.
    bool solve(double outside) {
        // The frame's vectors as weights on the directions: the components, nothing, and the last.
        Small in_directions = mixing;
        in_directions[size][rank] = 1;
        Small transposed = spare;
        clear(transposed.data, (rank + 2) * stride);
        for (Index k = 0; k < size; k++) {
            for (Index f = 0; f < rank + 2; f++) transposed[f][k] = axes[k][f];
        }
        multiply(axes, covariance, rotated, size, rank + 2, stride);
        multiply(rotated, transposed, matrix, size, rank + 2, stride);
        double weight = outside * state.variances[rank - 1];
        if (0 < weight && weight < CANCELLING * progress.magnitude * progress.magnitude) {
            multiply(axes, in_directions, spare, size, rank + 2, stride);
            if (!measure_last_axis(spare)) return false;
        }

        if (lapack) {
            if (!diagonalise(lapack, matrix, size, values)) return false;
            multiply(matrix, axes, rotated, size, size, stride);
        } else {
            diagonalise_by_hand();
        }
        keep_leading(values, rotated, rank, state.variances, leading, order.data());
        multiply(leading, in_directions, spare, rank, rank + 2, stride);
        std::copy_n(spare.data, rank * stride, mixing.data);
        return true;
    }

    // Finds the `values` of the `matrix`, and its eigenvectors in the frame as `rotated`.
    void diagonalise_by_hand() {
        rotate_close_pairs(matrix, size, axes, SMALL_ANGLE, MOST_SWEEPS);
        if (perturb(matrix, size, vectors, values, spare, other_spare)) {
            return multiply(vectors, axes, rotated, size, size, stride);
        }
        rotate_close_pairs(matrix, size, axes, LAST_ANGLE, MOST_LAST_SWEEPS);
        for (Index k = 0; k < size; k++) values[k] = matrix[k][k];
        std::copy_n(axes.data, size * stride, rotated.data);
    }

    void clear_padding(double *vector) const {
        std::fill(vector + exchange.n_rows, vector + exchange.count, 0.0);
    }

    void move_mean() {
        const double *fresh = state.work[NEW], *old = state.work[OLD];
        double *weights = state.weights, *with_mean = state.with_mean, *diagonal = state.diagonal;
        Index slot = exchange.slot, count = exchange.count;
        double entering = exchange.entering, leaving = weights[slot],
               kept = (1 - entering) / (1 - leaving);
        exchange.kept = kept, exchange.leaving = kept * leaving;
        exchange.old_with_old = diagonal[slot], exchange.old_with_new = old[slot];
        weights[slot] = entering / kept, diagonal[slot] = fresh[slot];
        Doubles new_with_mean{}, old_with_mean{}, mean_norm{}, mean_diagonal{};
        for (Index n = 0; n < count; n += STEP) {
            Doubles weight = kept * load(weights + n), arrives = load(fresh + n),
                    leaves = load(old + n);
            store(weights + n, weight);
            store(with_mean + n,
                  kept * (load(with_mean + n) - leaving * leaves) + entering * arrives);
            new_with_mean += weight * arrives;
            old_with_mean += weight * leaves;
        }
        with_mean[slot] = total(new_with_mean);
        for (Index n = 0; n < count; n += STEP) {
            mean_norm += load(weights + n) * load(with_mean + n);
            mean_diagonal += load(weights + n) * load(diagonal + n);
        }
        exchange.old_with_mean = total(old_with_mean);
        exchange.mean_norm = total(mean_norm), exchange.mean_diagonal = total(mean_diagonal);
    }

    // Folds the pivot into the others, measures and downdates them, and stores the arrival last.
    void pass_over_directions(Index pivot) {
        Matrix<double> coefficients = state.coefficients, scores = state.scores,
                       measured = of_directions;
        double *pivot_coefficients = coefficients[rank], *pivot_scores = scores[rank];
        Index slot = exchange.slot, count = exchange.count;
        if (pivot != rank) {
            rotate(coefficients[pivot], pivot_coefficients, 0, 1, count);
            rotate(scores[pivot], pivot_scores, 0, 1, count);
        }
        for (Index i = 0; i < rank; i++) {
            measured[SHARE][i] = coefficients[i][slot] + multipliers[i] * pivot_coefficients[slot];
            coefficients[i][slot] = -multipliers[i] * pivot_coefficients[slot];
            measured[ON_OLD][i] = scores[i][slot] + multipliers[i] * pivot_scores[slot];
            measured[ON_NEW][i] = measured[SHARE][i] * exchange.old_with_new;
            measured[COVARIANCE_OLD][i] = measured[COVARIANCE_NEW][i] = 0;
        }
        for (Index start = 0; start < count; start += STRETCH) {
            Index i = 0, stop = std::min(start + STRETCH, count);
            for (; i + 4 <= rank; i += 4) downdate_coefficients<4>(i, start, stop);
            for (; i < rank; i++) downdate_coefficients<1>(i, start, stop);
        }
        for (Index i = 0; i < rank; i++)
            scores[i][slot] = measured[ON_NEW][i] - multipliers[i] * pivot_scores[slot];
        for (Index start = 0; start < count; start += STRETCH) {
            Index i = 0, stop = std::min(start + STRETCH, count);
            for (; i + 2 <= rank; i += 2) downdate_scores<2>(i, start, stop);
            for (; i < rank; i++) downdate_scores<1>(i, start, stop);
        }
        const double *arrival = state.work[ARRIVAL];
        double new_with_mean = centred.new_with_mean;
        for (Index n = 0; n < count; n += STEP)
            store(pivot_scores + n, load(arrival + n) + new_with_mean);
        set_multiple(pivot_coefficients, -1, state.weights, count);
        pivot_coefficients[slot] += 1;
        for (Index i = 0; i < size; i++) clear_padding(scores[i]);
    }

    // Several directions at once, which share the loads of the other vectors.
    template <int GROUP> void downdate_coefficients(Index first, Index start, Index stop) {
        const double *pivot = state.coefficients[rank], *fresh = state.work[NEW],
                     *weights = state.weights;
        double *own[GROUP], multiplier[GROUP], share[GROUP];
        Doubles with_new[GROUP] = {};
        UNROLLED for (int i = 0; i < GROUP; i++) {
            own[i] = state.coefficients[first + i];
            multiplier[i] = multipliers[first + i], share[i] = of_directions[SHARE][first + i];
        }
        for (Index n = start; n < stop; n += STEP) {
            Doubles folded = load(pivot + n), arrives = load(fresh + n), weight = load(weights + n);
            UNROLLED for (int i = 0; i < GROUP; i++) {
                Doubles value = load(own[i] + n) + multiplier[i] * folded;
                with_new[i] += value * arrives;
                store(own[i] + n, value + share[i] * weight);
            }
        }
        UNROLLED for (int i = 0; i < GROUP; i++)
            of_directions[ON_NEW][first + i] += total(with_new[i]);
    }

    template <int GROUP> void downdate_scores(Index first, Index start, Index stop) {
        const double *pivot = state.scores[rank], *weights = state.weights;
        const double *leaver = state.work[OLD], *arrival = state.work[ARRIVAL];
        double *own[GROUP], multiplier[GROUP], share[GROUP], old_with_mean = centred.old_with_mean;
        Doubles mean[GROUP] = {}, with_old[GROUP] = {}, with_new[GROUP] = {};
        UNROLLED for (int i = 0; i < GROUP; i++) {
            own[i] = state.scores[first + i];
            multiplier[i] = multipliers[first + i], share[i] = of_directions[SHARE][first + i];
        }
        for (Index n = start; n < stop; n += STEP) {
            Doubles folded = load(pivot + n), weight = load(weights + n), leaves = load(leaver + n);
            Doubles on_old = weight * leaves, on_new = weight * load(arrival + n),
                    uncentred = leaves + old_with_mean;
            UNROLLED for (int i = 0; i < GROUP; i++) {
                Doubles value = load(own[i] + n) + multiplier[i] * folded;
                mean[i] += value * weight;
                with_old[i] += value * on_old;
                with_new[i] += value * on_new;
                store(own[i] + n, value - share[i] * uncentred);
            }
        }
        UNROLLED for (int i = 0; i < GROUP; i++) {
            of_directions[ON_OLD][first + i] -= total(mean[i]);
            of_directions[ON_NEW][first + i] -= total(mean[i]);
            of_directions[COVARIANCE_OLD][first + i] += total(with_old[i]);
            of_directions[COVARIANCE_NEW][first + i] += total(with_new[i]);
        }
    }

    // Scores the arrival as the old model would, and adds both rows to the frame's covariance.
    void score(double *result) {
        // The new mean lies ahead × arrival − behind × leaver on from the old.
        double ahead = exchange.entering / exchange.kept, behind = exchange.leaving / exchange.kept;
        for (Index k = 0; k < rank; k++) {
            shift[k] = ahead * known[ON_NEW][k] - behind * known[ON_OLD][k];
            old_scores[k] = known[ON_OLD][k] + shift[k];
            new_scores[k] = known[ON_NEW][k] + shift[k];
        }
        double t2 = 0, spe = (1 + ahead) * (1 + ahead) * centred.new_with_new +
                             behind * behind * centred.old_with_old;
        spe -= 2 * (1 + ahead) * behind * centred.old_with_new;
        for (Index k = 0; k < std::min(rank, n_wanted); k++) {
            result[k] = new_scores[k];
            t2 += new_scores[k] * new_scores[k] / state.variances[k];
            spe -= new_scores[k] * new_scores[k];
        }
        result[n_wanted] = t2, result[n_wanted + 1] = std::max(spe, 0.0);

        for (Index k = 0; k < rank; k++) {
            double gain = exchange.entering * new_scores[k],
                   loss = exchange.leaving * old_scores[k], moved = shift[k];
            for (Index j = 0; j < stride; j += STEP) {
                store(covariance[k] + j, gain * load(new_scores + j) - loss * load(old_scores + j) -
                                             moved * load(shift + j));
            }
            covariance[k][k] += exchange.kept * state.variances[k];
            covariance[k][rank] = covariance[rank][k] = known[COVARIANCE_OLD][k];
            covariance[k][size] = covariance[size][k] = known[COVARIANCE_NEW][k];
        }
    }

    // As `lost_precision` in window/state.py.
    bool has_lost_precision() const {
        double variance = exchange.mean_diagonal - exchange.mean_norm;
        double extent = std::abs(exchange.mean_diagonal) + std::abs(exchange.mean_norm);
        return progress.magnitude >
               std::max(std::min(state.rebuild_ratio * variance, 10 * REBUILD_RATIO * extent), 0.0);
    }

    // Adds amounts[k] times frame vector `row` to each of the orthonormal axes, and keeps them so.
    // Only their combination along `amounts` changes. False if that one all but vanishes.
    bool lean(const double *overlaps, Index row, double norm) {
        double squared = dot(amounts, amounts, stride), along = dot(amounts, overlaps, stride);
        if (squared == 0) return true;
        double length = (1 + along) * (1 + along) +
                        squared * std::max(norm - dot(overlaps, overlaps, stride), 0.0);
        if (length < NEGLIGIBLE) return false;
        double inverse = 1 / std::sqrt(length), *change = axes[rank]; // that axis is not yet in use
        set_multiple(products, ((1 + along) * inverse - 1) / squared, amounts, stride);
        add_multiple(products, -inverse, overlaps, stride);
        combine(products, rank, axes, change, stride);
        change[row] += inverse;
        for (Index k = 0; k < rank; k++) add_multiple(axes[k], amounts[k], change, stride);
        return true;
    }

    // Makes it the arrival's part outside the others, times `scale`.
    void set_last_axis(double scale) {
        combine(parallel, rank, axes, axes[rank], stride);
        axes[rank][size] -= 1;
        set_multiple(axes[rank], -scale, axes[rank], stride);
    }

    // Takes its covariances from the window, unless it is skewed. `weighed` are the axes as weights
    // on the directions. Where the arrival lies almost within the components, the frame gives those
    // as small differences of large numbers. Their rounding would enter as a spare component.
    bool measure_last_axis(Small weighed) {
        double *scores = state.work[NEW];
        Index count = exchange.count;
        combine(weighed[rank], size, state.scores, scores, count);
        for (Index i = 0; i < size; i++) products[i] = dot(scores, state.coefficients[i], count);
        for (Index k = 0; k < size; k++) {
            if (std::abs(dot(weighed[k], products, stride) - (k == rank)) > NEGLIGIBLE)
                return false;
        }
        double mean = dot(scores, state.weights, count);
        for (Index n = 0; n < count; n += STEP)
            store(scores + n, (load(scores + n) - mean) * load(state.weights + n));
        for (Index i = 0; i < size; i++) products[i] = dot(scores, state.scores[i], count);
        for (Index k = 0; k < size; k++)
            matrix[k][rank] = matrix[rank][k] = dot(weighed[k], products, stride);
        return true;
    }

    // The deficit that this step probably added. Turning towards the arrival, or away from the
    // leaver, is right only to first order. Its cost grows with the variance outside the
    // components.
    double estimate_error(double outside) const {
        double left_out =
            std::max(centred.old_with_old - dot(known[ON_OLD], known[ON_OLD], stride), 0.0);
        left_out *= state.variances[rank - 1] / 2;
        double discarded = std::max(outside * values[order[rank]], 0.0), cost = 0, held = 0;
        for (Index k = 0; k < std::min(rank, n_wanted); k++) {
            cost += leading[k][size] * leading[k][size] * discarded +
                    known[SHARE][k] * known[SHARE][k] * left_out;
            held += state.variances[k];
        }
        return held > 0 ? cost / (2 * held) : 0;
    }

    // Whether the components are above rounding, orthonormal, and of the variance that they state.
    // Each step takes them to be, and can magnify the error if they are not. So mixtures of them
    // all are measured on the window, and held against what they should be.
    bool is_sound() {
        const double *variances = state.variances;
        double rounding = progress.magnitude * exchange.entering, faintest = variances[rank - 1];
        if (!(faintest > RANK_FLOOR * rounding)) return false;
        if (progress.n_seen % CHECK_EVERY && faintest > FAINT * progress.magnitude) return true;
        double *shares = amounts, *coefficients = state.work[NEW], *scores = state.work[OLD];
        Index count = exchange.count;
        for (Index k = 0; k < rank; k++) {
            double allowed = k < n_wanted ? SKEW : SKEW_OF_SPARE;
            shares[k] = 1 / std::sqrt(allowed + SKEW_OF_FAINT * rounding / variances[k]);
        }
        combine(shares, rank, mixing, products, stride);
        combine(products, size, state.coefficients, coefficients, count);
        combine(products, size, state.scores, scores, count);
        if (!(std::abs(dot(coefficients, scores, count) - dot(shares, shares, stride)) <= rank))
            return false;

        double least = variances[std::min(n_wanted, rank) - 1] + IN_SPAN * progress.magnitude,
               stated = 0;
        for (Index k = 0; k < rank; k++) {
            shares[k] = 1 / std::sqrt(std::max(variances[k], least));
            stated += shares[k] * shares[k] * variances[k];
        }
        combine(shares, rank, mixing, products, stride);
        combine(products, size, state.scores, scores, count);
        double mean = dot(scores, state.weights, count);
        Doubles variance{};
        for (Index n = 0; n < count; n += STEP) {
            Doubles deviation = load(scores + n) - mean;
            variance += load(state.weights + n) * deviation * deviation;
        }
        return std::abs(total(variance) - stated) <= VARIANCE_ERROR;
    }
};

// An empty cache is filled over so many rows, which is the least between two polishes.
constexpr Index FILLING_STEPS = 32;

// Scores and learns rows until the batch ends, a step is unfinished or a polish is due.
void run_rows(const Buffers &state, const Batch &batch) {
    Stepper stepper(state, batch);
    Progress &progress = *state.progress;
    for (Index row = 0; row < batch.n_rows; row++) {
        if (state.gram.data) fill_cache(state, state.capacity / FILLING_STEPS + 1);
        progress.unfinished = stepper.step(batch, row);
        bool is_astray = progress.accumulated_error > batch.tol;
        if (progress.unfinished || (is_astray && progress.n_seen >= batch.earliest_polish_at))
            return;
    }
}

} // namespace
