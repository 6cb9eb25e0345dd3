// Class moments and the logistic pass: both are weighted sums of z z′ over centred rows z.
//
// A warp takes four rows at a time as the inner dimension of 8 × 4 × 8 products, and keeps the
// lower triangle of 8 × 8 blocks in registers from the first tile to the last. T is the number of
// blocks along a side, so d ≤ 8 T. Each warp writes its own record, and the host code adds the
// records in a fixed order: there are no floating-point atomics.
#include "common.cuh"
#include "mma.cuh"
#include "tiles.cuh"

constexpr int GRAM_WARPS = 8;

template <int T> struct Gram {
    static constexpr int BLOCKS = T * (T + 1) / 2;
    // A record: the blocks, Σ w z, one more vector, Σ w, and two more numbers.
    static constexpr int TOTAL = 64 * BLOCKS, VECTOR = TOTAL + 8 * T, WEIGHT = VECTOR + 8 * T;
    static constexpr int RECORD = WEIGHT + 3;

    double products[BLOCKS][2] = {}, total[T] = {}, weight = 0;
    double centre[T];
    int last;     // this lane's column in the last block
    bool folded;  // with up to four columns, quads 4 to 7 take four more rows

    template <class Centre> DEVICE Gram(int d, Centre centre_of) : folded(T == 1 && d <= 4) {
        // Past the last column, lanes repeat it; the host ignores those sums.
        last = lesser(folded ? quad() % 4 : 8 * (T - 1) + quad(), d - 1);
#pragma unroll
        for (int t = 0; t < T; ++t) centre[t] = centre_of(column(t));
    }

    DEVICE int column(int t) const { return t < T - 1 ? lesser(8 * t + quad(), last) : last; }
    // The rows that one `add` takes, and which of them is this lane's.
    DEVICE int rows() const { return folded ? 8 : 4; }
    DEVICE int own_row() const { return place_in_quad() + (folded ? quad() & 4 : 0); }

    template <class In> DEVICE void read(double (&z)[T], const In* row) const {
#pragma unroll
        for (int t = 0; t < T; ++t) z[t] = row[column(t)] - centre[t];
    }

    template <bool WEIGHTED> DEVICE void add(const double (&z)[T], double w) {
        double a[T];
        weight += w;
#pragma unroll
        for (int i = 0; i < T; ++i) total[i] += a[i] = WEIGHTED ? w * z[i] : z[i];
#pragma unroll
        for (int j = 0; j < T; ++j) {
            auto block = [&](int i) -> double(&)[2] { return products[i * (i + 1) / 2 + j]; };
            if ((T - j) % 2) mma(block(j), a[j], z[j]);
#pragma unroll
            for (int i = j + (T - j) % 2; i < T; i += 2) {
                mma_pair(block(i), block(i + 1), a[i], a[i + 1], z[j]);
            }
        }
    }

    // `vector` is summed over the four rows' places, `first` and `second` over the warp.
    DEVICE void write(double* record, const double (&vector)[T], double first, double second) const {
#pragma unroll
        for (int block = 0; block < BLOCKS; ++block) {
            record[64 * block + 2 * lane()] = products[block][0];
            record[64 * block + 2 * lane() + 1] = products[block][1];
        }
#pragma unroll
        for (int t = 0; t < T; ++t) {
            const double sums[2] = {warp_sum(total[t], 4), warp_sum(vector[t], 4)};
            if (place_in_quad() == 0) {
                record[TOTAL + 8 * t + quad()] = sums[0];
                record[VECTOR + 8 * t + quad()] = sums[1];
            }
        }
        const int rows_apart = folded ? 4 : 8;  // quads that have added the same weights
        const double sums[3] = {warp_sum(quad() % rows_apart ? 0 : weight), warp_sum(first), warp_sum(second)};
        if (lane() == 0) {
            record[WEIGHT] = sums[0];
            record[WEIGHT + 1] = sums[1];
            record[WEIGHT + 2] = sums[2];
        }
    }
};

// The codes and weights of a tile's rows, in two buffers like the tile itself.
struct Labels {
    const u8* all_codes;
    const double* all_weights;
    int tile_rows;
    u8* codes;
    double* weights;

    DEVICE Labels(SharedMemory& shared, const u8* from_codes, const double* from_weights, int rows)
        : all_codes(from_codes), all_weights(from_weights), tile_rows(rows),
          codes(shared.take<u8>(2 * rows)),
          weights(shared.take<double>(from_weights ? 2 * rows : 0)) {}

    DEVICE void operator()(int buffer, i64 start, int count) const {
        start_copies(codes + buffer * tile_rows, all_codes + start, count);
        if (all_weights) start_copies(weights + buffer * tile_rows, all_weights + start, count);
    }

