// Many segments ranked at once: each one's sums, from entries sorted by segment and then by rank.
//
// An entry is one row of one column, and a segment here is one of the caller's in one column. So
// that segments of any size share the card evenly, a warp takes a piece: what a segment has in one
// tile of TILE entries. Segment s has the pieces numbered s + t, for each tile t from that of its
// first entry to that of the next segment's first. This numbers all pieces without a gap.
//
//   make_keys     turns scores into unsigned keys, for CuPy to sort
//   sum_pieces    the running weight of each class within each piece
//   lift_pieces   the weight in the earlier pieces of the same segment
//   place_pieces  each entry's placement, and each piece's wins, KS and precision sum
//   spread_pieces each piece's sums about its segment's mean placements
//   join_pieces   adds up the pieces of each segment, in a fixed order
#include "common.cuh"

constexpr int TILE = 1024;
enum { WEIGHT = 0, WINS = 2, KS, PRECISION, COUNT, SQUARE = 7, SCATTER = 9 };  // as in segments.py

template <class Key>
__global__ void make_keys(const Key* x,  // (columns, rows): the scores' bit patterns
                          i64 column_stride, i64 row_stride, i64 columns, i64 rows,
                          Key infinity,        // its bit pattern for floats, and 0 for integers
                          const u8* reverse,   // (columns)
                          const int* segment,  // (rows), or null
                          int n_segments,
                          Key* keys,           // (entries)
                          int* owners,         // (entries): the segment of each
                          int* not_a_number) {
    const i64 entry = grid_thread(), column = entry / rows, row = entry % rows;
    if (column >= columns) return;
    const Key key = to_key(x[column * column_stride + row * row_stride], infinity, not_a_number);
    keys[entry] = reverse[column] ? ~key : key;
    owners[entry] = (int)column * n_segments + (segment ? segment[row] : 0);
}

// The first parameters of the kernels that give a warp to each piece.
#define PIECES const i64* starts, /* (segments + 1): each one's first entry */ i64 segments

struct Piece {
    i64 number, total, segment, start, stop;

    DEVICE Piece(PIECES) : number(grid_thread() / WARP), total(starts[segments] / TILE + segments) {
        segment = first_failing(1, segments, [&](i64 s) { return starts[s] / TILE + s <= number; }) - 1;
        const i64 tile = (number - segment) * TILE;
        start = starts[segment] < tile ? tile : starts[segment];
        stop = lesser(starts[segment + 1], tile + TILE);
    }
};

// The sum over this lane and the earlier ones.
DEVICE double warp_running_sum(double value) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        const double earlier = __shfl_up_sync(ALL_LANES, value, step);
        if (lane() >= step) value += earlier;
    }
    return value;
}

DEVICE double warp_greatest(double value) {
    for (int step = 1; step < WARP; step *= 2) {
        const double other = __shfl_xor_sync(ALL_LANES, value, step);
        if (other > value) value = other;
    }
    return value;
}

// The classes and weights of rows. Each has a version for every so many columns, counted from
// `first_column` before this batch's first.
#define ROWS                                                                                  \
    const i64* order, /* (entries): where each stood before the sort */                       \
    i64 rows, i64 first_column, const u8* positive, i64 positive_columns,                     \
    const double* counts, i64 counts_columns, const double* sampling, i64 sampling_columns

#define ROW_OF(entry)                                                                         \
    Row(order[entry] / rows + first_column, order[entry] % rows, rows, positive,              \
        positive_columns, counts, counts_columns, sampling, sampling_columns)

struct Row {
    bool high;
    double count, weight;

    DEVICE Row(i64 column, i64 row, i64 rows, const u8* positive, i64 positive_columns,
               const double* counts, i64 counts_columns, const double* sampling,
               i64 sampling_columns)
        : high(positive[column / positive_columns * rows + row]),
          count(counts ? counts[column / counts_columns * rows + row] : 1.0),
          weight(sampling ? sampling[column / sampling_columns * rows + row] : 1.0) {}
};

__global__ void sum_pieces(PIECES, ROWS,
                           double* running,  // (entries, 2): up to and with each entry
                           double* parts) {  // (planes, pieces): WEIGHT is written
    const Piece piece(starts, segments);
    if (piece.number >= piece.total) return;
    double earlier[2] = {};
    for (i64 base = piece.start; base < piece.stop; base += WARP) {
        const i64 entry = lesser(base + lane(), piece.stop - 1);
        const bool inside = base + lane() < piece.stop;
        const Row row = ROW_OF(entry);
#pragma unroll
        for (int k = 0; k < 2; ++k) {
            const double own = inside && row.high == k ? row.count * row.weight : 0.0;
            const double through = earlier[k] + warp_running_sum(own);
            if (inside) running[2 * entry + k] = through;
            earlier[k] = __shfl_sync(ALL_LANES, through, (int)lesser<i64>(piece.stop - base, WARP) - 1);
        }
    }
    if (lane() == 0) {
        parts[WEIGHT * piece.total + piece.number] = earlier[0];
        parts[(WEIGHT + 1) * piece.total + piece.number] = earlier[1];
    }
}

