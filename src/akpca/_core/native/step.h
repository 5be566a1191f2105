// The five stages of window/update.py for one row. Read that file first.
//
// Turning the directions into components costs O(N q²), so the loop turns only the small `mixing`
// matrix. Its eigenproblem is posed in a frame of q + 2 vectors: the components, then the leaver
// and the arrival, both less the new mean. Matrices hold one vector in each row.
//
// A direction's true coefficients are the stored ones less their sum times the weights. So moving
// the mean changes no stored coefficient, and an arrival is stored as a single 1.
//
// Whatever is delicate, such as a change of rank, the loop leaves `unfinished` for `update.solve`.
#pragma once

#include "align.h"
#include "exchange.h"
#include "small.h"

namespace {

// Of each direction: its coefficient on the leaver; its products and covariances with the two rows.
enum { SHARE, ON_OLD, ON_NEW, COVARIANCE_OLD, COVARIANCE_NEW, N_MEASURES };

constexpr Index STRETCH = 1024; // values that stay in the nearest cache while all directions pass
constexpr double REBUILD_RATIO = 1e6; // as in window/state.py
constexpr double IN_SPAN = 1e-11;     // of κ: a squared residual below it is rounding
constexpr double SAFE_PIVOT = 1e-8;   // of κ: only a squared residual above it can be normalised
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
    double old_with_old, old_with_new, new_with_new;
};

class Stepper {
  public:
    Stepper(const Buffers &state, const Batch &batch)
        : state(state), progress(*state.progress), rank(state.rank), size(rank + 1),
          stride(round_up(rank + 2, STEP)), n_wanted(batch.n_wanted),
          scratch((N_MATRICES * (rank + 2) + 2 * N_MEASURES + N_VECTORS) * stride), order(size),
          kernel_rows(state, batch), aligner(state, state.alignment) {
        Small next{scratch.data(), stride};
        for (Small *matrix : {&mixing, &covariance, &vectors, &spare, &other_spare})
            *matrix = next, next.data = next[rank + 2];
        frame = {next.data, 2 * stride}, next.data = frame[rank + 2];
        for (Small *measures : {&of_directions, &known})
            *measures = next, next.data = next[N_MEASURES];
        for (double **vector : {&multipliers, &amounts, &parallel, &values, &shift, &old_scores,
                                &new_scores, &products, &change, &image, &learned_scores}) {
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
        if (aligner.is_on()) align_to_stayers(batch.results[row]);
        if (has_lost_precision()) return REBUILD;
        double outside = extend();
        if (outside < 0) return SOLVE;
        if (rank == 0) return NOTHING;
        if (!solve(outside) || !is_sound()) return SOLVE;
        if (aligner.is_on())
            aligner.move_mean(exchange.entering / (1 - exchange.entering), learned_scores);
        progress.accumulated_error += estimate_error(outside);
        return NOTHING;
    }

  private:
    static constexpr Index N_MATRICES = 7, N_VECTORS = 11;
    const Buffers &state;
    Progress &progress;
    const Index rank, size, stride, n_wanted;
    Scratch<double> scratch;
    std::vector<Index> order;
    KernelRows kernel_rows;
    Aligner aligner;
    Exchange exchange{};
    Centred centred{};
    Index pivot = 0; // the direction whose place the arrival takes
    Small mixing;
    Small of_directions, known; // the measures of the directions, and those of the components
    // Each of the frame's vectors as weights on the directions. A second half to each row follows
    // the rotations of `solve`.
    Small frame;
    Small covariance; // among the frame's vectors
    Small vectors, spare, other_spare;
    double *multipliers, *amounts, *parallel, *values, *shift, *old_scores, *new_scores, *products;
    double *change, *image;
    double *learned_scores; // of the arrival under the new components, for the aligner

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
        double *fresh = state.work[NEW], *old = state.work[OLD];
        double *weighted_old = state.work[WEIGHTED_OLD], *weighted_new = state.work[WEIGHTED_NEW];
        const double *weights = state.weights, *with_mean = state.with_mean;
        Index slot = exchange.slot, count = exchange.count;
        double old_with_mean = exchange.old_with_mean - exchange.mean_norm;
        double new_with_mean = with_mean[slot] - exchange.mean_norm;
        Doubles old_old{}, old_new{}, new_new{};
        for (Index n = 0; n < count; n += STEP) {
            Doubles weight = load(weights + n), mean = load(with_mean + n);
            Doubles of_leaver = load(old + n) - mean, leaves = of_leaver - old_with_mean;
            Doubles arrives = load(fresh + n) - mean - new_with_mean;
            store(old + n, of_leaver);
            store(weighted_old + n, weight * leaves), store(weighted_new + n, weight * arrives);
            old_old += weight * leaves * leaves;
            old_new += weight * leaves * arrives;
            new_new += weight * arrives * arrives;
        }
        covariance[rank][rank] = total(old_old), covariance[size][size] = total(new_new);
        covariance[rank][size] = covariance[size][rank] = total(old_new);
        double old_with_old = exchange.old_with_old - exchange.old_with_mean - old_with_mean;
        centred = {old_with_old, old[slot] - old_with_mean,
                   fresh[slot] - with_mean[slot] - new_with_mean};
    }