    DEVICE int code(int buffer, int row) const { return codes[buffer * tile_rows + row]; }
    DEVICE double weight(int buffer, int row) const {
        return all_weights ? weights[buffer * tile_rows + row] : 1.0;
    }
};

// first[k] = the first row of class k = blockIdx.y with a positive weight; it starts as `rows`.
__global__ void first_rows(const u8* codes,        // (rows)
                           const double* weights,  // (rows), or null
                           i64 rows,
                           u64* first) {           // (K)
    constexpr int AT_ONCE = 8;  // loads in flight, for a class that is rare or comes late
    for (i64 base = (grid_thread() - lane()) * AT_ONCE; base < rows;
         base += grid_threads() * AT_ONCE) {
        i64 found = rows;
#pragma unroll
        for (int step = AT_ONCE - 1; step >= 0; --step) {
            const i64 row = base + step * WARP + lane();
            if (row < rows && codes[row] == blockIdx.y && (!weights || weights[row] > 0)) found = row;
        }
#pragma unroll
        for (int step = 1; step < WARP; step *= 2) {
            found = lesser(found, __shfl_xor_sync(ALL_LANES, found, step));
        }
        if (found < rows) {
            if (lane() == 0) atomicMin(first + blockIdx.y, (u64)found);
            return;
        }
    }
}

// For each class, Σ w z z′, Σ w z and Σ w with z = x − x[first], then x[first] and the count.
//
// A team of warps serves each class. Every warp lists its class's rows in its share of the tile,
// so the products are never spent on other classes' rows.
template <class In, int T>
__global__ void __launch_bounds__(GRAM_WARPS * WARP, T <= 4 ? 2 : 1)
    moments(MATRIX,
            const u8* codes,        // (rows)
            const double* weights,  // (rows), or null
            const u64* first,       // (K)
            int n_classes,
            int team,               // warps for each class: 1, 2, 4 or 8
            double* records) {      // (K, gridDim.x × team, RECORD)
    SharedMemory shared;
    const Tiles<In> tiles(shared, x, rows, d, row_stride, column_stride, tile_rows, pitch);
    const Labels labels(shared, codes, weights, tile_rows);
    const int share = tile_rows / team;
    u16* members = shared.take<u16>(GRAM_WARPS * share) + warp() * share;

    // Blocks start at different warps, so that a dominant class uses all of an SM's schedulers.
    const int seat = (warp() + blockIdx.x) % GRAM_WARPS, part = seat % team;
    const int k = blockIdx.y * (GRAM_WARPS / team) + seat / team;
    const bool occurs = k < n_classes && (i64)first[k] < rows;
    Gram<T> gram(d, [&](int column) {
        return occurs ? x[(i64)first[k] * row_stride + column * column_stride] : 0;
    });
    i64 counted = 0;

    tiles.each(labels, [&](const In* tile, int buffer, i64, int count) {
        const int stop = lesser(count, (part + 1) * share);
        int listed = 0;
        for (int base = part * share; base < stop; base += WARP) {
            const int row = base + lane();
            const bool mine = row < stop && labels.code(buffer, row) == k;
            const u32 votes = __ballot_sync(ALL_LANES, mine);
            if (mine) members[listed + __popc(votes & ((1u << lane()) - 1))] = (u16)row;
            if (weights) counted += mine && labels.weight(buffer, row) > 0;
            listed += __popc(votes);
        }
        if (!weights && lane() == 0) counted += listed;
        __syncwarp();
        int base = 0;
        double z[T];
        const int step = gram.rows(), whole = weights ? 0 : listed - listed % step;
#pragma unroll(T <= 2 ? 4 : T <= 4 ? 2 : 1)
        for (; base < whole; base += step) {
            gram.read(z, tile + members[base + gram.own_row()] * pitch);
            gram.template add<false>(z, 1.0);
        }
#pragma unroll 1
        for (; base < listed; base += step) {
            const int place = base + gram.own_row(), row = members[lesser(place, listed - 1)];
            gram.read(z, tile + row * pitch);
            gram.template add<true>(z, place < listed ? labels.weight(buffer, row) : 0.0);
        }
    });

    if (k >= n_classes) return;
    double shift[T];  // given by one lane of one warp, so that it survives the adding
#pragma unroll
    for (int t = 0; t < T; ++t) {
        shift[t] = blockIdx.x == 0 && part == 0 && gram.own_row() == 0 ? gram.centre[t] : 0.0;
    }
    const i64 record = ((i64)k * gridDim.x + blockIdx.x) * team + part;
    gram.write(records + record * Gram<T>::RECORD, shift, (double)counted, 0.0);
}

