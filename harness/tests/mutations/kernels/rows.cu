// Each operation that takes a maximum, with a block of 256 threads for each row, and faults in one part of a long row.
#include "element.cuh"

enum Fault {
    none, lost_warp, lost_lane, lost_64th, dropped_exponential, dropped_product, dropped_from_both,
    infinity_less_infinity, label_not_ignored
};
constexpr Fault fault = FAULT;

// The warp, lane, 64th or term that a fault loses.
#ifndef PART
#define PART 0
#endif
// The consecutive elements that a thread takes at a time.
#ifndef VECTOR
#define VECTOR 4
#endif
#ifndef LOG
#define LOG false
#endif
constexpr int BLOCK = 256, WARP = 32, SIZE = 4;
#define LOWEST __uint_as_float(0xff800000)

// Joins `term` of every place in a row. All threads get the result.
template <bool is_max, class Term>
__device__ float over_row(int n, Term term) {
    __shared__ float parts[BLOCK / WARP];
    const auto join = [](float a, float b) { return is_max ? fmaxf(a, b) : a + b; };
    float own = is_max ? LOWEST : 0;
    for (int first = threadIdx.x * VECTOR; first < n; first += BLOCK * VECTOR) {
        for (int j = first; j < min(n, first + VECTOR); ++j) {
            const bool lost = (fault == lost_lane && j - first == PART) || (fault == lost_64th && j / (n / 64) == PART);
            if (!(is_max && lost)) own = join(own, term(j));
        }
    }
    for (int step = WARP / 2; step > 0; step /= 2) own = join(own, __shfl_xor_sync(~0u, own, step));
    __syncthreads();
    if (threadIdx.x % WARP == 0) parts[threadIdx.x / WARP] = own;
    __syncthreads();
    own = is_max ? LOWEST : 0;
    for (int warp = 0; warp < BLOCK / WARP; ++warp) {
        if (!(is_max && fault == lost_warp && warp == PART)) own = join(own, parts[warp]);
    }
    return own;
}

template <class Logit>
struct Softmax {
    Logit logit;
    int n;
    float highest, sum;

    __device__ Softmax(int n, Logit logit) : logit(logit), n(n), highest(over_row<true>(n, logit)) {
        // A softmax in one pass scales the sum of its first tile by this.
        const float kept = fault == infinity_less_infinity ? __expf(LOWEST - over_row<true>(n / 2, logit)) : 0;
        const bool drops = fault == dropped_exponential || fault == dropped_from_both;
        sum = kept + over_row<false>(n, [&](int j) { return drops && j == PART ? 0 : __expf(logit(j) - highest); });
    }

    __device__ float operator[](int j) const { return __expf(logit(j) - highest) / sum; }

    template <class Term>
    __device__ float sum_of(Term term) const {
        const bool drops = fault == dropped_product || fault == dropped_from_both;
        return over_row<false>(n, [&](int j) { return drops && j == PART ? 0 : term(j); });
    }
};

struct Row {
    const In* x;
    __device__ Row(const In* all, int n) : x(all + blockIdx.x * n) {}
    __device__ float operator()(int j) const { return x[j]; }
};

// Also a pooling whose window is the whole row.
extern "C" __global__ void maximum(const In* x, Out* y, int n) {
    const float highest = over_row<true>(n, Row(x, n));
    if (threadIdx.x == 0) y[blockIdx.x] = Out(highest);
}

extern "C" __global__ void softmax(const In* x, Out* y, int n) {
    const Softmax p(n, Row(x, n));
    for (int j = threadIdx.x; j < n; j += BLOCK) y[blockIdx.x * n + j] = Out(p[j]);
}

extern "C" __global__ void softmax_gradient(const In* x, const In* all_dy, Out* dx, int n) {
    const Softmax p(n, Row(x, n));
    const Row dy(all_dy, n);
    const float sum = p.sum_of([&](int j) { return LOG ? dy(j) : through<In>(p[j]) * dy(j); });
    for (int j = threadIdx.x; j < n; j += BLOCK) {
        dx[blockIdx.x * n + j] = Out(LOG ? dy(j) - p[j] * sum : through<In>(p[j]) * (dy(j) - sum));
    }
}

extern "C" __global__ void cross_entropy(const In* logits, const int* labels, Out* loss, int n) {
    const Softmax p(n, Row(logits, n));
    const int label = labels[blockIdx.x];
    if (threadIdx.x != 0) return;
    const bool ignored = label == -100 && fault != label_not_ignored;
    loss[blockIdx.x] = Out(ignored ? 0 : __logf(p.sum) + (p.highest - p.logit(max(label, 0))));
}

// One head of size 4, with a block for each query. `mask` may be null.
extern "C" __global__ void attention(const In* q, const In* k, const In* v, const In* mask, Out* o, int n) {
    const Row query(q, SIZE);
    const Softmax p(n, [&](int j) {
        float dot = 0;
        for (int c = 0; c < SIZE; ++c) dot += query(c) * k[j * SIZE + c];
        return dot / 2 + (mask ? Row(mask, n)(j) : 0);
    });
#pragma unroll 1
    for (int c = 0; c < SIZE; ++c) {
        const float sum = p.sum_of([&](int j) { return through<In>(p[j]) * v[j * SIZE + c]; });
        if (threadIdx.x == 0) o[blockIdx.x * SIZE + c] = Out(sum);
    }
}
