// Close pairs between two classes of sorted projections, for many directions at once.
#include "common.cuh"

// For direction blockIdx.x: the pairs with |x − z| ≤ width, and Σ (width − |x − z|) over them.
__global__ void close_pairs(const double* x,       // (directions, n_x), each row sorted
                            i64 n_x,
                            const double* z,       // (directions, n_z), each row sorted
                            const double* prefix,  // (directions, n_z + 1): running totals
                            i64 n_z, double width,
                            double* sums) {        // (directions, gridDim.y, 2)
    x += blockIdx.x * n_x;
    z += blockIdx.x * n_z;
    prefix += blockIdx.x * (n_z + 1);
    double pairs = 0, hinge = 0;
    for (i64 i = (i64)blockIdx.y * blockDim.x + threadIdx.x; i < n_x; i += gridDim.y * blockDim.x) {
        const double centre = x[i], left = centre - width, right = centre + width;
        const i64 middle = first_failing(0, n_z, [&](i64 j) { return z[j] < centre; });
        const i64 low = first_failing(0, middle, [&](i64 j) { return z[j] < left; });
        const i64 high = first_failing(middle, n_z, [&](i64 j) { return z[j] <= right; });
        pairs += (double)(high - low);
        hinge += prefix[middle] - prefix[low] - (double)(middle - low) * left;
        hinge += (double)(high - middle) * right - (prefix[high] - prefix[middle]);
    }
    pairs = block_sum(pairs);
    hinge = block_sum(hinge);
    if (threadIdx.x == 0) {
        double* own = sums + ((i64)blockIdx.x * gridDim.y + blockIdx.y) * 2;
        own[0] = pairs;
        own[1] = hinge;
    }
}