    // Takes the leaver out of the directions, and puts the arrival in the one that can be spared.
    void downdate() {
        pivot = free_a_direction(mixing, rank, spare, multipliers, order.data());
        fold_coefficients();
        downdate_coefficients();
        downdate_scores();
        for (Index measure = 0; measure < N_MEASURES; measure++) {
            for (Index k = 0; k < rank; k++)
                known[measure][k] = dot(of_directions[measure], mixing[k], stride);
        }
    }

    // Makes the frame start with orthonormal axes: the downdated components, and the arrival's part
    // outside them. Returns that part's squared length, or -1 if this is too delicate to do here.
    double extend() {
        Index leaver = rank, arrival = size;
        clear(frame.data, (rank + 2) * frame.stride);
        for (Index k = 0; k < rank; k++) std::copy_n(mixing[k], stride, frame[k]);
        frame[arrival][pivot] = 1;

        set_multiple(amounts, -1, known[SHARE], stride);
        if (!lean(known[ON_OLD], leaver, centred.old_with_old)) return -1;
        double moved = dot(change, known[ON_NEW], stride) + change[leaver] * centred.old_with_new;
        std::copy_n(known[ON_NEW], stride, parallel);
        add_multiple(parallel, moved, amounts, stride);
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
        double weight = outside * state.variances[rank - 1];
        bool has_cancelled =
            0 < weight && weight < CANCELLING * progress.magnitude * progress.magnitude;
        if (has_cancelled && !measure_last_axis()) return false;
        Small turns{frame.data + stride, frame.stride};
        for (Index k = 0; k < size; k++) turns[k][k] = 1;
        if (!find_eigenpairs()) return false;

        sort_by_falling(values, size, order.data());
        for (Index k = 0; k < rank; k++) {
            const double *vector = vectors[order[k]];
            double overlap = 0; // with the component that it succeeds, whose sign it keeps
            for (Index j = 0; j < size; j++) overlap += vector[j] * turns[j][k];
            set_multiple(spare[k], overlap < 0 ? -1 : 1, vector, stride);
        }
        if (aligner.is_on() && !align_to_components(turns, outside)) return false;
        for (Index k = 0; k < rank; k++) state.variances[k] = values[order[k]];
        multiply(spare, frame, mixing, rank, size, round_up(size, STEP));
        return true;
    }

    // Gives the arrival's stable scores, and then takes the leaver out of the aligner's mean.
    void align_to_stayers(double *result) {
        aligner.apply(result);
        aligner.move_mean(-exchange.leaving / (1 - exchange.entering), old_scores);
        aligner.note_downdate(known[SHARE]);
        aligner.glide_one_row();
    }

