// Sums and maxima of a whole tensor, with undefined behaviour that often leaves the result right.
#include "element.cuh"

enum Fault {
    none, read_past_end, read_before_start, maximum_over_gap, plain_sum, cleared_by_first_block, no_fence,
    last_by_index, lock_without_fence, barrier_in_branch, narrow_mask, absent_lanes, shared_overread, warp_synchronous
};
constexpr Fault fault = FAULT;
constexpr int BLOCK = 64;

__device__ float parts[8];
__device__ unsigned arrived, lock;

// The sum of the block's share of x, in thread 0.
__device__ float block_sum(const float* x, int n) {
    __shared__ float sums[BLOCK];
    const int t = threadIdx.x;
    float sum = 0;
    for (int i = blockIdx.x * BLOCK + t; i < n; i += gridDim.x * BLOCK) sum += x[i];
    sums[t] = sum;
    if (fault == barrier_in_branch && t >= 32) {
        asm volatile("bar.sync 0; // upper");
    } else {
        __syncthreads();
    }
    if (fault == shared_overread || t < 32) sum += ((volatile float*)sums)[t + 32];
    if (t < 32) {
        for (int step = 16; step > 0; step /= 2) {
            if (fault == absent_lanes && t >= 16) break;
            sum += __shfl_down_sync(fault == narrow_mask || fault == absent_lanes ? 0xffff : ~0u, sum, step);
        }
    }
    return sum;
}

extern "C" __global__ void one_block(const float* x, float* y, int n) {
    const float sum = block_sum(x, n);
    if (threadIdx.x == 0) *y = sum;
}

// Each element is fetched one round before it is used.
extern "C" __global__ void prefetching(const volatile float* x, float* y, int n) {
    float sum = 0, next = fault == read_before_start ? x[-1] : 0;
    next = x[0];
    for (int i = 0; i < n; ++i) {
        sum += next;
        if (fault == read_past_end || i + 1 < n) next = x[i + 1];
    }
    *y = sum;
}

extern "C" __global__ void padded_maximum(const float* x, float* y, int n, int stride) {
    float highest = x[0];
    for (int i = 0; i < stride + n; ++i) {
        if (fault == maximum_over_gap || i % stride < n) highest = fmaxf(highest, x[i]);
    }
    *y = highest;
}

extern "C" __global__ void atomic(const float* x, float* y, int n) {
    const float sum = block_sum(x, n);
    if (threadIdx.x != 0) return;
    if (fault == cleared_by_first_block && blockIdx.x == 0) *y = 0;
    if (fault == plain_sum) *y += sum;
    else atomicAdd(y, sum);
}

extern "C" __global__ void last_block(const float* x, float* y, int n) {
    float sum = block_sum(x, n);
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = sum;
    if (fault != no_fence) __threadfence();
    if ((fault == last_by_index ? blockIdx.x : atomicAdd(&arrived, 1)) != gridDim.x - 1) return;
    sum = 0;
    for (int block = 0; block < gridDim.x; ++block) sum += ((volatile float*)parts)[block];
    *y = sum;
    arrived = 0;
}

extern "C" __global__ void locked(const float* x, float* y, int n) {
    const float sum = block_sum(x, n);
    if (threadIdx.x != 0) return;
    while (atomicCAS(&lock, 0, 1) != 0) {}
    __threadfence();
    *y += sum;
    if (fault != lock_without_fence) __threadfence();
    atomicExch(&lock, 0);
}

// Every block computes the whole sum, and stores it.
extern "C" __global__ void redundant(const float* x, float* y, int n) {
    float sum = 0;
    for (int i = 0; i < n; ++i) sum += x[i];
    *y = sum;
}

// One warp, which as in NVIDIA's old samples may rely on its lanes running in step.
extern "C" __global__ void one_warp(const float* x, float* y, int n) {
    __shared__ float sums[32];
    const int t = threadIdx.x;
    float sum = 0;
    for (int i = t; i < n; i += 32) sum += x[i];
    sums[t] = sum;
    for (int step = 16; step > 0; step /= 2) {
        if (fault == warp_synchronous) asm volatile("" ::: "memory");
        else __syncwarp();
        if (t < step) sums[t] += sums[t + step];
    }
    if (t == 0) *y = sums[0];
}
