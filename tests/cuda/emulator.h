// Runs CUDA kernels on the CPU, for the tests. This is not a GPU run and says nothing of speed.
//
// Each thread of a block is a fiber that runs until it meets a barrier or a warp's exchange. A
// warp gets as far as it can before the next starts, and warps and lanes take their turns in
// ascending, descending and shuffled order, so a missing barrier changes the answer. A missing
// atomic does not, and PTX is left out: compute-sanitizer on a real card covers those.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#define EMULATED
#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define __align__(n) alignas(n)

using std::exp;
using std::fmax;
using std::log1p;

struct Index {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
static Index threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

enum State { READY, AT_EXCHANGE, AT_BARRIER, DONE };
enum Fault { NONE, DEADLOCK, SHARED_OVERRUN };
constexpr int MOST_THREADS = 1024, STACK = 64 * 1024, GUARD = 4096;

struct Fiber {
    jmp_buf place;
    State state;
    unsigned exchanges;
    unsigned long long given[2][2];  // two sets, as a lane may be one exchange ahead of another
};

static Fiber fibers[MOST_THREADS];
static unsigned made;  // fibers, which are kept from one launch to the next
static jmp_buf scheduler;
static std::function<void()> body;
alignas(16) static unsigned char shared[256 * 1024];

// _setjmp and _longjmp switch without the system call that swapcontext makes.
__attribute__((noinline)) static void pause(State state) {
    fibers[threadIdx.x].state = state;
    if (!_setjmp(fibers[threadIdx.x].place)) _longjmp(scheduler, 1);
}

__attribute__((noinline)) static void resume(unsigned thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread].place, 1);
}

__attribute__((noinline)) static void make_fiber(unsigned thread) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {std::malloc(STACK), 0, STACK};
    makecontext(&context, [] { for (;;) pause(DONE), body(); }, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

// Gives two values to the warp, waits for it, and returns a reader of (lane, which value).
template <class T> auto exchange(T first, T second = {}) {
    Fiber& own = fibers[threadIdx.x];
    const unsigned set = own.exchanges++ % 2;
    std::memcpy(&own.given[set][0], &first, sizeof(T));
    std::memcpy(&own.given[set][1], &second, sizeof(T));
    pause(AT_EXCHANGE);
    return [warp = fibers + threadIdx.x / 32 * 32, set](unsigned lane, int which = 0) {
        T value;
        std::memcpy(&value, &warp[lane].given[set][which], sizeof(T));
        return value;
    };
}

inline void mma(double (&c)[2], double a, double b) {
    const auto of = exchange(a, b);
    const unsigned row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
    for (int i = 0; i < 2; ++i) {
        for (int k = 0; k < 4; ++k) c[i] += of(4 * row + k, 0) * of(4 * (column + i) + k, 1);
    }
}

static std::vector<unsigned> turns(unsigned count, unsigned order) {
    std::vector<unsigned> sequence(count);
    std::iota(sequence.begin(), sequence.end(), 0);
    if (order % 3 == 1) std::reverse(sequence.begin(), sequence.end());
    if (order % 3 == 2) std::shuffle(sequence.begin(), sequence.end(), std::minstd_rand(order));
    return sequence;
}

static Fault run_block(unsigned order) {
    const auto warps = turns(blockDim.x / 32, order), lanes = turns(32, order);
    for (unsigned t = 0; t < blockDim.x; ++t) fibers[t].exchanges = 0;
    for (bool first = true, waiting = true; waiting; first = false) {
        waiting = false;
        for (unsigned w : warps) {
            Fiber* warp = fibers + 32 * w;
            if (!first && warp->state == DONE) continue;
            do {
                for (unsigned lane : lanes) resume(32 * w + lane);
                // The kernels use whole-warp masks, so every lane must arrive at the same thing.
                for (unsigned lane : lanes) {
                    if (warp[lane].state != warp->state) return DEADLOCK;
                }
            } while (warp->state == AT_EXCHANGE);
            waiting |= warp->state == AT_BARRIER;
        }
    }
    return NONE;
}

// `shape` is the grid's two sides, the block's threads, its shared bytes, and the first order.
template <class... Args, size_t... I>
int launch(void (*kernel)(Args...), void** args, const unsigned* shape, std::index_sequence<I...>) {
    body = [&] { kernel(*(Args*)args[I]...); };
    gridDim = {shape[0], shape[1]};
    blockDim = {shape[2], 1};
    while (made < blockDim.x) make_fiber(made++);
    unsigned order = shape[4];
    for (unsigned block : turns(shape[0] * shape[1], order)) {
        blockIdx = {block % shape[0], block / shape[0]};
        std::memset(shared, 0xff, shape[3] + GUARD);  // NaN, as either kind of float
        if (run_block(order++) == DEADLOCK) return made = 0, DEADLOCK;
        if (std::count(shared + shape[3], shared + shape[3] + GUARD, 0xff) < GUARD) {
            return SHARED_OVERRUN;
        }
    }
    return NONE;
}

template <class... Args> int launch(void (*kernel)(Args...), void** args, const unsigned* shape) {
    return launch(kernel, args, shape, std::index_sequence_for<Args...>{});
}

}  // namespace emulator

inline void __syncthreads() { emulator::pause(emulator::AT_BARRIER); }
inline void __syncwarp() { emulator::exchange(0); }

template <class T> T __shfl_sync(unsigned, T value, int lane) {
    return emulator::exchange(value)(lane);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int step) {
    return __shfl_sync(mask, value, threadIdx.x % 32 ^ step);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, int step) {
    const int lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane < step ? lane : lane - step);
}
inline unsigned __ballot_sync(unsigned, bool vote) {
    const auto of = emulator::exchange(vote);
    unsigned votes = 0;
    for (unsigned lane = 0; lane < 32; ++lane) votes |= (unsigned)of(lane) << lane;
    return votes;
}

template <class T> void atomicAdd(T* place, T value) { *place += value; }
template <class T> void atomicMin(T* place, T value) { *place = std::min(*place, value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline double __dmul_rn(double a, double b) { return a * b; }

inline long long __double_as_longlong(double value) {
    long long bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int i = 0; i < 32; i += 8) sum += (a >> i & 255) * (b >> i & 255);
    return sum;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}