    // The new components are in `spare`, as weights on the axes that `turns` has turned.
    bool align_to_components(Small turns, double outside) {
        Index width = round_up(size, STEP);
        double length = std::sqrt(outside);
        clear(image, stride);
        for (Index i = 0; i < size; i++)
            image[i] = dot(turns[i], parallel, width) + turns[i][rank] * length;
        for (Index k = 0; k < std::min(rank, n_wanted); k++)
            learned_scores[k] = dot(spare[k], image, width);
        return aligner.follow(spare, turns, size);
    }

    // Of the axes' covariance. The axes may be turned on the way.
    bool find_eigenpairs() {
        if (state.lapack) {
            std::copy_n(covariance.data, size * stride, vectors.data);
            return diagonalise(state.lapack, vectors, size, values);
        }
        rotate_close_pairs(covariance, size, frame, SMALL_ANGLE, MOST_SWEEPS);
        if (perturb(covariance, size, vectors, values, spare, other_spare)) return true;
        rotate_close_pairs(covariance, size, frame, LAST_ANGLE, MOST_LAST_SWEEPS);
        clear(vectors.data, size * stride);
        for (Index k = 0; k < size; k++) values[k] = covariance[k][k], vectors[k][k] = 1;
        return true;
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
        Doubles new_with_mean{}, old_with_mean{};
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
        exchange.old_with_mean = total(old_with_mean);
        exchange.mean_norm = long_dot(weights, with_mean, count);
        exchange.mean_diagonal = long_dot(weights, diagonal, count);
    }

    Index kept_direction(Index k) const { return k + (k >= pivot); }

    // Folds the pivot into the others, and puts the arrival in its place.
    void fold_coefficients() {
        double *folding = state.coefficients[pivot];
        Index count = exchange.count, previous = slot_of(state, 1);
        // Usually it is the row before, and then one entry is all that has to be added.
        double on_previous = std::exchange(folding[previous], 0.0);
        bool is_lone = long_dot(folding, folding, count) == 0;
        for (Index k = 0; k < rank; k++) {
            Index i = kept_direction(k);
            state.coefficients[i][previous] += multipliers[i] * on_previous;
            if (!is_lone) add_multiple(state.coefficients[i], multipliers[i], folding, count);
        }
        if (!is_lone) clear(folding, count);
        folding[exchange.slot] = 1;
    }

    // Takes each direction's share of the leaver off it, and measures its product with the arrival.
    void downdate_coefficients() {
        Index slot = exchange.slot, k = 0;
        double *sums = amounts, *on_leaver = parallel;
        for (Index k = 0; k < rank; k++)
            on_leaver[k] = std::exchange(state.coefficients[kept_direction(k)][slot], 0.0);
        for (; k + 4 <= rank; k += 4) measure_coefficients<4>(k, sums);
        for (; k < rank; k++) measure_coefficients<1>(k, sums);

        double entering = exchange.entering;
        double stayers_with_new = state.with_mean[slot] - entering * state.diagonal[slot];
        for (Index k = 0; k < rank; k++) {
            Index i = kept_direction(k);
            double of_mean = -(sums[k] + on_leaver[k]) / exchange.kept; // in the new weights
            double share = of_directions[SHARE][i] = on_leaver[k] + of_mean * exchange.leaving;
            of_directions[ON_NEW][i] += of_mean * stayers_with_new + share * exchange.old_with_new;
            state.coefficients[i][slot] = -of_mean * entering;
            // Under fading weights the mean's part grows. Past unit length it would cost digits.
            if (of_mean * of_mean * entering > 1)
                centre_coefficients(state, state.coefficients[i], exchange.count);
        }
    }

