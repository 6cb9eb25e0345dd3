// Matrix products for models too large for the fused kernels: any width, and any number of classes.
//
// A warp makes one 32 × 32 panel of a product on the tensor cores, and centres the rows as it reads
// them. So no centred or whitened copy of X is made, which cuBLAS would need for each class. Warps
// share no work: neighbouring ones take the same rows, and find them in cache. Each step's operands
// are loaded during the step before.
#include "common.cuh"
#include "mma.cuh"

constexpr int PANEL = 32, PANEL_WARPS = 4;
constexpr int SIDE = PANEL / 8;  // blocks of 8 × 8 along a panel's side

struct Operands {
    double left[SIDE], right[SIDE];
};

struct Panel {
    // This lane's cells in block (i, j) are in row 8 i + quad, from column 8 j + 2 place.
    double cells[SIDE][SIDE][2] = {};

    // Adds four terms to each cell in the first `height` rows of blocks, and in columns [from, to).
    DEVICE void add(const Operands& of, int height, int from, int to) {
#pragma unroll
        for (int j = 0; j < SIDE; ++j) {
#pragma unroll
            for (int i = 0; i < SIDE; i += 2) {
                if (i < height && from <= j && j < to) {
                    mma_pair(cells[i][j], cells[i + 1][j], of.left[i], of.left[i + 1], of.right[j]);
                }
            }
        }
    }

    // Calls visit(row, column, value) for each of this lane's cells.
    template <class Visit> DEVICE void each(Visit visit) const {
#pragma unroll
        for (int cell = 0; cell < 2 * SIDE * SIDE; ++cell) {
            const int i = cell / (2 * SIDE), j = cell / 2 % SIDE, half = cell % 2;
            visit(8 * i + quad(), 8 * j + 2 * place_in_quad() + half, cells[i][j][half]);
        }
    }
};

// 32 rows of X, from `start`. Past the last row or column, lanes repeat it.
template <class In> struct Rows {
    const In* own[SIDE];
    int d;
    i64 column_stride;

    DEVICE Rows(const In* x, i64 rows, int d, i64 row_stride, i64 column_stride, i64 start)
        : d(d), column_stride(column_stride) {
#pragma unroll
        for (int i = 0; i < SIDE; ++i) own[i] = x + lesser(start + 8 * i + quad(), rows - 1) * row_stride;
    }

    // (x − centre) W′ for panel `p` of a packed matrix W of `height` rows.
    DEVICE Panel times(const double* centre, const double* matrix, int height, int p, bool triangular) const {
        const int all_steps = (d + 3) / 4;
        const int steps = triangular ? lesser(all_steps, (p + 1) * PANEL / 4) : all_steps;
        matrix += (i64)p * all_steps * SIDE * WARP + lane();
        In cells[SIDE];  // converting them at once would wait for the load
        double weights[SIDE];
        auto column = [&](int step) { return lesser(4 * step + place_in_quad(), d - 1); };
        auto load = [&](int step) {
#pragma unroll
            for (int i = 0; i < SIDE; ++i) {
                cells[i] = own[i][column(step) * column_stride];
                weights[i] = matrix[(step * SIDE + i) * WARP];
            }
        };
        Panel panel;
        load(0);
#pragma unroll 1
        for (int step = 0; step < steps; ++step) {
            Operands of;
#pragma unroll
            for (int i = 0; i < SIDE; ++i) of.left[i] = cells[i] - centre[column(step)], of.right[i] = weights[i];
            load(lesser(step + 1, steps - 1));
            panel.add(of, SIDE, triangular ? step / 2 - p * SIDE : 0, (height + 7) / 8 - p * SIDE);
        }
        return panel;
    }
};

// The first parameters of the scoring kernels. A matrix is padded with zeros, and packed as
// (⌈height / 32⌉, ⌈d / 4⌉, 32, 4).
#define PRODUCT                                                                    \
    const In* x, i64 rows, int d, i64 row_stride, i64 column_stride,               \
    const double* centres,   /* (1, d), or (m, d) for distances */                 \
    const double* matrices,  /* one of height m, or n_matrices of height d */      \
    int n_matrices, int m

