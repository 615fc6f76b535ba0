defaults:
  algorithm: custom
  launch: sync
  input: [$groups, $inner]
  epsilon: 1e-5
  sweep: {groups: 3, inner: 1030}
cases:
  - name: layer_one_pass
    description: the variance is E[x²] − E[x]², and y is a·x + b, under `method` one_pass
    op: layer_norm
    kernel: &layer_statistics
      source: ../kernels/norm.cu
      entry: forward
      grid: [1]
      block: [$groups]
      args: [x, scale, bias, y, mean, variance, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      options: [-DKIND=layer, -DMETHOD=one_pass]
      method: one_pass
  - name: layer_welford_large_mean
    description: Welford's variance of `given` data with a mean of 1,000
    op: layer_norm
    tensors: {x: {fill: {normal: {mean: 1000, std: 1}}}}
    kernel: {<<: *layer_statistics, method: direct, options: [-DKIND=layer, -DMETHOD=welford]}
  - name: layer_welford
    description: Welford's variance of bf16 data
    op: layer_norm
    dtype: bf16
    kernel: {<<: *layer_statistics, method: direct, options: [-DKIND=layer, -DIN=bf16, -DMETHOD=welford]}
  - name: layer_staged
    description: x̂, and its product with `scale`, are rounded to bf16, under `method` staged
    op: layer_norm
    dtype: bf16
    kernel: {<<: *layer_statistics, method: staged, options: [-DKIND=layer, -DIN=bf16, -DMETHOD=staged]}
  - name: rms_atomics
    description: "`dscale` is added up by atomics"
    op: rms_norm
    direction: backward
    kernel: &rms_backward
      source: ../kernels/norm.cu
      entry: backward
      grid: [1]
      block: [$groups]
      args: [x, scale, dy, dx, dscale, null, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      zero: [dscale]
      options: [-DKIND=rms]
  - name: rms_without_statistics
    description: an f16 kernel that writes only `y`
    op: rms_norm
    dtype: f16
    kernel: &rms_forward
      source: ../kernels/norm.cu
      entry: forward
      grid: [1]
      block: [$groups]
      args: [x, scale, null, y, null, null, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      options: [-DKIND=rms, -DIN=f16]
  - name: batch_one_pass_gradient
    description: one pass for the statistics, and atomics for the parameters
    op: batch_norm
    input: [2, $groups, $inner]
    training: true
    direction: backward
    kernel: &batch_backward
      source: ../kernels/norm.cu
      entry: backward
      grid: [1]
      block: [$groups]
      args: [x, scale, dy, dx, dscale, dbias, {i32: 2}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      zero: [dscale, dbias]
      options: [-DKIND=batch, -DMETHOD=one_pass]
      method: one_pass
  - name: batch_welford
    description: Welford's variance of f16 data
    op: batch_norm
    input: [2, $groups, $inner]
    training: true
    dtype: f16
    kernel: &batch_statistics
      source: ../kernels/norm.cu
      entry: forward
      grid: [1]
      block: [$groups]
      args: [x, scale, bias, y, mean, variance, {i32: 2}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      options: [-DKIND=batch, -DIN=f16, -DMETHOD=welford]
  - name: rms_permitted_f16_sums
    description: squares are summed in f16, as `math` permits
    op: rms_norm
    dtype: f16
    math: reduced
    sweep: {groups: 3, inner: 256}
    kernel: {<<: *rms_forward, options: [-DKIND=rms, -DIN=f16, -DFAULT=f16_sums]}
