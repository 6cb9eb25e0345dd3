// The bootstrap's counts, exactly as gpudisc/backends/shared/draws.py defines them.
#include "common.cuh"
#include "counts.cuh"

constexpr int TILE_BITS = 12, TILE = 1 << TILE_BITS, DRAWS_PER_WORD = 64 / TILE_BITS;
constexpr int BLOCK_TILES = 256, NODES = 2 * BLOCK_TILES;
constexpr u64 GOLDEN = 0x9E3779B97F4A7C15ull;

DEVICE u64 mix(u64 z) {
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return z ^ (z >> 31);
}

DEVICE u64 word(u64 stream, u64 index) { return mix(stream + index * GOLDEN); }

// Halves the draws of one block and replicate down to the block's tiles, a level at a time. The
// threads divide evenly among a level's nodes, and count the set bits of their streams.
__global__ void __launch_bounds__(BLOCK_TILES)
    halve(const u64* keys,        // (replicates)
          const i64* totals,      // (replicates, blocks)
          const int* first_tile,  // (blocks + 1)
          int blocks, int replicates,
          int* tile_draws) {      // (tiles, replicates)
    __shared__ int draws[NODES];
    const int replicate = blockIdx.x, block = blockIdx.y;
    const int tiles = first_tile[block + 1] - first_tile[block];
    for (int node = threadIdx.x; node < NODES; node += BLOCK_TILES) {
        draws[node] = node == 1 ? (int)totals[(i64)replicate * blocks + block] : 0;
    }
    __syncthreads();
    for (int nodes = 1; nodes < tiles; nodes *= 2) {
        const int team = BLOCK_TILES / nodes, member = threadIdx.x % team;
        const int node = nodes + threadIdx.x / team, bits = draws[node];
        const u64 stream = word(keys[replicate], block * NODES + node);
        int set = 0;
        u64 state = stream + member * GOLDEN;
#pragma unroll 4
        for (int i = member; i < bits / 64; i += team, state += team * GOLDEN) {
            set += __popcll(mix(state));
        }
        if (member == 0) set += __popcll(word(stream, bits / 64) & ((1ull << bits % 64) - 1));
        atomicAdd(draws + 2 * node, set);
        atomicAdd(draws + 2 * node + 1, (member == 0 ? bits : 0) - set);
        __syncthreads();
    }
    if ((int)threadIdx.x < tiles) {
        tile_draws[(i64)(first_tile[block] + threadIdx.x) * replicates + replicate] =
            draws[tiles + threadIdx.x];
    }
}

// Draws one tile's units for a group of replicates, a warp to each, counting in shared memory.
// Four replicates share a word there, and each warp's draws range over all 32 banks.
__global__ void __launch_bounds__(GROUP * WARP)
    draw(const u64* keys,        // (replicates)
         const int* tile_draws,  // (tiles, replicates)
         const int* tile_start,  // (tiles + 1): the first unit
         const int* tile_node,   // (tiles): block × NODES + node
         int replicates,         // a multiple of GROUP
         u8* counts) {           // see counts.cuh
    u32* packed = SharedMemory().take<u32>(GROUP / 4 * TILE);
    // The groups of one tile run side by side, so their writes meet in L2 as whole lines.
    const int groups = replicates / GROUP, tile = blockIdx.x / groups;
    const int first = blockIdx.x % groups * GROUP, replicate = first + warp();
    const int size = tile_start[tile + 1] - tile_start[tile];
    const int draws = tile_draws[(i64)tile * replicates + replicate];
    const u64 stream = word(keys[replicate], tile_node[tile]);
    for (int unit = 4 * threadIdx.x; unit < size; unit += 4 * blockDim.x) {
#pragma unroll
        for (int i = 0; i < GROUP / 4; ++i) *(uint4*)(packed + i * TILE + unit) = uint4{0, 0, 0, 0};
    }
    __syncthreads();

    u32* mine = packed + warp() / 4 * TILE;
    const u32 one = 1u << 8 * (warp() % 4);
    if (size == TILE) {
        const int whole = draws / DRAWS_PER_WORD;
        u64 state = stream + lane() * GOLDEN;
#pragma unroll 2
        for (int i = lane(); i < whole; i += WARP, state += WARP * GOLDEN) {
            const u64 bits = mix(state);
#pragma unroll
            for (int field = 0; field < DRAWS_PER_WORD; ++field) {
                atomicAdd(mine + (u32)(bits >> TILE_BITS * field) % TILE, one);
            }
        }
        if (lane() < draws % DRAWS_PER_WORD) {
            atomicAdd(mine + (u32)(word(stream, whole) >> TILE_BITS * lane()) % TILE, one);
        }
    } else {
        for (int i = lane(); i < draws; i += WARP) {
            atomicAdd(mine + ((word(stream, i) >> TILE_BITS) * size >> (64 - TILE_BITS)), one);
        }
    }
    __syncthreads();

    const int start = tile_start[tile];
    counts += replicate_offset(first);
    for (int unit = threadIdx.x; unit < size; unit += blockDim.x) {
        *(uint4*)(counts + unit_offset(start + unit, replicates)) = uint4{
            packed[unit], packed[TILE + unit], packed[2 * TILE + unit], packed[3 * TILE + unit]};
    }
}

