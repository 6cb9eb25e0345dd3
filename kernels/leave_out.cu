// Leave-one-out posteriors from each row's distances under the fit to all rows, in one pass.
//
// For a row of class c, with near = distances[c] and left = 1 − taken[c] near, the new distances are
//
//     own class   stretch[c] near / left,  plus log(left) − rescaled[c] if it has its own covariance
//     class k     distances[k],  plus (distances[k] + near − apart[c, k])² taken[c] / (4 left) if shared
//
// and the posteriors are the softmax of offsets − scale × distance / 2.
#include "common.cuh"

// A team of neighbouring lanes shares each row, so that it is read and written coalesced.
template <class Code>
__global__ void leave_out(const double* distances,  // (rows, m)
                          const Code* codes,        // (rows)
                          i64 rows, int m,
                          int team,                 // a power of two, up to a warp
                          const double* tables,     // (4, m): offsets, taken, stretch and rescaled
                          const double* apart,      // (m, m), or null if no covariance is shared
                          double scale, double least,
                          double* posteriors,       // (rows, m)
                          u8* singular) {           // (rows): whether `left` is no more than `least`
    const double *offsets = tables, *taken = tables + m, *stretch = tables + 2 * m, *rescaled = tables + 3 * m;
    const i64 row = lesser(grid_thread() / team, rows - 1);
    // Lanes past the last row have no values, but take part in the exchanges.
    const int first = grid_thread() / team < rows ? threadIdx.x % team : m, c = codes[row];
    const double* old = distances + row * m;
    const double near = old[c], share = 1 - taken[c] * near, left = share > least ? share : least;
    const double own = stretch[c] * near / left + (apart ? 0 : log(left) - rescaled[c]);
    const double gain = taken[c] / (4 * left);
    if (first == 0) singular[row] = share <= least;

    double* result = posteriors + row * m;
    double top = -1e308, total = 0;
    for (int k = first; k < m; k += team) {
        const double product = apart ? old[k] + near - apart[(i64)c * m + k] : 0;
        const double distance = k == c ? own : old[k] + product * product * gain;
        const double value = result[k] = offsets[k] - scale / 2 * distance;
        if (value > top) top = value;
    }
    for (int step = 1; step < team; step *= 2) {
        const double value = __shfl_xor_sync(ALL_LANES, top, step);
        if (value > top) top = value;
    }
    for (int k = first; k < m; k += team) total += result[k] = exp(result[k] - top);
    const double each = 1 / warp_sum(total, team);
    for (int k = first; k < m; k += team) result[k] *= each;
}
