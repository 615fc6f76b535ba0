// An e4m3 product with one warp for each 16 by 8 outputs, whose sums move to f32 after every RUN terms.
// With -DSTEP it follows the rule of sm_89 (16) or of `wgmma` (32) in plain arithmetic. Otherwise it uses `mma.sync`.
#include "element.cuh"

enum Fault { none, never_promoted, rarely_promoted };
constexpr Fault fault = FAULT;

#ifndef RUN
#define RUN 128
#endif
constexpr int run = fault == never_promoted ? 1 << 30 : fault == rarely_promoted ? 1024 : RUN;

__device__ void by_mma(const e4m3* a, const e4m3* b, int k, float (&d)[4]) {
    const int own = threadIdx.x / 4 * k + threadIdx.x % 4 * 4;
    const auto word = [=](const e4m3* tile, int at) { return *reinterpret_cast<const unsigned*>(tile + own + at); };
    asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(word(a, 0)), "r"(word(a, 8 * k)), "r"(word(a, 16)), "r"(word(a, 8 * k + 16)), "r"(word(b, 0)),
          "r"(word(b, 16)));
}

#ifdef STEP
__device__ int exponent(float value, int least) {
    return value == 0 ? -50 : max(int(__float_as_uint(value) >> 23 & 255) - 127, least);
}

// Products and the sum are cut 13 bits below the largest exponent, and the result is cut to 14 bits.
__device__ float step(const e4m3* a, const e4m3* b, float sum) {
    int largest = exponent(sum, -50);
    for (int i = 0; i < STEP; ++i) largest = max(largest, exponent(a[i], -6) + exponent(b[i], -6));
    const float scale = __uint_as_float((127 + 13 - largest) << 23);
    float total = truncf(sum * scale);
    for (int i = 0; i < STEP; ++i) total += truncf(float(a[i]) * float(b[i]) * scale);
    return __uint_as_float(__float_as_uint(total / scale) & ~0x3ffu);
}

// Adds 32 terms. `a` and `b` point at them in the tile's first row and column.
__device__ void multiply(const e4m3* a, const e4m3* b, int k, float (&d)[4]) {
    for (int i = 0; i < 4; ++i) {
        const int row = threadIdx.x / 4 + i / 2 * 8, column = threadIdx.x % 4 * 2 + i % 2;
        for (int at = 0; at < 32; at += STEP) d[i] = step(a + row * k + at, b + column * k + at, d[i]);
    }
}
#else
#define multiply by_mma
#endif

// `b` is transposed, and k is a multiple of 32.
extern "C" __global__ void matmul(
    const e4m3* a, const e4m3* b, const float* scale_a, const float* scale_b, Out* d, int n, int k) {
    const int first_row = blockIdx.y * 16, first_column = blockIdx.x * 8;
    float totals[4] = {};
    // Never true. The instruction gives each variant the precision class of the tensor cores that it stands for.
    if (n < 0) by_mma(a, b, k, totals);
    for (int start = 0; start < k; start += run) {
        float sums[4] = {};
        for (int at = start; at < k && at - start < run; at += 32) {
            multiply(a + first_row * k + at, b + first_column * k + at, k, sums);
        }
        for (int i = 0; i < 4; ++i) totals[i] += sums[i];
    }
    for (int i = 0; i < 4; ++i) {
        const int row = first_row + threadIdx.x / 4 + i / 2 * 8, column = first_column + threadIdx.x % 4 * 2 + i % 2;
        d[row * n + column] = Out(*scale_a * *scale_b * totals[i]);
    }
}
