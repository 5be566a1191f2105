// Each kernel's values for two rows against the window, in one read of it. See kernels.py.
#pragma once

#include "simd.h"

namespace {

constexpr double LEAST_EXPONENT = -40; // below it, expm1 is -1 to the last digit
constexpr int CHAINS = 4;              // of dependent operations, which the processor overlaps

constexpr double FACTORIALS[] = {1,    1,     2,      6,       24,       120,      720,
                                 5040, 40320, 362880, 3628800, 39916800, 479001600};

// expm1(factor * value) of CHAINS vectors, for products that are not far above 0.
// With x = k ln 2 + r, it is 2^k expm1(r) + (2^k - 1), and a short series gives expm1(r).
template <class T> INLINE void expm1_of_vectors(T *values, T factor) {
    constexpr bool IS_DOUBLE = sizeof(T) == 8;
    constexpr int N_TERMS = IS_DOUBLE ? 12 : 7, MANTISSA = std::numeric_limits<T>::digits - 1;
    // Adding this rounds to a whole number, and leaves it in the low bits as a biased exponent.
    constexpr T ROUNDER = IS_DOUBLE ? 0x1.8p52 + 1023 : 0x1.8p23 + 127;
    constexpr T LOG2_E = 1.4426950408889634, LN_2 = 0.6931471805599453, LEAST = LEAST_EXPONENT;
    using Bits = Vector<std::conditional_t<IS_DOUBLE, std::uint64_t, std::uint32_t>>;
    Vector<T> rests[CHAINS], powers[CHAINS], series[CHAINS];
    UNROLLED for (int i = 0; i < CHAINS; i++) {
        Vector<T> least = Vector<T>{} + LEAST, exponent = factor * load(values + i * LANES<T>);
        exponent = least > exponent ? least : exponent; // NaN stays
        Vector<T> rounded = exponent * LOG2_E + ROUNDER;
        rests[i] = exponent - (rounded - ROUNDER) * LN_2;
        powers[i] = (Vector<T>)((Bits)rounded << MANTISSA);
        series[i] = Vector<T>{} + T(1 / FACTORIALS[N_TERMS]);
    }
    UNROLLED for (int k = N_TERMS - 1; k > 0; k--) {
        UNROLLED for (int i = 0; i < CHAINS; i++)
            series[i] = series[i] * rests[i] + T(1 / FACTORIALS[k]);
    }
    UNROLLED for (int i = 0; i < CHAINS; i++) {
        store(values + i * LANES<T>, powers[i] * (series[i] * rests[i]) + (powers[i] - 1));
    }
}

// For any count. A value gets the same digits wherever it lies.
template <class T> void expm1_of_multiple(T *values, Index count, T factor) {
    constexpr Index SIZE = CHAINS * LANES<T>;
    T last[SIZE] = {};
    Index whole = count / SIZE * SIZE;
    std::copy(values + whole, values + count, last);
    for (Index n = 0; n < count; n += SIZE) expm1_of_vectors(n < whole ? values + n : last, factor);
    std::copy(last, last + (count - whole), values + whole);
}

template <class T> void expm1_in_place(T *values, Index count) {
    expm1_of_multiple(values, count, T(1));
}

// The window's points are kept in panels of PANEL rows, each feature by feature.
INLINE double &point_in(const Buffers &state, Index slot, Index feature) {
    return state.panels[(slot / PANEL * state.n_features + feature) * PANEL + slot % PANEL];
}

// Distances, or products about the anchor, of one or two probes with the rows of a panel.
template <Branch TERM, int N_PROBES>
INLINE void sum_over_features(const Buffers &state, Index start, Matrix<double> probes,
                              Matrix<double> sums) {
    constexpr Index WIDTH = PANEL / STEP;
    const double *panel = &point_in(state, start, 0);
    Doubles partial[N_PROBES][WIDTH] = {};
    for (Index f = 0; f < state.n_features; f++, panel += PANEL) {
        UNROLLED for (Index j = 0; j < WIDTH; j++) {
            Doubles values = load(panel + j * STEP);
            if constexpr (TERM == PRODUCT) values -= state.anchor[f];
            UNROLLED for (int i = 0; i < N_PROBES; i++)
                partial[i][j] += term<TERM>(values, probes[i][f]);
        }
    }
    UNROLLED for (int i = 0; i < N_PROBES; i++) {
        UNROLLED for (Index j = 0; j < WIDTH; j++)
            store(sums[i] + start + j * STEP, partial[i][j]);
    }
}

// The same for any number of probes, in one read of the slots from `start` up to `stop`.
template <Branch TERM>
void sum_over_slots(const Buffers &state, Index start, Index stop, Matrix<double> probes,
                    Index n_probes, Matrix<double> sums) {
    for (; start < stop; start += PANEL) {
        Index i = 0;
        for (; i + 2 <= n_probes; i += 2)
            sum_over_features<TERM, 2>(state, start, probes.from(i), sums.from(i));
        if (i < n_probes) sum_over_features<TERM, 1>(state, start, probes.from(i), sums.from(i));
    }
}

void find_distances(const Buffers &state, Index start, Index stop, Matrix<double> probes,
                    Index n_probes, Matrix<double> sums) {
    if (state.branch == RBF) return sum_over_slots<RBF>(state, start, stop, probes, n_probes, sums);
    sum_over_slots<LAPLACIAN>(state, start, stop, probes, n_probes, sums);
}

// The recurrence of `Polynomial._raise_to_degree`.
void raise_to_degree(const Buffers &state, Index count, const double *probe, const double *along,
                     double *values) {
    double b = 0, s = state.coef0;
    for (Index f = 0; f < state.n_features; f++) {
        b += state.gamma * state.anchor[f] * probe[f];
        s += state.gamma * state.anchor[f] * state.anchor[f];
    }
    for (Index n = 0; n < count; n += STEP) {
        Doubles a = state.gamma * load(along + n), e = state.gamma * load(values + n);
        Doubles value = e, alpha = a;
        double beta = b, sigma = s;
        for (Index k = 1; k < state.degree; k++) {
            value = (s + a + b + e) * value + (b + e) * alpha + (a + e) * beta + e * sigma;
            alpha = (s + a) * alpha + a * sigma;
            beta = (s + b) * beta + b * sigma;
            sigma *= s;
        }
        store(values + n, value);
    }
}

// For the linear and polynomial kernels. Fills the first two rows of `work`.
// The next one, and `probes`, are overwritten.
void find_products(const Buffers &state, Index count, Matrix<double> probes) {
    for (Index i : {0, 1}) {
        for (Index f = 0; f < state.n_features; f++) probes[i][f] -= state.anchor[f];
    }
    sum_over_slots<PRODUCT>(state, 0, count, probes, 2, state.work);
    if (state.branch == POLY) {
        Matrix<double> anchor{const_cast<double *>(state.anchor), 0}, along = state.work.from(2);
        sum_over_slots<PRODUCT>(state, 0, count, anchor, 1, along);
        for (Index i : {0, 1}) raise_to_degree(state, count, probes[i], along[0], state.work[i]);
    }
}

} // namespace
