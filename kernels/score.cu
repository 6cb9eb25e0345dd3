// Scoring in one pass: centre a tile of rows, multiply, and turn the raw values into the output
// while they are still in shared memory. Real is the type of the arithmetic and of the output.
#include "common.cuh"
#include "mma.cuh"
#include "tiles.cuh"

constexpr int SCORE_WARPS = 4;
enum { RAW, LOG_ODDS, PROBA, LOG_PROBA, LABEL };

// The last parameters of every scoring kernel.
#define RESULT                                                                          \
    int m,                /* raw values in a row */                                     \
    const Real* offsets,  /* (m) */                                                     \
    int output,                                                                         \
    Real* result,         /* (rows, width), or null for labels */                       \
    int* labels,          /* (rows), or null */                                         \
    int* not_finite       /* set to 1 if any raw value is not finite */

// Numbers that are loaded or stored as a vector.
template <class Real, int B> struct __align__(B * sizeof(Real) < 16 ? B * sizeof(Real) : 16) Pack {
    Real of[B];
};

// It computes in Real and writes Out.
template <class Real, class Out = Real> struct Finisher {
    bool distances;  // whether the class scores are offsets − raw / 2, or else offsets + raw
    int m;
    const Out* offsets;
    int output;
    Out* result;
    int* labels;
    int* not_finite;

    // Odd, so that threads which each take a row meet no bank conflict.
    DEVICE int pitch() const { return m | 1; }

    // The output of one row with two classes, which needs no loops and is written at once.
    DEVICE void finish_two(Real first, Real second, i64 row) const {
        if ((Out)first * 0 + (Out)second * 0 != 0) *not_finite = 1;
        const Real half = distances ? -0.5 : 1;
        const Real low = offsets[0] + half * first;
        const Real odds = m == 1 ? low : offsets[1] + half * second - low;
        if (output == LABEL) labels[row] = odds > 0;
        if (output == LOG_ODDS) result[row] = odds;
        if (output != PROBA && output != LOG_PROBA) return;
        const Real gap = odds > 0 ? -odds : odds, small = exp(gap);
        const Real likely = output == PROBA ? 1 / (1 + small) : -log1p(small);
        const Real unlikely = output == PROBA ? small * likely : gap + likely;
        ((Pack<Out, 2>*)result)[row] = {{(Out)(odds > 0 ? unlikely : likely), (Out)(odds > 0 ? likely : unlikely)}};
    }

    // Turns one row's raw values into its output, in place.
    DEVICE void finish(Real* v, i64 row) const {
        Out zero = 0;
        for (int k = 0; k < m; ++k) {
            zero += (Out)v[k] * 0;
            if (!distances) v[k] += offsets[k];
            else if (output != RAW) v[k] = offsets[k] - v[k] / 2;
        }
        if (zero != 0) *not_finite = 1;
        if (output == RAW) return;
        int best = 0;
        Real top = v[0];
        for (int k = 1; k < m; ++k) {
            if (v[k] > top) top = v[best = k];
        }
        if (output == LABEL) {
            labels[row] = best;
            return;
        }
        Real others = 0;
        for (int other = 0; other < m - 1; ++other) {
            const int k = other + (other >= best);
            const Real gap = v[k] - top, odds = exp(gap);
            others += odds;
            v[k] = output == PROBA ? odds : gap;
        }
        if (output == PROBA) {
            const Real share = 1 / (1 + others);
            v[best] = 1;
            for (int k = 0; k < m; ++k) v[k] *= share;
        } else {
            const Real total = log1p(others);
            v[best] = 0;
            for (int k = 0; k < m; ++k) v[k] -= total;
        }
    }

    // Finishes `count` rows, a thread to a row. A warp then writes its 32 rows coalesced.
    DEVICE void finish_rows(Real* values, i64 start, int count) const {
        if (m <= 2 && output != RAW) {
            for (int row = threadIdx.x; row < count; row += blockDim.x) {
                finish_two(values[row * pitch()], values[row * pitch() + m - 1], start + row);
            }
            return;
        }
        const int whole = WARP / m, rest = WARP % m;
        const int first_row = lane() / m, first_column = lane() % m;
        for (int base = warp() * WARP; base < count; base += blockDim.x) {
            const int rows = lesser(WARP, count - base);
            if (lane() < rows) finish(values + (base + lane()) * pitch(), start + base + lane());
            if (output == LABEL) continue;
            __syncwarp();
            Out* to = result + (start + base) * m;
            int row = base + first_row, column = first_column;
            for (int cell = lane(); cell < rows * m; cell += WARP) {
                to[cell] = values[row * pitch() + column];
                row += whole + (column + rest >= m);
                column += column + rest >= m ? rest - m : rest;
            }
        }
    }
};

