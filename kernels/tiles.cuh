// Brings a matrix of any strides through shared memory, a tile of rows at a time.
//
// Neighbouring threads copy along whichever axis is closer in memory, so C order and Fortran
// order are both read coalesced. There are two buffers: one fills while the other is worked on.
#pragma once
#include "common.cuh"

// The first parameters of every kernel that reads X. A tile has `tile_rows` rows, which lie
// `pitch` elements apart in shared memory.
#define MATRIX \
    const In* x, i64 rows, int d, i64 row_stride, i64 column_stride, int tile_rows, int pitch

// Starts a copy of 4, 8 or 16 bytes to shared memory.
template <class T> DEVICE void start_copy(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800 && !defined(PORTABLE)
    const u32 address = (u32)__cvta_generic_to_shared(to);
    if constexpr (sizeof(T) == 16) {  // only this size can pass L1 by
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from));
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from),
                     "n"(sizeof(T)));
    }
#else
    *to = *from;
#endif
}

// Starts the block's copy of `lines` lines of `length` elements, each side having its own steps
// along a line and between lines.
template <class T>
DEVICE void start_copies(T* to, int to_step, int to_line, const T* from, i64 from_step,
                         i64 from_line, int length, int lines) {
    // Each stride of the block moves a thread on by whole lines and a rest, with no division.
    const int whole = blockDim.x / length, rest = blockDim.x % length;
    const int line = threadIdx.x / length;
    int along = threadIdx.x % length;
    from += line * from_line + along * from_step;
    to += line * to_line + along * to_step;
    const i64 from_move = whole * from_line + rest * from_step;
    const i64 from_wrapped = from_move + from_line - length * from_step;
    const int to_move = whole * to_line + rest * to_step;
    const int to_wrapped = to_move + to_line - length * to_step;
#pragma unroll 2
    for (int cell = threadIdx.x; cell < lines * length; cell += blockDim.x) {
        start_copy(to, from);
        along += rest;
        const bool wraps = along >= length;
        along -= wraps ? length : 0;
        from += wraps ? from_wrapped : from_move;
        to += wraps ? to_wrapped : to_move;
    }
}

// The same for elements that lie end to end, 16 bytes at a time if they are aligned.
template <class T> DEVICE void start_copies(T* to, const T* from, int count) {
    constexpr int PIECE = 16 / sizeof(T);
    const int pieces = (u64)from % 16 ? 0 : count / PIECE;
    for (int i = threadIdx.x; i < pieces; i += blockDim.x) {
        start_copy((uint4*)to + i, (const uint4*)from + i);
    }
    for (int i = pieces * PIECE + threadIdx.x; i < count; i += blockDim.x) {
        if constexpr (sizeof(T) >= 4) start_copy(to + i, from + i);
        else to[i] = from[i];
    }
}

DEVICE void finish_copies() {
#if __CUDA_ARCH__ >= 800 && !defined(PORTABLE)
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

template <class In> struct Tiles {
    const In* x;
    i64 rows;
    int d;
    i64 row_stride, column_stride;
    int tile_rows, pitch;
    In* buffers;

    DEVICE Tiles(SharedMemory& shared, MATRIX)
        : x(x), rows(rows), d(d), row_stride(row_stride), column_stride(column_stride),
          tile_rows(tile_rows), pitch(pitch), buffers(shared.take<In>(2 * tile_rows * pitch)) {}

    DEVICE int count_from(i64 start) const { return (int)lesser<i64>(tile_rows, rows - start); }

    DEVICE void start_tile(int buffer, i64 start) const {
        constexpr int PIECE = 16 / sizeof(In);
        const int count = count_from(start);
        const In* from = x + start * row_stride;
        In* to = buffers + buffer * tile_rows * pitch;
        if (column_stride == 1 && row_stride == d && pitch == d) {
            start_copies(to, from, count * d);
        } else if (column_stride == 1 && (row_stride | d | pitch) % PIECE == 0 && (u64)x % 16 == 0) {
            start_copies((uint4*)to, 1, pitch / PIECE, (const uint4*)from, 1, row_stride / PIECE,
                         d / PIECE, count);
        } else if (llabs(column_stride) <= llabs(row_stride)) {
            start_copies(to, 1, pitch, from, column_stride, row_stride, d, count);
        } else {
            start_copies(to, pitch, 1, from, row_stride, column_stride, count, d);
        }
    }

    // Calls work(tile, buffer, start, count) on each of this block's tiles. also(buffer, start,
    // count) may start more copies that arrive with the tile. A barrier precedes every call.
    template <class Also, class Work> DEVICE void each(Also also, Work work) const {
        const i64 step = (i64)gridDim.x * tile_rows;
        int buffer = 1;
        for (i64 start = (i64)blockIdx.x * tile_rows - step; start < rows; start += step) {
            finish_copies();
            __syncthreads();  // this tile has arrived, and everyone has left the other buffer
            if (start + step < rows) {
                start_tile(buffer ^ 1, start + step);
                also(buffer ^ 1, start + step, count_from(start + step));
            }
            if (start >= 0) {
                work(buffers + buffer * tile_rows * pitch, buffer, start, count_from(start));
            }
            buffer ^= 1;
        }
    }

    template <class Work> DEVICE void each(Work work) const {
        each([](int, i64, int) {}, work);
    }
};
