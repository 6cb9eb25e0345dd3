// Walks an ordering with the counts of many replicates, and reduces each replicate's curve.
//
// The ordering is a list of entries, one for each row from the highest rank down, in which a
// flag marks the end of each tie: a vertex. It is cut into equal segments, wherever ties fall.
// Neighbouring threads take the same segment for different replicates, so they read neighbouring
// counts and branch alike.
//
//   tally   sums each segment as if it started at the origin
//   stitch  turns those sums into the state in which each segment starts, and the whole area
//   trace   walks on from that state, for what needs TP and FP themselves
//
// Areas are kept doubled, Σ ΔFP × (TP + TP at the vertex before), which makes them whole numbers.
#include "common.cuh"
#include "counts.cuh"

constexpr int AHEAD = 16;      // counts loaded before the first is used
constexpr u32 POSITIVE = 1, NEGATIVE = 2, VERTEX = 4;  // padding is none of these

// What a unit is. The counts of rows are bytes, as in counts.cuh. Those of groups of equal rows may
// be of any size, and are an i64 matrix (units, replicates).
enum { ROWS, WEIGHTED_ROWS, GROUPS };

// The planes of `state`, each (segments, replicates). After tally they hold a segment's own sums;
// after stitch the START planes hold those of all earlier segments.
// HEAD is a segment's first vertex and VERTEX its last; both are zero if it has none.
enum { FP, TP, AREA, HEAD_FP, HEAD_TP, VERTEX_FP, VERTEX_TP, START_FP, START_TP, START_AREA };

// Puts one class's rows into the list. An entry is its flags above its unit.
__global__ void list_entries(const int* units,       // (rows), or null if they are consecutive
                             int first_unit,
                             const double* weights,  // (rows), or null
                             i64 rows,
                             const i64* ends,        // (scores): this class's rows so far
                             const i64* other_ends,  // (scores): the other's
                             i64 scores, int positive,
                             u64* entries,           // (segments × length), zeroed
                             double* entry_weights) {
    const i64 row = grid_thread();
    if (row >= rows) return;
    const i64 g = first_failing(0, scores, [&](i64 i) { return ends[i] <= row; });
    const i64 place = row + (!positive ? other_ends[g] : g ? other_ends[g - 1] : 0);
    const u32 closes = place + 1 == ends[g] + other_ends[g] ? VERTEX : 0;
    const u64 flags = (positive ? POSITIVE : NEGATIVE) | closes;
    entries[place] = flags << 32 | (units ? units[row] : first_unit + row);
    if (weights) entry_weights[place] = weights[row];
}

// The first parameters of the kernels that walk.
#define WALK                                                                              \
    const u64* entries, const double* weights,  /* as list_entries left them */           \
    int segments, int length,                   /* a multiple of AHEAD, at most 4096 */   \
    const u8* counts, int replicates,                                                     \
    double* state                               /* (planes, segments, replicates) */

// Calls visit(flags, counts, weights) on a segment's entries, AHEAD at a time. A Word holds this
// thread's counts, from those of `replicate` on.
template <class Word, class Visit>
DEVICE void each_stretch(const u64* entries, const double* weights, int segment, int length,
                         const u8* counts, int replicates, int replicate, Visit visit) {
    counts += replicate_offset(replicate);
    for (i64 base = (i64)segment * length; base < (segment + 1ll) * length; base += AHEAD) {
        u32 flags[AHEAD], drawn[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; i += 2) {
            const uint4 two = *(const uint4*)(entries + base + i);
            flags[i] = two.y;
            flags[i + 1] = two.w;
            drawn[i] = *(const Word*)(counts + unit_offset(two.x, replicates));
            drawn[i + 1] = *(const Word*)(counts + unit_offset(two.z, replicates));
        }
        if (!flags[0]) return;
        visit(flags, drawn, weights + base);
    }
}

