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