// raw = weights (x − centre) + offsets. A thread takes a row, and B raw values at a time; wide
// rows, of which a tile holds few, are each shared by a team of neighbouring threads.
template <class In, class Real, int B>
__global__ void __launch_bounds__(SCORE_WARPS * WARP, 4)
    linear(MATRIX,
           const double* centre,  // (d)
           const Real* weights,   // (⌈m / B⌉, d, B), padded with zeros
           RESULT) {
    const Finisher<Real> finisher{false, m, offsets, output, result, labels, not_finite};
    SharedMemory shared;
    const Tiles<In> tiles(shared, x, rows, d, row_stride, column_stride, tile_rows, pitch);
    Real* values = shared.take<Real>(tile_rows * finisher.pitch());
    double* middle = shared.take<double>(d);
    const int cells = (m + B - 1) / B * d * B;
    Real* coefficients = shared.take<Real>(cells);
    for (int j = threadIdx.x; j < d; j += blockDim.x) middle[j] = centre[j];
    for (int j = threadIdx.x; j < cells; j += blockDim.x) coefficients[j] = weights[j];

    const int team = tile_rows < (int)blockDim.x ? blockDim.x / tile_rows : 1;
    const int own_row = threadIdx.x / team, member = threadIdx.x % team;

    tiles.each([&](const In* tile, int, i64 start, int count) {
        for (int base = 0; base < count; base += blockDim.x) {
            const int row = base + own_row;
            const In* own = tile + lesser(row, count - 1) * pitch;
            for (int k = 0; k < m; k += B) {
                const Pack<Real, B>* packs = (const Pack<Real, B>*)(coefficients + k * d);
                Real sums[B] = {};
                auto add = [&](int j) {
                    const Real z = (Real)(own[j] - middle[j]);
                    const Pack<Real, B> pack = packs[j];
#pragma unroll
                    for (int b = 0; b < B; ++b) sums[b] += pack.of[b] * z;
                };
                if (team == 1) {
#pragma unroll 4
                    for (int j = 0; j < d; ++j) add(j);
                } else {
#pragma unroll 2
                    for (int j = member; j < d; j += team) add(j);
#pragma unroll
                    for (int b = 0; b < B; ++b) sums[b] = warp_sum(sums[b], team);
                }
#pragma unroll
                for (int b = 0; b < B; ++b) {
                    if (row < count && member == 0 && k + b < m) {
                        values[row * finisher.pitch() + k + b] = sums[b];
                    }
                }
            }
        }
        if (team > 1) __syncthreads();
        finisher.finish_rows(values, start, count);
    });
}

// A load that the compiler will not lift out of its loop into a register.
DEVICE double fresh(const double* from) { return *(const volatile double*)from; }

