// The compiler's vector types, and the few loops that everything else is made of.
//
// Sums are written out in a fixed order, so a result depends only on the instruction set.
#pragma once

#include "engine.h"

#define INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

namespace {

template <class T> struct VectorOf {
    typedef T type __attribute__((vector_size(VECTOR_BYTES)));
};
template <class T> using Vector = typename VectorOf<T>::type;
template <class T> constexpr Index LANES = VECTOR_BYTES / sizeof(T);

using Doubles = Vector<double>;
constexpr Index STEP = LANES<double>;

template <class T> INLINE Vector<T> load(const T *source) {
    Vector<T> vector;
    __builtin_memcpy(&vector, source, sizeof vector);
    return vector;
}

template <class T> INLINE void store(T *target, Vector<T> vector) {
    __builtin_memcpy(target, &vector, sizeof vector);
}

INLINE double total(Doubles vector) {
    double sum = vector[0];
    UNROLLED for (Index lane = 1; lane < STEP; lane++)
        sum += vector[lane];
    return sum;
}

// Zeros that start on a cache line.
template <class T> class Scratch {
  public:
    explicit Scratch(Index count) : storage(count + LINE / sizeof(T)) {}
    T *data() {
        return storage.data() +
               -reinterpret_cast<std::uintptr_t>(storage.data()) % LINE / sizeof(T);
    }

  private:
    static constexpr std::size_t LINE = 64;
    std::vector<T> storage;
};

// Here and below, each `count` is a multiple of the vector's length.
INLINE double dot(const double *left, const double *right, Index count) {
    Doubles sum{};
    for (Index n = 0; n < count; n += STEP) sum += load(left + n) * load(right + n);
    return total(sum);
}

// The same for a multiple of PANEL, in chains that the processor can overlap.
INLINE double long_dot(const double *left, const double *right, Index count) {
    constexpr Index N_CHAINS = PANEL / STEP;
    Doubles sums[N_CHAINS] = {};
    for (Index n = 0; n < count; n += PANEL) {
        UNROLLED for (Index i = 0; i < N_CHAINS; i++)
            sums[i] += load(left + n + i * STEP) * load(right + n + i * STEP);
    }
    UNROLLED for (Index i = 1; i < N_CHAINS; i++)
        sums[0] += sums[i];
    return total(sums[0]);
}

INLINE double long_sum(const double *values, Index count) {
    Doubles even{}, odd{};
    for (Index n = 0; n < count; n += 2 * STEP)
        even += load(values + n), odd += load(values + n + STEP);
    return total(even + odd);
}

INLINE void add_multiple(double *target, double amount, const double *source, Index count) {
    for (Index n = 0; n < count; n += STEP)
        store(target + n, load(target + n) + amount * load(source + n));
}

// Turns stored coefficients into true ones. See step.h.
INLINE void centre_coefficients(const Buffers &state, double *coefficients, Index count) {
    add_multiple(coefficients, -long_sum(coefficients, count), state.weights, count);
}

INLINE void set_multiple(double *target, double amount, const double *source, Index count) {
    for (Index n = 0; n < count; n += STEP) store(target + n, amount * load(source + n));
}

INLINE void clear(double *target, Index count) {
    for (Index n = 0; n < count; n += STEP) store(target + n, Doubles{});
}

INLINE void rotate(double *first, double *second, double cosine, double sine, Index count) {
    for (Index n = 0; n < count; n += STEP) {
        Doubles a = load(first + n), b = load(second + n);
        store(first + n, cosine * a - sine * b);
        store(second + n, sine * a + cosine * b);
    }
}

// What one feature adds to a product or a distance.
template <Branch TERM, class V, class T> INLINE V term(V values, T probe) {
    if constexpr (TERM == RBF) return (values - probe) * (values - probe);
    if constexpr (TERM == LAPLACIAN) return values - probe < 0 ? probe - values : values - probe;
    return values * probe;
}

enum Mode { SET, ADD };

// A block of the result that is small enough to be summed in registers.
template <Branch TERM, Mode MODE, int HEIGHT, int WIDTH, class T>
INLINE void multiply_block(Matrix<T> left, Matrix<T> right, Matrix<T> result, Index depth) {
    Vector<T> sums[HEIGHT][WIDTH] = {};
    for (Index k = 0; k < depth; k++) {
        Vector<T> values[WIDTH];
        UNROLLED for (int j = 0; j < WIDTH; j++)
            values[j] = load(right[k] + j * LANES<T>);
        UNROLLED for (int i = 0; i < HEIGHT; i++) {
            UNROLLED for (int j = 0; j < WIDTH; j++)
                sums[i][j] += term<TERM>(values[j], left[i][k]);
        }
    }
    UNROLLED for (int i = 0; i < HEIGHT; i++) {
        UNROLLED for (int j = 0; j < WIDTH; j++) {
            T *target = result[i] + j * LANES<T>;
            store(target, MODE == ADD ? load(target) + sums[i][j] : sums[i][j]);
        }
    }
}

template <Branch TERM, Mode MODE, int HEIGHT, int WIDTH, class T>
void multiply_columns(Matrix<T> left, Matrix<T> right, Matrix<T> result, Index height,
                      Index depth) {
    for (; height >= HEIGHT; height -= HEIGHT) {
        multiply_block<TERM, MODE, HEIGHT, WIDTH>(left, right, result, depth);
        left.data = left[HEIGHT];
        result.data = result[HEIGHT];
    }
    if constexpr (HEIGHT > 1) {
        if (height)
            multiply_columns<TERM, MODE, HEIGHT - 1, WIDTH>(left, right, result, height, depth);
    }
}

// `left @ right`, or the distances between the rows of `left` and the columns of `right`.
template <Mode MODE = SET, Branch TERM = PRODUCT, class T>
void multiply(Matrix<T> left, Matrix<T> right, Matrix<T> result, Index height, Index depth,
              Index width) {
    // Twelve sums fill the sixteen registers of AVX2. A distance needs one more for its difference.
    constexpr int TALL = TERM == PRODUCT ? 4 : 3;
    for (Index n_left = width / LANES<T>; n_left > 0;) {
        Index n_vectors = n_left == 4 ? 2 : std::min<Index>(n_left, 3);
        if (n_vectors == 3)
            multiply_columns<TERM, MODE, TALL, 3>(left, right, result, height, depth);
        if (n_vectors == 2)
            multiply_columns<TERM, MODE, TALL, 2>(left, right, result, height, depth);
        if (n_vectors == 1)
            multiply_columns<TERM, MODE, TALL, 1>(left, right, result, height, depth);
        right.data += n_vectors * LANES<T>;
        result.data += n_vectors * LANES<T>;
        n_left -= n_vectors;
    }
}

// `amounts @ vectors`
INLINE void combine(double *amounts, Index n_amounts, Matrix<double> vectors, double *target,
                    Index count) {
    multiply<SET, PRODUCT, double>({amounts, 0}, vectors, {target, 0}, 1, n_amounts, count);
}

} // namespace