// A warp takes a segment.
__global__ void lift_pieces(PIECES, const double* parts,
                            double* lifts) {  // (pieces, 2)
    const i64 s = grid_thread() / WARP, total = starts[segments] / TILE + segments;
    if (s >= segments) return;
    const i64 stop = starts[s + 1] / TILE + s + 1;
    for (int k = 0; k < 2; ++k) {
        double earlier = 0;
        for (i64 first = starts[s] / TILE + s, base = first; base < stop; base += WARP) {
            const i64 number = base + lane();
            const bool lifted = first < number && number < stop;
            const double last = lifted ? parts[(WEIGHT + k) * total + number - 1] : 0.0;
            const double lift = earlier + warp_running_sum(last);
            if (number < stop) lifts[2 * number + k] = lift;
            earlier = __shfl_sync(ALL_LANES, lift, WARP - 1);
        }
    }
}

template <class Key>
__global__ void place_pieces(PIECES, ROWS,
                             const Key* keys,  // (entries), sorted
                             const double* running, const double* lifts, int curve,
                             double* placed,      // (entries), or null
                             double* placements,  // the same in the order before the sort, or null
                             double* parts) {     // WINS is written; with `curve`, KS and PRECISION
    const Piece piece(starts, segments);
    if (piece.number >= piece.total) return;
    const i64 first = starts[piece.segment], last = starts[piece.segment + 1];
    // The weight of class k in the segment's entries before this one.
    auto before = [&](i64 entry, int k) {
        if (entry == first) return 0.0;
        return lifts[2 * ((entry - 1) / TILE + piece.segment) + k] + running[2 * (entry - 1) + k];
    };
    const double negatives = before(last, 0), positives = before(last, 1);
    double wins = 0, gap = 0, precision = 0;
    for (i64 entry = piece.start + lane(); entry < piece.stop; entry += WARP) {
        const Key key = keys[entry];
        i64 low = entry, high = entry + 1;  // the ends of its tie
        if (low > first && keys[low - 1] == key) {
            low = first_failing(first, low, [&](i64 i) { return keys[i] < key; });
        }
        if (high < last && keys[high] == key) {
            high = first_failing(high, last, [&](i64 i) { return keys[i] == key; });
        }
        const Row row = ROW_OF(entry);
        const double placement = (before(low, !row.high) + before(high, !row.high)) / 2;
        const double gained = row.high ? row.count * row.weight : 0.0;
        if (placed) placed[entry] = placement;
        if (placements) placements[order[entry]] = placement;
        wins += gained * placement;
        if (!curve) continue;
        const double fp = negatives - before(low, 0), tp = positives - before(low, 1);
        // Never fused, or a score that is the same in every row would have a KS just above 0.
        const double height = __dmul_rn(tp, negatives) - __dmul_rn(fp, positives);
        if (height > gap || -height > gap) gap = height < 0 ? -height : height;
        if (tp > 0) precision += gained * (fp > 0 ? tp / (tp + fp) : 1.0);
    }
    wins = warp_sum(wins);
    if (lane() == 0) parts[WINS * piece.total + piece.number] = wins;
    if (!curve) return;
    gap = warp_greatest(gap), precision = warp_sum(precision);
    if (lane() == 0) {
        parts[KS * piece.total + piece.number] = gap / (negatives * positives);
        parts[PRECISION * piece.total + piece.number] = precision;
    }
}

__global__ void spread_pieces(PIECES, ROWS, const double* placed,
                              const double* sums,  // (planes, segments): WEIGHT and WINS are read
                              double* parts) {     // the planes from COUNT on are written
    const Piece piece(starts, segments);
    if (piece.number >= piece.total) return;
    const double* own = sums + piece.segment;
    const double negatives = own[WEIGHT * segments], positives = own[(WEIGHT + 1) * segments];
    const double wins = own[WINS * segments], pairs = negatives * positives, scale = 1 / pairs;
    const double low_mean = (pairs - wins) / negatives, high_mean = wins / positives;
    double found[6] = {};
    for (i64 entry = piece.start + lane(); entry < piece.stop; entry += WARP) {
        const Row row = ROW_OF(entry);
        const double influence = row.weight * (placed[entry] - (row.high ? high_mean : low_mean)) * scale;
#pragma unroll
        for (int k = 0; k < 2; ++k) {
            const double count = row.high == k && row.weight > 0 ? row.count : 0.0;
            found[k] += count;
            found[SQUARE - COUNT + k] += count * row.weight * row.weight;
            found[SCATTER - COUNT + k] += count * influence * influence;
        }
    }
#pragma unroll
    for (int plane = 0; plane < 6; ++plane) {
        const double sum = warp_sum(found[plane]);
        if (lane() == 0) parts[(COUNT + plane) * piece.total + piece.number] = sum;
    }
}

// A warp takes one plane of one segment. The grid's second side counts the planes.
__global__ void join_pieces(PIECES, const double* parts, int first_plane,
                            double* sums) {  // (planes, segments)
    const i64 s = grid_thread() / WARP, total = starts[segments] / TILE + segments;
    if (s >= segments) return;
    const int plane = first_plane + blockIdx.y;
    const i64 stop = starts[s + 1] / TILE + s + 1;
    double joined = 0;
    for (i64 number = starts[s] / TILE + s + lane(); number < stop; number += WARP) {
        const double part = parts[plane * total + number];
        joined = plane != KS ? joined + part : part > joined ? part : joined;
    }
    joined = plane == KS ? warp_greatest(joined) : warp_sum(joined);
    if (lane() == 0) sums[plane * segments + s] = joined;
}