// values = matrix (x − centre). A warp takes 32 rows and 32 values.
template <class In, class Real>
__global__ void __launch_bounds__(PANEL_WARPS * WARP, 3)
    linear_panels(PRODUCT, Real* values) {  // (rows, m)
    const int panels = (m + PANEL - 1) / PANEL, p = (int)(grid_thread() / WARP % panels);
    const i64 start = grid_thread() / WARP / panels * PANEL;
    if (start >= rows) return;
    const Rows<In> block(x, rows, d, row_stride, column_stride, start);
    block.times(centres, matrices, m, p, false).each([&](int row, int column, double value) {
        const int k = p * PANEL + column;
        if (start + row < rows && k < m) values[(start + row) * m + k] = (Real)value;
    });
}

// The first argmax of those values plus the offsets, which are never written. A warp takes 32 rows.
template <class In, class Real>
__global__ void __launch_bounds__(PANEL_WARPS * WARP, 2)
    label_panels(PRODUCT,
                 const Real* offsets,  // (m)
                 int* labels,          // (rows)
                 int* not_finite) {
    const i64 start = grid_thread() / WARP * PANEL;
    if (start >= rows) return;
    const Rows<In> block(x, rows, d, row_stride, column_stride, start);
    Real top[SIDE] = {}, zero = 0;
    int best[SIDE] = {-1, -1, -1, -1};
    auto offer = [&](int i, Real value, int k) {
        const bool better = best[i] < 0 || value > top[i] || (value == top[i] && k < best[i]);
        if (k >= 0 && better) top[i] = value, best[i] = k;
    };
#pragma unroll 1
    for (int p = 0; p * PANEL < m; ++p) {
        const Panel panel = block.times(centres, matrices, m, p, false);
#pragma unroll
        for (int cell = 0; cell < 2 * SIDE * SIDE; ++cell) {
            const int i = cell % SIDE, j = cell / SIDE / 2, half = cell / SIDE % 2;
            const int k = p * PANEL + 8 * j + 2 * place_in_quad() + half;
            zero += (Real)panel.cells[i][j][half] * 0;
            if (k < m) offer(i, (Real)panel.cells[i][j][half] + offsets[k], k);
        }
    }
    if (zero != 0) *not_finite = 1;
#pragma unroll
    for (int i = 0; i < SIDE; ++i) {
#pragma unroll
        for (int step = 1; step < 4; step *= 2) {
            const Real value = __shfl_xor_sync(ALL_LANES, top[i], step);
            offer(i, value, __shfl_xor_sync(ALL_LANES, best[i], step));
        }
        const i64 row = start + 8 * i + quad();
        if (i == place_in_quad() && row < rows) labels[row] = best[i];
    }
}

// values[k] = |matrices[k] (x − centres[k])|², for lower triangles. A warp takes 32 rows and a class.
template <class In, class Real>
__global__ void __launch_bounds__(PANEL_WARPS * WARP, 3)
    quadratic_panels(PRODUCT, Real* values) {  // (rows, m)
    const int panels = (d + PANEL - 1) / PANEL, k = (int)(grid_thread() / WARP % m);
    const i64 start = grid_thread() / WARP / m * PANEL;
    if (start >= rows) return;
    const Rows<In> block(x, rows, d, row_stride, column_stride, start);
    const double* factor = matrices + (i64)(k % n_matrices) * panels * ((d + 3) / 4) * SIDE * WARP;
    double distance = 0;  // of row 8 place + quad
#pragma unroll 1
    for (int p = 0; p < panels; ++p) {
        const Panel panel = block.times(centres + (i64)k * d, factor, d, p, true);
#pragma unroll
        for (int i = 0; i < SIDE; ++i) {
            double sum = 0;
#pragma unroll
            for (int j = 0; j < SIDE; ++j) {
                sum += panel.cells[i][j][0] * panel.cells[i][j][0] + panel.cells[i][j][1] * panel.cells[i][j][1];
            }
            sum = warp_sum(sum, 4);
            if (i == place_in_quad()) distance += sum;
        }
    }
    const i64 row = start + 8 * place_in_quad() + quad();
    if (row < rows) values[row * m + k] = (Real)distance;
}