// A thread takes four replicates. Without weights it counts in integers, as most cards prefer.
template <class Sum, class Area>
__global__ void tally(WALK) {
    constexpr bool WEIGHTED = sizeof(Sum) == sizeof(double);
    const int quads = replicates / 4;
    const int segment = (int)(grid_thread() / quads), quad = (int)(grid_thread() % quads);
    if (segment >= segments) return;
    Sum fp[4] = {}, tp[4] = {}, vertex_fp[4] = {}, vertex_tp[4] = {}, head_fp[4] = {}, head_tp[4] = {};
    Area area[4] = {};
    bool seen_vertex = false;

    auto step = [&](u32 flags, double weight, u32 drawn) {
#pragma unroll
        for (int r = 0; r < 4; ++r) {
            const Sum count = (Sum)__byte_perm(drawn, 0, 0x4440 + r);
            const Sum mass = WEIGHTED ? count * (Sum)weight : count;
            if (flags & POSITIVE) tp[r] += mass;
            if (flags & NEGATIVE) fp[r] += mass;
        }
        if (!(flags & VERTEX)) return;
#pragma unroll
        for (int r = 0; r < 4; ++r) {
            if (!seen_vertex) head_fp[r] = fp[r], head_tp[r] = tp[r];
            area[r] += (Area)(fp[r] - vertex_fp[r]) * (tp[r] + vertex_tp[r]);
            vertex_fp[r] = fp[r];
            vertex_tp[r] = tp[r];
        }
        seen_vertex = true;
    };
    // Without ties or weights, the area is all the pairs less those that a negative heads.
    auto untied = [&](const u32* flags, const u32* drawn) {
        u32 lost[4] = {}, below[4] = {}, above[4] = {};
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) {
            const u32 positive = flags[i] & POSITIVE ? drawn[i] : 0;
#pragma unroll
            for (int r = 0; r < 4; ++r) {
                const u32 count = __byte_perm(positive, 0, 0x4440 + r);
                below[r] = __dp4a(drawn[i] - positive, 1u << 8 * r, below[r]);
                above[r] += count;
                lost[r] += count * below[r];
            }
        }
#pragma unroll
        for (int r = 0; r < 4; ++r) {
            vertex_fp[r] = fp[r] += below[r];
            vertex_tp[r] = tp[r] += above[r];
            area[r] += 2 * ((Area)below[r] * tp[r] - lost[r]);
        }
    };
    bool at_vertex = false;
    auto stretch = [&](const u32* flags, const u32* drawn, const double* weight) {
        u32 common = at_vertex && !WEIGHTED ? VERTEX : 0;
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) common &= flags[i];
        at_vertex = flags[AHEAD - 1] & VERTEX;
        if (common) return untied(flags, drawn);
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) step(flags[i], WEIGHTED ? weight[i] : 1.0, drawn[i]);
    };
    each_stretch<u32>(entries, weights, segment, length, counts, replicates, 4 * quad, stretch);

    const i64 plane = (i64)segments * replicates;
    double* own = state + (i64)segment * replicates + 4 * quad;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
        own[FP * plane + r] = fp[r];
        own[TP * plane + r] = tp[r];
        own[AREA * plane + r] = (double)area[r];
        own[VERTEX_FP * plane + r] = vertex_fp[r];
        own[VERTEX_TP * plane + r] = vertex_tp[r];
        own[HEAD_FP * plane + r] = head_fp[r];
        own[HEAD_TP * plane + r] = head_tp[r];
    }
}

// Calls visit(flags, mass) on each of a segment's entries, where the units are groups.
template <class Visit>
DEVICE void each_group(const u64* entries, const double* weights, int segment, int length,
                       const u8* counts, int replicates, int replicate, Visit visit) {
    for (i64 i = (i64)segment * length; i < (segment + 1ll) * length && entries[i]; ++i) {
        const double drawn = (double)((const i64*)counts)[(i64)(u32)entries[i] * replicates + replicate];
        visit((u32)(entries[i] >> 32), weights ? drawn * weights[i] : drawn);
    }
}

// As tally, for groups. A thread takes one replicate.
__global__ void tally_groups(WALK) {
    const int segment = (int)(grid_thread() / replicates), replicate = (int)(grid_thread() % replicates);
    if (segment >= segments) return;
    double sums[START_FP] = {};
    bool seen_vertex = false;
    each_group(entries, weights, segment, length, counts, replicates, replicate, [&](u32 flags, double mass) {
        if (flags & POSITIVE) sums[TP] += mass;
        if (flags & NEGATIVE) sums[FP] += mass;
        if (!(flags & VERTEX)) return;
        if (!seen_vertex) sums[HEAD_FP] = sums[FP], sums[HEAD_TP] = sums[TP];
        sums[AREA] += (sums[FP] - sums[VERTEX_FP]) * (sums[TP] + sums[VERTEX_TP]);
        sums[VERTEX_FP] = sums[FP];
        sums[VERTEX_TP] = sums[TP];
        seen_vertex = true;
    });
#pragma unroll
    for (int plane = 0; plane < START_FP; ++plane) {
        state[(i64)plane * segments * replicates + grid_thread()] = sums[plane];
    }
}

// One replicate's column of `state`.
struct Column {
    double* first;
    i64 segments, replicates;