// With p = 1 / (1 + exp(−odds)): a row's loss, its residual r = w (p − y), and its curvature
// h = w p (1 − p), or r² for a sandwich.
DEVICE void logistic_row(double odds, int y, double w, int sandwich, double& loss, double& r, double& h) {
    const double sign = y ? -1.0 : 1.0;
    const double against = sign * odds, small = exp(-fabs(odds)), large = 1 / (1 + small);
    r = w * sign * (against > 0 ? large : small * large);
    loss += w * ((against > 0 ? against : 0.0) + log1p(small));
    h = sandwich ? r * r : w * small * large * large;
}

// Those terms for every row, from which `gram_panels` makes the sums of wide data.
__global__ void logistic_terms(const double* odds,     // (rows)
                               const u8* codes,        // (rows)
                               const double* weights,  // (rows), or null
                               i64 rows, int sandwich,
                               double* residuals,      // (rows)
                               double* curvatures,     // (rows)
                               double* losses) {       // (gridDim.x)
    double loss = 0;
    for (i64 row = grid_thread(); row < rows; row += grid_threads()) {
        const double w = weights ? weights[row] : 1.0;
        logistic_row(odds[row], codes[row], w, sandwich, loss, residuals[row], curvatures[row]);
    }
    loss = block_sum(loss);
    if (threadIdx.x == 0) losses[blockIdx.x] = loss;
}

// The same for a slab of many fits, between cuBLAS's products. The residuals replace the odds.
__global__ void stack_terms(const double* x,     // the weights (problems, members, N), or null
                            i64 problem_stride, i64 member_stride,
                            const u8* codes,     // (N)
                            const i64* entries,  // (parts, length): places among the N
                            const u8* real,      // (parts, length): 0 for padding, which has no weight
                            i64 problems, i64 parts, i64 members, i64 length,
                            double* odds,        // (problems, parts, members, length)
                            double* curvatures) {  // likewise, or null
    const i64 cell = grid_thread(), line = cell / length, problem = line / members / parts;
    if (problem >= problems) return;
    const i64 place = line / members % parts * length + cell % length, entry = entries[place];
    const double w = x ? x[problem * problem_stride + line % members * member_stride + entry] : 1.0;
    double loss = 0, r, h;
    logistic_row(odds[cell], codes[entry], w * real[place], 0, loss, r, h);
    odds[cell] = r;
    if (curvatures) curvatures[cell] = h;
}

// With z = x − centre and the odds offset + slopes · z: Σ h z z′, Σ h z and Σ h, then Σ r z, Σ r
// and the loss.
template <class In, int T>
__global__ void __launch_bounds__(GRAM_WARPS * WARP, T <= 3 ? 2 : 1)
    logistic(MATRIX,
             const u8* codes,        // (rows)
             const double* weights,  // (rows), or null
             const double* model,    // (2, d): the centre and the slopes
             double offset,
             int sandwich,
             double* records) {      // (gridDim.x × GRAM_WARPS, RECORD)
    SharedMemory shared;
    const Tiles<In> tiles(shared, x, rows, d, row_stride, column_stride, tile_rows, pitch);
    const Labels labels(shared, codes, weights, tile_rows);
    double* centre = shared.take<double>(2 * d);
    double* curvature = shared.take<double>(2 * tile_rows);
    double* residual = curvature + tile_rows;
    const double* slopes = centre + d;
    for (int j = threadIdx.x; j < 2 * d; j += blockDim.x) centre[j] = model[j];

    Gram<T> gram(d, [&](int column) { return model[column]; });
    double gradient[T] = {}, residuals = 0, loss = 0;

    tiles.each(labels, [&](const In* tile, int buffer, i64, int count) {
        for (int row = threadIdx.x; row < count; row += blockDim.x) {
            double odds = offset;
            for (int j = 0; j < d; ++j) odds += slopes[j] * (tile[row * pitch + j] - centre[j]);
            double r, h;
            logistic_row(odds, labels.code(buffer, row), labels.weight(buffer, row), sandwich, loss, r, h);
            residuals += r;
            residual[row] = r;
            curvature[row] = h;
        }
        __syncthreads();
        for (int base = gram.rows() * warp(); base < count; base += gram.rows() * GRAM_WARPS) {
            const int place = base + gram.own_row(), row = lesser(place, count - 1);
            double z[T];
            gram.read(z, tile + row * pitch);
            gram.template add<true>(z, place < count ? curvature[row] : 0.0);
            const double r = place < count ? residual[row] : 0.0;
#pragma unroll
            for (int t = 0; t < T; ++t) gradient[t] += r * z[t];
        }
    });

    const i64 record = (i64)blockIdx.x * GRAM_WARPS + warp();
    gram.write(records + record * Gram<T>::RECORD, gradient, residuals, loss);
}
