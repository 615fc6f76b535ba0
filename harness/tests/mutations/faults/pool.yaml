# A case's tag is the kind that it must fail with. Without its -DFAULT option it must pass.
defaults:
  op: pool
  algorithm: custom
  launch: sync
  input: [1, 2, 7, 7]
  window: 3
  stride: 2
  padding: 1
cases:
  - name: zero_padding
    description: a maximum takes the padding for zeros
    tags: [mismatch]
    kernel: &forward
      source: ../kernels/pool.cu
      entry: pool
      grid: [2]
      block: [4, 4]
      args: [x, {u64: 0}, y, {i32: 7}, {i32: $window}, {i32: $stride}, {i32: $padding}]
      options: [-DFAULT=zero_padding]
  - name: finite_start
    description: a maximum starts from −1e30
    tags: [mismatch]
    kernel: {<<: *forward, options: [-DFAULT=finite_start]}
  - name: last_row_skipped
    description: a maximum leaves out the last row of its window
    tags: [mismatch]
    kernel: {<<: *forward, options: [-DFAULT=last_row_skipped]}
  - name: padding_not_counted
    description: an average divides by the elements inside the input
    tags: [mismatch]
    mode: average
    kernel: {<<: *forward, options: [-DAVERAGE=true, -DFAULT=padding_not_counted]}
  - name: narrow_sum
    description: an average of f16 is summed in f16
    tags: [mismatch]
    mode: average
    dtype: f16
    kernel: {<<: *forward, options: [-DAVERAGE=true, -DIN=f16, -DFAULT=narrow_sum]}
  - name: gradient_overwritten
    description: an element that wins two windows keeps one gradient
    tags: [mismatch]
    direction: backward
    kernel: &backward
      <<: *forward
      args: [x, dy, dx, {i32: 7}, {i32: $window}, {i32: $stride}, {i32: $padding}]
      zero: [dx]
      options: [-DFAULT=gradient_overwritten]
  - name: transposed_winner
    description: the saved index of a maximum has its row and column swapped
    tags: [mismatch]
    direction: backward
    kernel: {<<: *backward, options: [-DFAULT=transposed_winner]}
  - name: ties_get_all
    description: each of a window's equal maxima gets its whole gradient
    tags: [mismatch]
    direction: backward
    kernel: {<<: *backward, options: [-DSHARED_TIES=true, -DFAULT=ties_get_all]}
  - name: shifted_window
    description: the gradient of an average ignores the padding on one axis
    tags: [mismatch]
    direction: backward
    mode: average
    kernel: {<<: *backward, options: [-DAVERAGE=true, -DFAULT=shifted_window]}
