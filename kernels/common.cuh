// Types and collective operations that every kernel file uses. NVRTC has no system headers.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr int WARP = 32;
#define ALL_LANES 0xffffffffu

#define DEVICE __device__ __forceinline__

DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }
DEVICE i64 grid_thread() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE i64 grid_threads() { return (i64)gridDim.x * blockDim.x; }

template <class T> DEVICE T lesser(T a, T b) { return b < a ? b : a; }

// Hands out the block's dynamic shared memory, in pieces that each start on 16 bytes.
struct SharedMemory {
    u8* next;

    DEVICE SharedMemory() {
#ifdef EMULATED
        next = emulator::shared;
#else
        extern __shared__ __align__(16) u8 dynamic_shared[];
        next = dynamic_shared;
#endif
    }

    template <class T> DEVICE T* take(int count) {
        T* piece = (T*)next;
        next += (count * (int)sizeof(T) + 15) & ~15;
        return piece;
    }
};

// The sum over each aligned group of `lanes` lanes, given to all of them.
template <class T> DEVICE T warp_sum(T value, int lanes = WARP) {
    for (int step = 1; step < lanes; step *= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

// The sum of `value` over the block's earlier threads, and over all of them, in a fixed order.
template <class T> DEVICE T block_prefix(T value, T& total) {
    __shared__ T of_warp[WARP];
    T through = value;
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        T earlier = __shfl_up_sync(ALL_LANES, through, step);
        if (lane() >= step) through += earlier;
    }
    T before = __shfl_up_sync(ALL_LANES, through, 1);
    if (lane() == 0) before = 0;
    if (lane() == WARP - 1) of_warp[warp()] = through;
    __syncthreads();
    total = 0;
    for (int other = 0; other < (int)blockDim.x / WARP; ++other) {
        if (other == warp()) before += total;
        total += of_warp[other];
    }
    __syncthreads();  // the next call writes of_warp again
    return before;
}

template <class T> DEVICE T block_sum(T value) {
    T total;
    block_prefix(value, total);
    return total;
}

// The first index in [low, high) at which `holds` is false, given that it is true before that.
template <class Test> DEVICE i64 first_failing(i64 low, i64 high, Test holds) {
    while (low < high) {
        i64 middle = (low + high) >> 1;
        if (holds(middle)) low = middle + 1;
        else high = middle;
    }
    return low;
}

// A score's bits as an unsigned key in the same order. `infinity` is its bit pattern for floats,
// and 0 for integers. Counting down from the middle gives −0 the key of 0.
template <class Key> DEVICE Key to_key(const Key& bits, Key infinity, int* not_a_number) {
    constexpr Key SIGN = (Key)1 << (8 * sizeof(Key) - 1);
    const Key size = bits & ~SIGN;
    if (infinity && size > infinity) *not_a_number = 1;
    const Key key = infinity && (bits & SIGN) ? SIGN - size : bits ^ SIGN;
    return key;
}
