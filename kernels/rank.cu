// The AUC and DeLong's sums from two sorted classes.
//
// Scores become unsigned keys in the same order. That lets the sort be a radix sort, and keeps
// ties exact, which comparing floats would not: CuPy compiles with subnormals flushed to zero.
#include "common.cuh"

constexpr int RANK_THREADS = 256;
constexpr int SPLIT_ROWS = 1024;  // for each warp: enough to keep the table of counts small

// counts[w] = the positives among the rows of warp w.
__global__ void count_positives(const u8* positive,  // (rows)
                                i64 rows,
                                i64* counts) {       // (⌈rows / SPLIT_ROWS⌉)
    const i64 number = grid_thread() / WARP, start = number * SPLIT_ROWS;
    if (start >= rows) return;
    int count = 0;
#pragma unroll 16
    for (int offset = lane(); offset < SPLIT_ROWS; offset += WARP) {
        count += start + offset < rows && positive[start + offset];
    }
    count = warp_sum(count);
    if (lane() == 0) counts[number] = count;
}

// Writes the negatives' keys and then the positives', each in the order of their rows.
template <class Key>
__global__ void split(const Key* x,         // (rows): the scores' bit patterns
                      i64 stride,
                      const u8* positive,   // (rows)
                      i64 rows,
                      const i64* through,   // the running total of count_positives
                      i64 negatives,
                      Key infinity,         // its bit pattern for floats, and 0 for integers
                      int reverse,
                      Key* keys,            // (rows)
                      i64* numbers,         // (rows): the row of each key, or null
                      int* not_a_number) {
    constexpr int AT_ONCE = 4;  // loads in flight for each thread
    const i64 number = grid_thread() / WARP, start = number * SPLIT_ROWS;
    if (start >= rows) return;
    i64 earlier = number ? through[number - 1] : 0;
    for (i64 base = start; base < lesser(rows, start + SPLIT_ROWS); base += AT_ONCE * WARP) {
        Key bits[AT_ONCE];
        bool high[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            const i64 row = base + i * WARP + lane();
            bits[i] = row < rows ? x[row * stride] : 0;
            high[i] = row < rows && positive[row];
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            const i64 row = base + i * WARP + lane();
            const Key key = to_key(bits[i], infinity, not_a_number);
            const u32 votes = __ballot_sync(ALL_LANES, high[i]);
            const i64 before = earlier + __popc(votes & ((1u << lane()) - 1));
            const i64 place = high[i] ? negatives + before : row - before;
            if (row < rows) keys[place] = reverse ? ~key : key;
            if (row < rows && numbers) numbers[place] = row;
            earlier += __popc(votes);
        }
    }
}

// How many of `others` lie below `key`, and how many at or below it. Both are in [low, high].
template <class Key>
DEVICE void locate(Key key, const Key* others, i64 low, i64 high, i64& below, i64& through) {
    below = through = first_failing(low, high, [&](i64 i) { return others[i] < key; });
    if (below < high && others[below] == key) {
        through = first_failing(below + 1, high, [&](i64 i) { return others[i] == key; });
    }
}

// windows[t] = the part of `others` in which the keys of tile t lie, so later searches are short.
template <class Key>
__global__ void find_windows(const Key* keys, i64 n_keys, const Key* others, i64 n_others,
                             i64* windows) {  // (⌈n_keys / RANK_THREADS⌉, 2)
    const i64 tile = grid_thread(), start = tile * RANK_THREADS;
    if (start >= n_keys) return;
    const Key least = keys[start], most = keys[lesser(n_keys, start + RANK_THREADS) - 1];
    windows[2 * tile] = first_failing(0, n_others, [&](i64 i) { return others[i] < least; });
    windows[2 * tile + 1] = first_failing(0, n_others, [&](i64 i) { return others[i] <= most; });
}

// Calls visit(i, below, through) for each key.
template <class Key, class Visit>
DEVICE void each_key(const Key* keys, i64 n_keys, const Key* others, const i64* windows,
                     Visit visit) {
    for (i64 i = grid_thread(); i < n_keys; i += grid_threads()) {
        const i64* window = windows + i / RANK_THREADS * 2;
        i64 below = window[0], through = window[1];
        // A window of one value is a long tie, in which there is nothing to search for.
        const Key key = keys[i];
        if (below < through && (others[below] != key || others[through - 1] != key)) {
            locate(key, others, window[0], window[1], below, through);
        }
        visit(i, below, through);
    }
}

// With v = twice a key's placement, each block's Σ v, exactly, and Σ (v − c)². The centre c is
// the median key's v, which is within one standard deviation of the mean, so nothing cancels.
template <class Key>
__global__ void placement_sums(const Key* keys, i64 n_keys, const Key* others, i64 n_others,
                               const i64* windows,
                               u64* sums) {  // (gridDim.x, 3): Σ v, c, and the squares' bits
    i64 below, through;
    locate(keys[n_keys / 2], others, 0, n_others, below, through);
    const i64 centre = below + through;
    u64 total = 0;
    double squares = 0;
    each_key(keys, n_keys, others, windows, [&](i64, i64 under, i64 upto) {
        const double gap = (double)(under + upto - centre);
        total += under + upto;
        squares += gap * gap;
    });
    total = block_sum(total);
    squares = block_sum(squares);
    if (threadIdx.x == 0) {
        sums[3 * blockIdx.x] = total;
        sums[3 * blockIdx.x + 1] = centre;
        sums[3 * blockIdx.x + 2] = __double_as_longlong(squares);
    }
}

// placements[row] = the weight of the others below that row's key, ties counting half.
template <class Key>
__global__ void placements(const Key* keys, i64 n_keys, const Key* others, const i64* windows,
                           const i64* numbers,        // (n_keys): the row of each key
                           const double* cumulative,  // (others + 1), from 0; null for all ones
                           double* result) {          // (rows)
    each_key(keys, n_keys, others, windows, [&](i64 i, i64 below, i64 through) {
        result[numbers[i]] =
            (cumulative ? cumulative[below] + cumulative[through] : (double)(below + through)) / 2;
    });
}