// With z = x − centres[class], the panels on and below the diagonal of Σ (w z, w, r) (z, 1)′ over
// each segment's rows. A warp takes one segment and one panel.
template <class In>
__global__ void __launch_bounds__(PANEL_WARPS * WARP, 3)
    gram_panels(const In* x, int d, i64 row_stride, i64 column_stride,
                const i64* order,         // (rows): the rows, class by class, or null as they are
                const double* weights,    // (rows): w, or null for ones
                const double* residuals,  // (rows): r, or null for zeros
                const double* centres,    // (K, d)
                const i64* segments,      // (n_segments, 3): a start and a stop in `order`, and a class
                int n_segments, int panels,
                double* parts) {          // (n_segments, panels, 32, 32)
    const i64 job = grid_thread() / WARP;
    if (job / panels >= n_segments) return;
    const i64* segment = segments + job / panels * 3;
    int down = 0, across = (int)(job % panels);
    while (across > down) across -= ++down;
    const int left = down * PANEL + quad(), right = across * PANEL + quad();
    const int count = (int)(segment[1] - segment[0]);
    // In registers, the centre would leave no room for the next step's operands.
    __shared__ double centre_of_warp[PANEL_WARPS][2 * PANEL];
    double* centre = centre_of_warp[warp()];
    centre[lane()] = centres[segment[2] * d + lesser(down * PANEL + lane(), d - 1)];
    centre[PANEL + lane()] = centres[segment[2] * d + lesser(across * PANEL + lane(), d - 1)];
    __syncwarp();
    const volatile double* middle = centre + quad();

    // Past the last row, lanes repeat it with no weight.
    auto row_at = [&](int base) {
        const i64 place = segment[0] + lesser(base + place_in_quad(), count - 1);
        return order ? order[place] : place;
    };
    In next_left[SIDE] = {}, next_right[SIDE] = {};
    double next_weight, next_residual;
    auto load = [&](i64 row) {
        const In* a = x + row * row_stride + left * column_stride;
        const In* b = x + row * row_stride + right * column_stride;
#pragma unroll
        for (int i = 0; i < SIDE; ++i, a += 8 * column_stride, b += 8 * column_stride) {
            if (left + 8 * i < d) next_left[i] = *a;
            if (right + 8 * i < d) next_right[i] = *b;
        }
        next_weight = weights ? weights[row] : 1.0;
        next_residual = residuals ? residuals[row] : 0.0;
    };
    Panel panel;
    load(row_at(0));
    i64 ahead = row_at(4);
#pragma unroll 1
    for (int base = 0; base < count; base += 4) {
        const bool within = base + place_in_quad() < count;
        const double w = within ? next_weight : 0.0, r = within ? next_residual : 0.0;
        Operands of;
#pragma unroll
        for (int i = 0; i < SIDE; ++i) {
            const int a = left + 8 * i, b = right + 8 * i;
            of.left[i] = a < d ? w * (next_left[i] - middle[8 * i]) : a == d ? w : r;
            of.right[i] = b < d ? next_right[i] - middle[PANEL + 8 * i] : 1.0;
        }
        load(ahead);
        ahead = row_at(base + 8);
        panel.add(of, (d + 9) / 8 - down * SIDE, 0, (d + 8) / 8 - across * SIDE);
    }
    double* own = parts + job * PANEL * PANEL;
    panel.each([&](int row, int column, double value) { own[row * PANEL + column] = value; });
}

// Adds each layer's segments to it, in their order. A layer holds some rows of the symmetric matrix
// whose lower triangle is in `parts`.
__global__ void add_panels(const double* parts,  // as gram_panels left them
                           int first_segment, int n_segments, int panels,
                           const i64* bounds,    // (layers + 1): each layer's first segment
                           int layers, int first_row, int height, int width,
                           double* sums) {       // (layers, height, width)
    const i64 cell = grid_thread(), layer = cell / width / height;
    if (layer >= layers) return;
    const int row = first_row + (int)(cell / width % height), column = (int)(cell % width);
    const int low = lesser(row, column), high = row + column - low, down = high / PANEL;
    parts += (i64)(down * (down + 1) / 2 + low / PANEL) * PANEL * PANEL + high % PANEL * PANEL + low % PANEL;
    const i64 from = bounds[layer] - lesser<i64>(bounds[layer], first_segment);
    const i64 to = lesser<i64>(bounds[layer + 1] - first_segment, n_segments);
    double sum = 0;
#pragma unroll 16
    for (i64 segment = from; segment < to; ++segment) sum += parts[segment * panels * PANEL * PANEL];
    if (from < to) sums[cell] += sum;
}
