# A case's tag is the kind that it must fail with. Without its -DFAULT option it must pass.
defaults:
  algorithm: custom
  launch: sync
  input: [$groups, $inner]
  epsilon: 1e-5
  sweep: {groups: 3, inner: 258}
cases:
  - name: layer_unbiased_variance
    description: the variance is divided by n − 1, and only an f16 `y` is seen
    tags: [mismatch]
    op: layer_norm
    dtype: f16
    kernel: &layer_forward
      source: ../kernels/norm.cu
      entry: forward
      grid: [1]
      block: [$groups]
      args: [x, scale, bias, y, null, null, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      options: [-DKIND=layer, -DIN=f16, -DFAULT=unbiased_variance]
  - name: layer_one_pass_large_mean
    description: the variance of `given` data with a mean of 1,000 is E[x²] − E[x]², and only `y` is seen
    tags: [mismatch]
    op: layer_norm
    tensors: {x: {fill: {normal: {mean: 1000, std: 1}}}}
    kernel: {<<: *layer_forward, options: [-DKIND=layer, -DFAULT=unstable_variance]}
  - name: layer_epsilon_outside_root
    description: epsilon is added to the standard deviation
    tags: [mismatch]
    op: layer_norm
    dtype: f16
    kernel: {<<: *layer_forward, options: [-DKIND=layer, -DIN=f16, -DFAULT=epsilon_outside_root]}
  - name: staged_dropped_tail
    description: a kernel that may round x̂ to bf16 leaves the last two members out of its sums
    tags: [mismatch]
    op: layer_norm
    dtype: bf16
    kernel: {<<: *layer_forward, method: staged, options: [-DKIND=layer, -DIN=bf16, -DMETHOD=staged, -DFAULT=dropped_tail]}
  - name: layer_unsaved_mean
    description: the kernel is given `mean` and does not write it
    tags: [unwritten]
    op: layer_norm
    kernel: &layer_statistics
      source: ../kernels/norm.cu
      entry: forward
      grid: [1]
      block: [$groups]
      args: [x, scale, bias, y, mean, variance, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      options: [-DKIND=layer, -DFAULT=unsaved_mean]
  - name: layer_no_mean_term
    description: "`dx` lacks the path through the mean"
    tags: [mismatch]
    op: layer_norm
    direction: backward
    kernel: &layer_backward
      source: ../kernels/norm.cu
      entry: backward
      grid: [1]
      block: [$groups]
      args: [x, scale, dy, dx, dscale, dbias, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      zero: [dscale, dbias]
      options: [-DKIND=layer, -DFAULT=no_mean_term]
  - name: layer_scale_outside_sums
    description: "`scale` is taken out of the sums of `dx`, as only batch_norm may"
    tags: [mismatch]
    op: layer_norm
    direction: backward
    kernel: {<<: *layer_backward, options: [-DKIND=layer, -DFAULT=scale_outside_sums]}
  - name: layer_dropped_last_row
    description: "`dscale` and `dbias` lack the last row"
    tags: [mismatch]
    op: layer_norm
    direction: backward
    kernel: {<<: *layer_backward, options: [-DKIND=layer, -DFAULT=dropped_last_row]}
  - name: rms_no_epsilon
    description: epsilon is left out
    tags: [mismatch]
    op: rms_norm
    dtype: bf16
    kernel: &rms_forward
      source: ../kernels/norm.cu
      entry: forward
      grid: [1]
      block: [$groups]
      args: [x, scale, null, y, null, null, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      options: [-DKIND=rms, -DIN=bf16, -DFAULT=no_epsilon]
  - name: rms_dropped_tail
    description: the mean square lacks what does not fill a vector of four
    tags: [mismatch]
    op: rms_norm
    dtype: bf16
    kernel: {<<: *rms_forward, options: [-DKIND=rms, -DIN=bf16, -DFAULT=dropped_tail]}
  - name: rms_f16_sums
    description: squares are summed in f16
    tags: [mismatch]
    op: rms_norm
    dtype: f16
    kernel: {<<: *rms_forward, options: [-DKIND=rms, -DIN=f16, -DFAULT=f16_sums]}
  - name: rms_no_variance_term
    description: "`dx` lacks the path through the mean square"
    tags: [mismatch]
    op: rms_norm
    direction: backward
    kernel: &rms_backward
      source: ../kernels/norm.cu
      entry: backward
      grid: [1]
      block: [$groups]
      args: [x, scale, dy, dx, dscale, null, {i32: 1}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      zero: [dscale]
      options: [-DKIND=rms, -DFAULT=no_variance_term]
  - name: rms_dscale_of_raw_x
    description: "`dscale` sums `x` before it is normalized"
    tags: [mismatch]
    op: rms_norm
    direction: backward
    kernel: {<<: *rms_backward, options: [-DKIND=rms, -DFAULT=dscale_of_raw_x]}
  - name: batch_unbiased_variance
    description: the saved variance is the unbiased one of the running statistics
    tags: [mismatch]
    op: batch_norm
    input: [2, $groups, $inner]
    training: true
    kernel: &batch_statistics
      source: ../kernels/norm.cu
      entry: forward
      grid: [1]
      block: [$groups]
      args: [x, scale, bias, y, mean, variance, {i32: 2}, {i32: $groups}, {i32: $inner}, {f32: $epsilon}]
      options: [-DKIND=batch, -DFAULT=unbiased_variance]
  - name: batch_wrong_channel
    description: the last channel gets the first one's parameters
    tags: [mismatch]
    op: batch_norm
    input: [2, $groups, $inner]
    training: true
    kernel: {<<: *batch_statistics, options: [-DKIND=batch, -DFAULT=wrong_channel]}
  - name: batch_inverse_for_variance
    description: the inverse standard deviation is saved as `variance`
    tags: [mismatch]
    op: batch_norm
    input: [2, $groups, $inner]
    training: true
    kernel: {<<: *batch_statistics, options: [-DKIND=batch, -DFAULT=inverse_for_variance]}
  - name: batch_no_variance_term
    description: "`dx` lacks the path through the variance"
    tags: [mismatch]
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
      options: [-DKIND=batch, -DFAULT=no_variance_term]
  - name: batch_dropped_tail
    description: sums lack what does not fill a vector of four
    tags: [mismatch]
    op: batch_norm
    input: [2, $groups, $inner]
    sweep: {groups: 3, inner: 257}
    training: true
    direction: backward
    kernel: {<<: *batch_backward, options: [-DKIND=batch, -DFAULT=dropped_tail]}
