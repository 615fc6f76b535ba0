// Softmax and its gradient with one thread for each row, in several ways, and the faults of such kernels.
#include "element.cuh"

enum Fault {
    none, no_shift, maximum_from_zero, tail_not_summed, not_rescaled, f16_sum, log_of_quotient,
    gradient_tail_not_summed, gradient_without_exp
};
constexpr Fault fault = FAULT;

#ifndef LOG
#define LOG false
#endif
#ifndef ONLINE
#define ONLINE false
#endif
#ifndef EXP
#define EXP expf
#endif

struct Row {
    const In* x;
    float highest, sum = 0;

    __device__ Row(const In* x, int n) : x(x), highest(fault == maximum_from_zero || fault == no_shift ? 0 : -3e38f) {
        for (int j = 0; j < n && !ONLINE && fault != no_shift; ++j) highest = fmaxf(highest, x[j]);
        for (int j = 0; j < (fault == tail_not_summed ? n / 4 * 4 : n); ++j) {
            if (ONLINE && x[j] > highest) {
                if (fault != not_rescaled) sum *= EXP(highest - x[j]);
                highest = x[j];
            }
            sum += EXP(x[j] - highest);
            if (fault == f16_sum) sum = through<f16>(sum);
        }
    }

    __device__ Out operator[](int j) const {
        const float share = EXP(x[j] - highest) / sum;
        return Out(!LOG ? share : fault == log_of_quotient ? logf(share) : x[j] - (highest + logf(sum)));
    }
};

#ifndef BACKWARD
extern "C" __global__ void softmax(const In* x, Out* y, int n) {
    const Row row(x + thread_index() * n, n);
    for (int j = 0; j < n; ++j) y[thread_index() * n + j] = row[j];
}
#else
// From a `y` that was rounded to the dtype, as a framework saves it.
extern "C" __global__ void softmax(const In* x, const In* dy, Out* dx, int n) {
    const Row y(x + thread_index() * n, n);
    dy += thread_index() * n;
    dx += thread_index() * n;
    float sum = 0;
    for (int j = 0; j < n - (fault == gradient_tail_not_summed); ++j) sum += LOG ? float(dy[j]) : y[j] * dy[j];
    for (int j = 0; j < n; ++j) {
        const float share = LOG && fault != gradient_without_exp ? EXP(y[j]) : float(y[j]);
        dx[j] = Out(LOG ? dy[j] - share * sum : share * (dy[j] - sum));
    }
}
#endif
