// The three normalizations with a thread for each row or channel, and their faults. x is [outer, groups, inner].
#include "element.cuh"

enum Fault {
    none, unbiased_variance, epsilon_outside_root, no_epsilon, dropped_tail, f16_sums, wrong_channel, unsaved_mean,
    inverse_for_variance, no_mean_term, no_variance_term, scale_outside_sums, dropped_last_row, dscale_of_raw_x,
    unstable_variance
};
constexpr Fault fault = FAULT;

enum Kind { batch, layer, rms };
constexpr Kind kind = KIND;

enum Method { two_passes, one_pass, welford, staged };
#ifndef METHOD
#define METHOD two_passes
#endif
constexpr Method method = fault == unstable_variance ? one_pass : METHOD;

struct Shape {
    int outer, groups, inner;
    float epsilon;

    __device__ int members() const { return outer * inner; }
    __device__ int at(int group, int member) const { return (member / inner * groups + group) * inner + member % inner; }
    __device__ int parameter(int group, int member) const {
        if (kind != batch) return member;
        return fault == wrong_channel && group == groups - 1 ? 0 : group;
    }
};

template <class Term>
__device__ float average(int count, Term term) {
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < (fault == dropped_tail ? count / 4 * 4 : count); ++i) {
        sum = fault == f16_sums ? through<f16>(sum + term(i)) : sum + term(i);
    }
    return sum / count;
}

struct Statistics {
    float mean = 0, variance = 0, inverse;

    __device__ Statistics(const In* x, Shape shape, int group) {
        const int n = shape.members();
        const auto value = [&](int i) { return float(x[shape.at(group, i)]); };
        if (method == welford) {
            for (int i = 0; i < n; ++i) {
                const float step = value(i) - mean;
                mean += step / (i + 1);
                variance += step * (value(i) - mean);
            }
            variance /= n;
        } else {
            if (kind != rms) mean = average(n, value);
            const float centre = method == one_pass ? 0 : mean;
            variance = average(n, [&](int i) { return (value(i) - centre) * (value(i) - centre); });
            if (method == one_pass) variance = fmaxf(variance - mean * mean, 0);
        }
        if (fault == unbiased_variance) variance *= n / (n - 1.0f);
        inverse = fault == epsilon_outside_root ? 1 / (sqrtf(variance) + shape.epsilon)
                                                : rsqrtf(variance + (fault == no_epsilon ? 0 : shape.epsilon));
    }
};

extern "C" __global__ void forward(const In* x, const In* scale, const In* bias, In* y, float* mean, float* variance,
                                   int outer, int groups, int inner, float epsilon) {
    const Shape shape{outer, groups, inner, epsilon};
    const int group = thread_index();
    const Statistics own(x, shape, group);
    if (mean && fault != unsaved_mean) mean[group] = own.mean;
    if (variance) variance[group] = fault == inverse_for_variance ? own.inverse : own.variance;
#pragma unroll 1
    for (int i = 0; i < shape.members(); ++i) {
        const int at = shape.at(group, i), parameter = shape.parameter(group, i);
        const float factor = scale[parameter] * own.inverse, addend = bias ? float(bias[parameter]) : 0;
        y[at] = In(method == one_pass ? factor * x[at] + (addend - factor * own.mean) : factor * (x[at] - own.mean) + addend);
        if (method == staged) y[at] = In(float(In(float(In((x[at] - own.mean) * own.inverse)) * scale[parameter])) + addend);
    }
}

// dscale and dbias are f32, and start at zero.
extern "C" __global__ void backward(const In* x, const In* scale, const In* dy, In* dx, float* dscale, float* dbias,
                                    int outer, int groups, int inner, float epsilon) {
    const Shape shape{outer, groups, inner, epsilon};
    const int group = thread_index(), n = shape.members();
    const Statistics own(x, shape, group);
    const auto normalized = [&](int i) { return (x[shape.at(group, i)] - own.mean) * own.inverse; };
    const auto weight = [&](int i) { return float(scale[shape.parameter(group, i)]); };
    const auto gradient = [&](int i) { return (fault == scale_outside_sums ? 1 : weight(i)) * dy[shape.at(group, i)]; };
    const float offset = kind == rms || fault == no_mean_term ? 0 : average(n, gradient);
    const float slope = fault == no_variance_term ? 0 : average(n, [&](int i) { return gradient(i) * normalized(i); });
#pragma unroll 1
    for (int i = 0; i < n; ++i) {
        const int at = shape.at(group, i), parameter = shape.parameter(group, i);
        const float factor = own.inverse * (fault == scale_outside_sums ? weight(i) : 1);
        dx[at] = In(factor * (gradient(i) - offset - slope * normalized(i)));
        if (fault == dropped_last_row && group == groups - 1) continue;
        atomicAdd(dscale + parameter, dy[at] * (fault == dscale_of_raw_x ? float(x[at]) : normalized(i)));
        if (dbias) atomicAdd(dbias + parameter, dy[at]);
    }
}
