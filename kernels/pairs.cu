// Close pairs between two classes of sorted projections, for many directions at once.
#include "common.cuh"

// This block's share of the pairs with |x − z| ≤ width, and of Σ (width − |x − z|) over them.
DEVICE void add_close_pairs(const double* x, i64 n_x, const double* z, const double* prefix, i64 n_z,
                            double width, double* sums) {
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

// For two classes, and direction blockIdx.x.
__global__ void close_pairs(const double* x,       // (directions, n_x), each row sorted
                            i64 n_x,
                            const double* z,       // (directions, n_z), each row sorted
                            const double* prefix,  // (directions, n_z + 1): running totals
                            i64 n_z, double width,
                            double* sums) {        // (directions, gridDim.y, 2)
    add_close_pairs(x + blockIdx.x * n_x, n_x, z + blockIdx.x * n_z, prefix + blockIdx.x * (n_z + 1), n_z,
                    width, sums);
}

// For many classes, each padded to one length. blockIdx.x counts the pairs within the directions.
__global__ void close_pairs_of_classes(const double* z,       // (directions, classes, length), sorted
                                       const double* prefix,  // (directions, classes, length + 1)
                                       int classes, i64 length,
                                       const i64* sizes,      // (classes)
                                       const i64* pairs,      // (n_pairs, 2): the classes of each
                                       int n_pairs, double width,
                                       double* sums) {        // (directions, n_pairs, gridDim.y, 2)
    const i64 first = (i64)(blockIdx.x / n_pairs) * classes, *pair = pairs + blockIdx.x % n_pairs * 2;
    const i64 a = first + pair[0], b = first + pair[1];
    add_close_pairs(z + a * length, sizes[pair[0]], z + b * length, prefix + b * (length + 1), sizes[pair[1]],
                    width, sums);
}