// raw[k] = |factor[k] (x − centres[k])|² in float64 whatever the output's type, for d ≤ 8 T.
//
// A warp takes one class and a slice of the tile. It holds the triangular factor in registers, as
// B operands, and puts 16 rows at a time through it.
template <class In, class Real, int T>
__global__ void __launch_bounds__(SCORE_WARPS * WARP, T <= 4 ? 3 : 1)
    quadratic(MATRIX,
              const double* centres,  // (m, d)
              const double* factors,  // (n_factors, T (T + 1), WARP): the operands, in order of use
              int n_factors,          // m, or 1 if shared
              RESULT) {
    const Finisher<double, Real> finisher{true, m, offsets, output, result, labels, not_finite};
    SharedMemory shared;
    const Tiles<In> tiles(shared, x, rows, d, row_stride, column_stride, tile_rows, pitch);
    double* values = shared.take<double>(tile_rows * finisher.pitch());
    // As few slices as give every warp the same work.
    const int slices = m % 4 == 0 ? 1 : m % 2 == 0 ? 2 : 4, slice_rows = tile_rows / slices;
    constexpr int OPERANDS = T * (T + 1);
    constexpr bool FITS = T <= 6;  // a larger factor is read from cache as it is used
    double factor[OPERANDS] = {}, centre[2 * T] = {};
    int held = -1;

    tiles.each([&](const In* tile, int, i64 start, int count) {
        for (int job = warp(); job < m * slices; job += SCORE_WARPS) {
            const int k = job / slices, first = job % slices * slice_rows;
            const double* from = factors + (i64)(k % n_factors) * OPERANDS * WARP + lane();
            if (FITS && k != held && (held < 0 || n_factors > 1)) {
#pragma unroll
                for (int i = 0; i < OPERANDS; ++i) factor[i] = from[i * WARP];
            }
            if (k != held) {
#pragma unroll
                for (int step = 0; step < 2 * T; ++step) {
                    const int column = 4 * step + place_in_quad();
                    centre[step] = column < d ? centres[k * d + column] : 0;
                }
            }
            held = k;
            for (int base = first; base < lesser(count, first + slice_rows); base += 16) {
                // Past the last row, lanes repeat it: the rest of the buffer was never written.
                const int upper = lesser(base + quad(), count - 1);
                const int lower = lesser(base + 8 + quad(), count - 1);
                double above[T][2] = {}, below[T][2] = {};
                int operand = 0;
#pragma unroll
                for (int step = 0; step < 2 * T; ++step) {
                    const int column = 4 * step + place_in_quad();
                    const double a = column < d ? tile[upper * pitch + column] - centre[step] : 0;
                    const double b = column < d ? tile[lower * pitch + column] - centre[step] : 0;
#pragma unroll
                    for (int t = step / 2; t < T; ++t, ++operand) {
                        mma_pair(above[t], below[t], a, b,
                                 FITS ? factor[operand] : fresh(from + operand * WARP));
                    }
                }
                double a = 0, b = 0;
#pragma unroll
                for (int t = 0; t < T; ++t) {
                    a += above[t][0] * above[t][0] + above[t][1] * above[t][1];
                    b += below[t][0] * below[t][0] + below[t][1] * below[t][1];
                }
                // Odd places finish the lower row and even ones the upper, in two exchanges.
                const bool odd = lane() % 2;
                double sum = (odd ? b : a) + __shfl_xor_sync(ALL_LANES, odd ? a : b, 1);
                sum += __shfl_xor_sync(ALL_LANES, sum, 2);
                if (place_in_quad() < 2) {
                    values[(base + 8 * odd + quad()) * finisher.pitch() + k] = sum;
                }
            }
        }
        __syncthreads();
        finisher.finish_rows(values, start, count);
    });
}