    DEVICE double& operator()(int plane, int segment) const {
        return first[(plane * segments + segment) * replicates];
    }
    // FP or TP at the last vertex of a segment, or at the origin for segment −1.
    DEVICE double vertex_fp(int s) const {
        return s < 0 ? 0 : (*this)(START_FP, s) + (*this)(VERTEX_FP, s);
    }
    DEVICE double vertex_tp(int s) const {
        return s < 0 ? 0 : (*this)(START_TP, s) + (*this)(VERTEX_TP, s);
    }
};

// A block takes a replicate, and each of its threads a run of segments.
__global__ void stitch(int segments, int replicates, double* state,
                       const int* previous,  // (segments): the last one before with a vertex, or −1
                       const i64* vertices,  // (segments + 1): the number of that vertex
                       double* totals) {     // (replicates, 3): FP, TP and the area
    const Column at{state + blockIdx.x, segments, replicates};
    const int run = (segments + blockDim.x - 1) / blockDim.x;
    const int first = threadIdx.x * run, stop = lesser(segments, first + run);
    auto scan = [&](int from, int to) {
        double sum = 0, total;
        for (int s = first; s < stop; ++s) sum += at(from, s);
        sum = block_prefix(sum, total);
        for (int s = first; s < stop; ++s) {
            at(to, s) = sum;
            sum += at(from, s);
        }
        return total;
    };
    const double negatives = scan(FP, START_FP), positives = scan(TP, START_TP);
    __syncthreads();  // vertex_tp reads other threads' segments
    for (int s = first; s < stop; ++s) {
        if (vertices[s + 1] == vertices[s]) continue;
        // Every step stands higher than tally took it to, and the first also began earlier.
        const double tp = at(START_TP, s), ends = tp + at.vertex_tp(previous[s]);
        const double early = at(START_FP, s) - at.vertex_fp(previous[s]), head = at(HEAD_FP, s);
        at(AREA, s) += early * (ends + at(HEAD_TP, s)) + head * ends;
        at(AREA, s) += (at(VERTEX_FP, s) - head) * 2 * tp;
    }
    const double area = scan(AREA, START_AREA);
    if (threadIdx.x == 0) {
        totals[3 * blockIdx.x] = negatives;
        totals[3 * blockIdx.x + 1] = positives;
        totals[3 * blockIdx.x + 2] = area / 2;
    }
}

// The first parameters of the kernels that trace.
#define TRACE WALK, const int* previous, const i64* vertices, const double* totals

struct Vertex {
    double fp, tp, area;
    int number;
};

// One thread's walk down one segment for one replicate.
template <int UNIT> struct Trace {
    const u64* entries;
    const double* weights;
    const u8* counts;
    int length, segment, replicate;
    Column at;
    Vertex last;
    double negatives, positives;

    DEVICE Trace(TRACE)
        : entries(entries), weights(weights), counts(counts), length(length),
          segment((int)(grid_thread() / replicates)), replicate((int)(grid_thread() % replicates)),
          at{state + replicate, segments, replicates}, last{},
          negatives(totals[3 * replicate]), positives(totals[3 * replicate + 1]) {
        if (segment >= segments) return;
        const int before = previous[segment];
        last = {at.vertex_fp(before), at.vertex_tp(before), at(START_AREA, segment),
                (int)vertices[segment]};
    }

    // Calls visit(vertex) at each vertex, with `last` the one before.
    template <class Visit> DEVICE void each_vertex(Visit visit) {
        double fp = at(START_FP, segment), tp = at(START_TP, segment);
        auto step = [&](u32 flags, double mass) {
            if (flags & POSITIVE) tp += mass;
            if (flags & NEGATIVE) fp += mass;
            if (flags & VERTEX) {
                const double area = last.area + (fp - last.fp) * (tp + last.tp);
                const Vertex vertex{fp, tp, area, last.number + 1};
                visit(vertex);
                last = vertex;
            }
        };
        const int replicates = (int)at.replicates;
        if constexpr (UNIT == GROUPS) {
            each_group(entries, weights, segment, length, counts, replicates, replicate, step);
        } else {
            auto stretch = [&](const u32* flags, const u32* drawn, const double* weight) {
#pragma unroll
                for (int i = 0; i < AHEAD; ++i) {
                    step(flags[i], UNIT == WEIGHTED_ROWS ? drawn[i] * weight[i] : drawn[i]);
                }
            };
            each_stretch<u8>(entries, weights, segment, length, counts, replicates, replicate, stretch);
        }
    }
};

#define START_TRACE                                                                             \
    Trace<UNIT> trace(entries, weights, segments, length, counts, replicates, state,            \
                      previous, vertices, totals);                                              \
    if (trace.segment >= segments) return