// Groups of equal rows. These functions are those of draws.py. Wherever a product that makes a
// proposal is added to something, __dmul_rn keeps the two from being fused.
constexpr int LEAST_MEAN = 10, TABLED = 256;

DEVICE double uniform(u64 bits) { return __dmul_rn((double)(bits >> 12) + 0.5, 0x1p-52); }

DEVICE double log_ratio(double n, double p, double k, double mode, const double* later_terms) {
    auto stirling = [&](double x) {
        const double inverse = 1 / (x + 1);
        return inverse * (1. / 12 - inverse * inverse * (1. / 360)) + later_terms[(int)lesser<double>(x, TABLED)];
    };
    const double d = k - mode, below = mode + 1, above = n - mode + 1;
    return d * log(p * above / ((1 - p) * below)) - (k + 0.5) * log1p(d / below) -
           (n - k + 0.5) * log1p(-d / above) +
           (stirling(mode) + stirling(n - mode) - stirling(k) - stirling(n - k));
}

DEVICE double binomial(u64 stream, double n, double p, const double* later_terms) {
    const double mean = __dmul_rn(n, p);
    if (mean < LEAST_MEAN) {
        const double odds = p / (1 - p);
        double u = uniform(word(stream, 0)), mass = exp(n * log1p(-p)), k = 0;
        for (; u > mass && mass > 0 && k < n; ++k) u -= mass, mass *= odds * (n - k) / (k + 1);
        return k;
    }
    const double mode = floor((n + 1) * p), spread = sqrt(mean * (1 - p));
    const double b = 1.15 + __dmul_rn(2.53, spread);
    const double a = __dmul_rn(0.0248, b) + __dmul_rn(0.01, p) - 0.0873;
    for (int i = 0;; i += 2) {
        const double u = uniform(word(stream, i)) - 0.5, v = uniform(word(stream, i + 1));
        const double edge = 0.5 - fabs(u);
        const double k = mode + floor(__dmul_rn(2 * a / edge + b, u) + (mean - mode + 0.5));
        if (edge >= 0.07 && v <= 0.92 - 4.2 / b) return k;
        if (k < 0 || k > n) continue;
        const double height = v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b);
        if (log(height) <= log_ratio(n, p, k, mode, later_terms)) return k;
    }
}

// Makes one level of the tree's splits, with a thread for each split and replicate. A warp's
// threads mostly share a split, so they read neighbouring counts and take the same method.
__global__ void split_groups(const u64* keys,            // (replicates)
                             int replicates,
                             const i64* fewer,           // (splits): the smaller half's first unit
                             const i64* more,            // (splits): the other's
                             const double* chances,      // (splits)
                             const double* later_terms,  // (TABLED + 1): of Stirling's series
                             i64 start, i64 stop,        // the level's splits
                             i64* counts) {              // (units, replicates): the draws held
    const i64 split = start + grid_thread() / replicates, replicate = grid_thread() % replicates;
    if (split >= stop) return;
    counts += replicate;
    const i64 own = fewer[split] * replicates, other = more[split] * replicates;
    const i64 n = counts[lesser(own, other)];
    const i64 drawn = (i64)binomial(word(keys[replicate], split), (double)n, chances[split], later_terms);
    counts[own] = drawn;
    counts[other] = n - drawn;
}
