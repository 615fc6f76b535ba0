// Pooling of packed square planes, and its faults. The gradient is scattered by atomics, so `dx` must start at zero.
#include "element.cuh"

enum Fault {
    none, zero_padding, finite_start, padding_not_counted, last_row_skipped, shifted_window, narrow_sum,
    gradient_overwritten, transposed_winner, ties_get_all
};
constexpr Fault fault = FAULT;

#ifndef AVERAGE
#define AVERAGE false
#endif
// Three liberties of a right kernel.
#ifndef LAST_MAXIMUM
#define LAST_MAXIMUM false
#endif
#ifndef SHARED_TIES
#define SHARED_TIES false
#endif
#ifndef SCALE_FIRST
#define SCALE_FIRST false
#endif

// A block for each plane and a thread for each window. `dy` is null in the forward pass.
extern "C" __global__ void pool(const In* x, const In* dy, Out* out, int size, int window, int stride, int pad) {
    const int plane = blockIdx.x * size * size;
    const int own = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const int top = threadIdx.y * stride - pad, left = threadIdx.x * stride - (fault == shifted_window ? 0 : pad);
    const float scale = __fdividef(1, window * window);
    float best = fault == finite_start ? -1e30f : __uint_as_float(0xff800000), sum = 0;
    int winner = -1, count = 0, ties = 0;
#pragma unroll 1
    for (int place = 0; place < window * (window - (fault == last_row_skipped)); ++place) {
        const int row = top + place / window, column = left + place % window;
        const bool inside = row >= 0 && row < size && column >= 0 && column < size;
        if (!inside && fault != zero_padding) continue;
        const int at = plane + row * size + column;
        const float value = inside ? float(x[at]) : 0;
        ties = value > best ? 1 : ties + (value == best);
        if (value > best || (LAST_MAXIMUM && value == best)) {
            best = value;
            winner = !inside ? -1 : fault == transposed_winner ? plane + column * size + row : at;
        }
        sum += SCALE_FIRST ? value * scale : value;
        if (fault == narrow_sum) sum = through<f16>(sum);
        ++count;
        if (AVERAGE && dy) atomicAdd(reinterpret_cast<float*>(out) + at, float(dy[own]) * scale);
    }
    if (!dy) {
        out[own] = Out(!AVERAGE ? best : fault == padding_not_counted ? sum / count : SCALE_FIRST ? sum : sum * scale);
    } else if (SHARED_TIES) {
        const float share = float(dy[own]) / (fault == ties_get_all ? 1 : ties);
        for (int row = max(top, 0); row < min(top + window, size); ++row) {
            for (int at = plane + row * size + max(left, 0); at < plane + row * size + min(left + window, size); ++at) {
                if (x[at] == best) atomicAdd(reinterpret_cast<float*>(out) + at, share);
            }
        }
    } else if (!AVERAGE && winner >= 0) {
        if (fault == gradient_overwritten) out[winner] = Out(float(dy[own]));
        else atomicAdd(reinterpret_cast<float*>(out) + winner, float(dy[own]));
    }
}
