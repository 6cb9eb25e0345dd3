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

// Starts a copy of 4 or 8 bytes to shared memory.
template <class T> DEVICE void start_copy(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800 && !defined(PORTABLE)
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(
                     (u32)__cvta_generic_to_shared(to)),
                 "l"(from), "n"(sizeof(T)));
#else
    *to = *from;
#endif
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
        const int count = count_from(start);
        const bool by_row = llabs(column_stride) <= llabs(row_stride);
        // The tile is `lines` lines of `length` elements; a line is a row or a column.
        const int length = by_row ? d : count, lines = by_row ? count : d;
        const i64 from_step = by_row ? column_stride : row_stride;
        const i64 from_line = by_row ? row_stride : column_stride;
        const int to_step = by_row ? 1 : pitch, to_line = by_row ? pitch : 1;
        // Each stride of the block moves a thread on by whole lines and a rest, with no division.
        const int whole = blockDim.x / length, rest = blockDim.x % length;
        const int line = threadIdx.x / length;
        int along = threadIdx.x % length;
        const In* from = x + start * row_stride + line * from_line + along * from_step;
        In* to = buffers + buffer * tile_rows * pitch + line * to_line + along * to_step;
        const i64 from_move = whole * from_line + rest * from_step;
        const i64 from_wrapped = from_move + from_line - length * from_step;
        const int to_move = whole * to_line + rest * to_step;
        const int to_wrapped = to_move + to_line - length * to_step;
#pragma unroll 4
        for (int cell = threadIdx.x; cell < lines * length; cell += blockDim.x) {
            start_copy(to, from);
            along += rest;
            const bool wraps = along >= length;
            along -= wraps ? length : 0;
            from += wraps ? from_wrapped : from_move;
            to += wraps ? to_wrapped : to_move;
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