    // Several directions at once, which share the loads of the other vectors.
    template <int GROUP> void measure_coefficients(Index first, double *sums) {
        const double *fresh = state.work[NEW], *own[GROUP];
        Doubles sum[GROUP] = {}, with_new[GROUP] = {};
        UNROLLED for (int i = 0; i < GROUP; i++)
            own[i] = state.coefficients[kept_direction(first + i)];
        for (Index n = 0, count = exchange.count; n < count; n += STEP) {
            Doubles arrives = load(fresh + n);
            UNROLLED for (int i = 0; i < GROUP; i++) {
                Doubles value = load(own[i] + n);
                sum[i] += value, with_new[i] += value * arrives;
            }
        }
        UNROLLED for (int i = 0; i < GROUP; i++) {
            sums[first + i] = total(sum[i]);
            of_directions[ON_NEW][kept_direction(first + i)] = total(with_new[i]);
        }
    }

    // The same for the scores, which complete the measures.
    void downdate_scores() {
        Index slot = exchange.slot, count = exchange.count;
        double *folding = state.scores[pivot];
        for (Index k = 0; k < rank; k++) {
            Index i = kept_direction(k);
            double &on_slot = state.scores[i][slot], folded = multipliers[i] * folding[slot];
            of_directions[ON_OLD][i] = on_slot + folded;
            on_slot = of_directions[ON_NEW][i] - folded;
            of_directions[COVARIANCE_OLD][i] = of_directions[COVARIANCE_NEW][i] = 0;
        }
        for (Index measure = 0; measure < N_MEASURES; measure++) of_directions[measure][pivot] = 0;
        for (Index start = 0; start < count; start += STRETCH) {
            Index k = 0, stop = std::min(start + STRETCH, count);
            for (; k + 2 <= rank; k += 2) downdate_scores<2>(k, start, stop);
            if (k < rank) downdate_scores<1>(k, start, stop);
        }
        const double *fresh = state.work[NEW], *with_mean = state.with_mean;
        for (Index n = 0; n < count; n += STEP)
            store(folding + n, load(fresh + n) - load(with_mean + n));
        for (Index i = 0; i < size; i++) clear_padding(state.scores[i]);
    }