// The same in float32, for cards with slow float64. A thread takes a row, centres it in float64
// once for each class, and puts it through eight rows of the factor at a time.
template <class In, class Real>
__global__ void __launch_bounds__(SCORE_WARPS * WARP, 4)
    quadratic_single(MATRIX,
                     const double* centres,  // (m, d)
                     const Real* factors,    // (n_factors, ⌈d / 8⌉, d, 8), padded with zeros
                     int n_factors,          // m, or 1 if shared
                     RESULT) {
    constexpr int B = 8, THREADS = SCORE_WARPS * WARP;
    const Finisher<Real> finisher{true, m, offsets, output, result, labels, not_finite};
    SharedMemory shared;
    const Tiles<In> tiles(shared, x, rows, d, row_stride, column_stride, tile_rows, pitch);
    Real* values = shared.take<Real>(tile_rows * finisher.pitch());
    Real* z = shared.take<Real>(d * THREADS) + threadIdx.x;
    const int blocks = (d + B - 1) / B;

    tiles.each([&](const In* tile, int, i64 start, int count) {
        for (int row = threadIdx.x; row < count; row += THREADS) {
            for (int k = 0; k < m; ++k) {
                for (int j = 0; j < d; ++j) {
                    z[j * THREADS] = (Real)(tile[row * pitch + j] - centres[k * d + j]);
                }
                auto packs = (const Pack<Real, B>*)factors + (i64)(k % n_factors) * blocks * d;
                Real distance = 0;
                for (int block = 0; block < blocks; ++block, packs += d) {
                    Real sums[B] = {};
#pragma unroll 4
                    for (int j = 0; j < lesser(d, (block + 1) * B); ++j) {
                        const Pack<Real, B> pack = packs[j];
#pragma unroll
                        for (int b = 0; b < B; ++b) sums[b] += pack.of[b] * z[j * THREADS];
                    }
#pragma unroll
                    for (int b = 0; b < B; ++b) distance += sums[b] * sums[b];
                }
                values[row * finisher.pitch() + k] = distance;
            }
        }
        finisher.finish_rows(values, start, count);
    });
}

// The output from raw values in device memory, for models too large for shared memory. A team of
// neighbouring lanes shares each row, so that it is read and written coalesced.
template <class Real>
__global__ void finish(const Real* values,  // (rows, m), without a linear scorer's offsets
                       i64 rows, int distances,
                       int team,            // a power of two, up to a warp
                       RESULT) {
    const i64 row = lesser(grid_thread() / team, rows - 1);
    const Real* raw = values + row * m;
    // Lanes past the last row have no values, but take part in the exchanges.
    const int first = grid_thread() / team < rows ? threadIdx.x % team : m;
    if (m <= 2 && output != RAW) {
        const Finisher<Real> finisher{distances != 0, m, offsets, output, result, labels, not_finite};
        if (first == 0) finisher.finish_two(raw[0], raw[m - 1], row);
        return;
    }
    auto score = [&](int k) {
        return !distances ? raw[k] + offsets[k] : output == RAW ? raw[k] : offsets[k] - raw[k] / 2;
    };
    int best = 0;
    Real top = score(0), zero = 0;
    for (int k = first; k < m; k += team) {
        const Real value = score(k);
        zero += raw[k] * 0;
        if (value > top) top = value, best = k;
        if (output == RAW) result[row * m + k] = value;
    }
    if (zero != 0) *not_finite = 1;
    if (output == RAW) return;
    for (int step = 1; step < team; step *= 2) {
        const Real value = __shfl_xor_sync(ALL_LANES, top, step);
        const int k = __shfl_xor_sync(ALL_LANES, best, step);
        if (value > top || (value == top && k < best)) top = value, best = k;
    }
    if (output == LABEL) {
        if (first == 0) labels[row] = best;
        return;
    }
    Real* own = result + row * m;
    Real others = 0;
    for (int k = first; k < m; k += team) {
        const Real gap = k == best ? 0 : score(k) - top, odds = exp(gap);
        if (k != best) others += odds;
        own[k] = output == PROBA ? odds : gap;
    }
    others = warp_sum(others, team);
    const Real total = output == PROBA ? 1 / (1 + others) : log1p(others);
    for (int k = first; k < m; k += team) own[k] = output == PROBA ? own[k] * total : own[k] - total;
}