// Each segment's Σ ΔTP × TP / (TP + FP).
template <int UNIT>
__global__ void trace_precision(TRACE, double* sums) {  // (segments, replicates)
    START_TRACE;
    double sum = 0;
    trace.each_vertex([&](Vertex v) {
        if (v.tp > trace.last.tp) sum += (v.tp - trace.last.tp) * (v.tp / (v.tp + v.fp));
    });
    sums[grid_thread()] = sum;
}

DEVICE double objective(double a, double b, double fp, double tp) {
    return __dmul_rn(a, tp) - __dmul_rn(b, fp);  // never fused
}

// Each replicate's greatest a TP − b FP over the segments' last vertices. A warp takes a replicate.
__global__ void best_of_ends(int segments, int replicates, double* state,
                             const int* previous, const double* totals,
                             double a, double b, int rates,
                             double* reached) {  // (replicates)
    const int replicate = (int)(grid_thread() / WARP);
    if (replicate >= replicates) return;
    if (rates) a *= totals[3 * replicate], b *= totals[3 * replicate + 1];
    const Column at{state + replicate, segments, replicates};
    double top = 0;
#pragma unroll 4
    for (int s = lane(); s < segments; s += WARP) {
        top = fmax(top, objective(a, b, at.vertex_fp(previous[s]), at.vertex_tp(previous[s])));
    }
    for (int step = 1; step < WARP; step *= 2) top = fmax(top, __shfl_xor_sync(ALL_LANES, top, step));
    if (lane() == 0) reached[replicate] = top;
}

// Each segment's first vertex with the greatest a TP − b FP, or the origin if none beats that.
//
// A segment's vertices lie in the box between its ends. It is walked only if the box's best corner
// is as good as a vertex that is already known, which holds for few segments but those at the peak.
template <int UNIT>
__global__ void trace_best(TRACE, double a, double b, int rates,
                           const double* reached,  // from best_of_ends
                           double* best) {         // (4, segments, replicates): value, FP, TP, number
    START_TRACE;
    if (rates) a *= trace.negatives, b *= trace.positives;
    const int s = trace.segment;
    const double fp = trace.at(START_FP, s) + (b < 0 ? trace.at(FP, s) : 0);
    const double tp = trace.at(START_TP, s) + (a > 0 ? trace.at(TP, s) : 0);
    double top = 0;
    Vertex found{};
    if (objective(a, b, fp, tp) >= reached[trace.replicate]) {
        trace.each_vertex([&](Vertex v) {
            const double value = objective(a, b, v.fp, v.tp);
            if (value > top) top = value, found = v;
        });
    }
    const i64 plane = (i64)segments * replicates;
    best += grid_thread();
    best[0] = top;
    best[plane] = found.fp;
    best[2 * plane] = found.tp;
    best[3 * plane] = found.number;
}

// The vertices on either side of each probe. Segments that hold no probe are not walked.
template <int UNIT>
__global__ void trace_probes(TRACE,
                             const double* probes,  // (n_probes), ascending
                             int n_probes,
                             int axis,              // 0 for FP, 1 for TP, 2 for the number, 3 for FP + TP
                             double* found) {       // (replicates, n_probes, 2, 3)
    START_TRACE;
    const int s = trace.segment;
    auto along = [&](Vertex v) {
        return axis == 0 ? v.fp : axis == 1 ? v.tp : axis == 2 ? (double)v.number : v.fp + v.tp;
    };
    const double scale = along({trace.negatives, trace.positives, 0, 1});
    int probe = (int)first_failing(
        0, n_probes, [&](i64 i) { return __dmul_rn(probes[i], scale) < along(trace.last); });
    auto write = [&](Vertex before, Vertex after) {
        double* to = found + ((i64)trace.replicate * n_probes + probe++) * 6;
        to[0] = before.fp;
        to[1] = before.tp;
        to[2] = before.area / 2;
        to[3] = after.fp;
        to[4] = after.tp;
        to[5] = after.area / 2;
    };
    if (vertices[s + 1] == vertices[s]) return;
    const Vertex end{trace.at.vertex_fp(s), trace.at.vertex_tp(s),
                     trace.last.area + trace.at(AREA, s), (int)vertices[s + 1]};
    auto next_target = [&] { return probe < n_probes ? probes[probe] * scale : along(end); };
    double target = next_target();
    if (target < along(end)) {
        trace.each_vertex([&](Vertex v) {
            while (target < along(v)) {
                write(trace.last, v);
                target = next_target();
            }
        });
    }
    while (s == segments - 1 && probe < n_probes) write(end, end);
}
