// Small float64 matrix products by a whole warp, on the tensor cores where there are any.
//
// In C (8 × 8) += A (8 × 4) B (4 × 8), the lane in place q of quad g holds A[g][q], B[q][g], and
// C[g][2q] and C[g][2q + 1].
#pragma once
#include "common.cuh"

DEVICE int quad() { return lane() / 4; }
DEVICE int place_in_quad() { return lane() % 4; }

DEVICE void mma(double (&c)[2], double a, double b) {
#if __CUDA_ARCH__ >= 800 && !defined(PORTABLE)
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+d"(c[0]), "+d"(c[1])
                 : "d"(a), "d"(b));
#elif defined(EMULATED) && !defined(PORTABLE)
    emulator::mma(c, a, b);
#else
#pragma unroll 1
    for (int k = 0; k < 4; ++k) {
        double left = __shfl_sync(ALL_LANES, a, 4 * quad() + k);
        c[0] += left * __shfl_sync(ALL_LANES, b, 8 * place_in_quad() + k);
        c[1] += left * __shfl_sync(ALL_LANES, b, 8 * place_in_quad() + 4 + k);
    }
#endif
}

// Two products with one B. Hopper does both in the time of one.
DEVICE void mma_pair(double (&c0)[2], double (&c1)[2], double a0, double a1, double b) {
#if __CUDA_ARCH__ >= 900 && !defined(PORTABLE)
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(c0[0]), "+d"(c0[1]), "+d"(c1[0]), "+d"(c1[1])
        : "d"(a0), "d"(a1), "d"(b));
#else
    mma(c0, a0, b);
    mma(c1, a1, b);
#endif
}