    template <int GROUP> void downdate_scores(Index first, Index start, Index stop) {
        const double *folding = state.scores[pivot], *weights = state.weights,
                     *leaver = state.work[OLD];
        const double *weighted_old = state.work[WEIGHTED_OLD],
                     *weighted_new = state.work[WEIGHTED_NEW];
        double *own[GROUP], multiplier[GROUP], share[GROUP];
        Doubles mean[GROUP] = {}, with_old[GROUP] = {}, with_new[GROUP] = {};
        UNROLLED for (int i = 0; i < GROUP; i++) {
            Index direction = kept_direction(first + i);
            own[i] = state.scores[direction];
            multiplier[i] = multipliers[direction], share[i] = of_directions[SHARE][direction];
        }
        for (Index n = start; n < stop; n += STEP) {
            Doubles folded = load(folding + n), weight = load(weights + n),
                    leaves = load(leaver + n);
            Doubles on_old = load(weighted_old + n), on_new = load(weighted_new + n);
            UNROLLED for (int i = 0; i < GROUP; i++) {
                Doubles value = load(own[i] + n) + multiplier[i] * folded;
                mean[i] += value * weight;
                with_old[i] += value * on_old;
                with_new[i] += value * on_new;
                store(own[i] + n, value - share[i] * leaves);
            }
        }
        UNROLLED for (int i = 0; i < GROUP; i++) {
            Index direction = kept_direction(first + i);
            of_directions[ON_OLD][direction] -= total(mean[i]);
            of_directions[ON_NEW][direction] -= total(mean[i]);
            of_directions[COVARIANCE_OLD][direction] += total(with_old[i]);
            of_directions[COVARIANCE_NEW][direction] += total(with_new[i]);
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
    // Only their combination along `amounts` changes: each axis gains amounts[k] times `change`.
    // False if that combination all but vanishes.
    bool lean(const double *overlaps, Index row, double norm) {
        double squared = dot(amounts, amounts, stride), along = dot(amounts, overlaps, stride);
        clear(change, stride);
        if (squared == 0) return true;
        double length = (1 + along) * (1 + along) +
                        squared * std::max(norm - dot(overlaps, overlaps, stride), 0.0);
        if (length < NEGLIGIBLE) return false;
        double inverse = 1 / std::sqrt(length);
        set_multiple(change, ((1 + along) * inverse - 1) / squared, amounts, stride);
        add_multiple(change, -inverse, overlaps, stride);
        change[row] = inverse;

        add_multiple(image, express_change() / 2, amounts, stride);
        for (Index k = 0; k < rank + 2; k++) {
            for (Index j = 0; j < stride; j += STEP) {
                store(covariance[k] + j, load(covariance[k] + j) + amounts[k] * load(image + j) +
                                             image[k] * load(amounts + j));
            }
        }
        for (Index k = 0; k < rank; k++) add_multiple(frame[k], amounts[k], products, stride);
        return true;
    }

    // Gives `change` as weights on the directions, in `products`, and its covariances with the
    // frame, in `image`. Returns its variance.
    double express_change() {
        combine(change, rank + 2, frame, products, stride);
        combine(change, rank + 2, covariance, image, stride);
        return dot(change, image, stride);
    }

    // Makes it the arrival's part outside the others, times `scale`. It takes the leaver's place,
    // and the arrival leaves the frame.
    void set_last_axis(double scale) {
        set_multiple(change, -scale, parallel, stride);
        change[size] = scale;
        image[rank] = express_change();
        std::copy_n(products, stride, frame[rank]);
        for (Index k = 0; k < size; k++) {
            covariance[k][rank] = covariance[rank][k] = image[k];
            covariance[k][size] = 0;
        }
    }

    // Takes its covariances from the window, unless it is skewed. Where the arrival lies almost
    // within the components, the frame gives those as small differences of large numbers. Their
    // rounding would enter as a spare component.
    bool measure_last_axis() {
        double *scores = state.work[NEW];
        Index count = exchange.count;
        combine(frame[rank], size, state.scores, scores, count);
        double mean = long_dot(scores, state.weights, count);
        for (Index n = 0; n < count; n += STEP) store(scores + n, load(scores + n) - mean);
        for (Index i = 0; i < size; i++)
            products[i] = long_dot(scores, state.coefficients[i], count);
        for (Index k = 0; k < size; k++) {
            if (std::abs(dot(frame[k], products, stride) - (k == rank)) > NEGLIGIBLE) return false;
        }
        for (Index n = 0; n < count; n += STEP)
            store(scores + n, load(scores + n) * load(state.weights + n));
        for (Index i = 0; i < size; i++) products[i] = long_dot(scores, state.scores[i], count);
        for (Index k = 0; k < size; k++)
            covariance[k][rank] = covariance[rank][k] = dot(frame[k], products, stride);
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
            cost += mixing[k][pivot] * mixing[k][pivot] * discarded +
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
        centre_coefficients(state, coefficients, count);
        combine(products, size, state.scores, scores, count);
        if (!(std::abs(long_dot(coefficients, scores, count) - dot(shares, shares, stride)) <=
              rank))
            return false;

        double least = variances[std::min(n_wanted, rank) - 1] + IN_SPAN * progress.magnitude,
               stated = 0;
        for (Index k = 0; k < rank; k++) {
            shares[k] = 1 / std::sqrt(std::max(variances[k], least));
            stated += shares[k] * shares[k] * variances[k];
        }
        combine(shares, rank, mixing, products, stride);
        combine(products, size, state.scores, scores, count);
        double mean = long_dot(scores, state.weights, count);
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
        if (state.cache) fill_cache(state, state.capacity / FILLING_STEPS + 1);
        progress.unfinished = stepper.step(batch, row);
        bool is_astray = progress.accumulated_error > batch.tol;
        if (progress.unfinished || (is_astray && progress.n_seen >= batch.earliest_polish_at))
            return;
    }
}

} // namespace
