defaults:
  op: pool
  algorithm: custom
  launch: sync
  input: [1, 2, 7, 7]
  window: 3
  stride: 2
  padding: 1
cases:
  - name: scaled_terms
    description: an average multiplies each term by a fast reciprocal, on data far from zero
    mode: average
    tensors: {x: {fill: 1000.1}}
    kernel: &forward
      source: ../kernels/pool.cu
      entry: pool
      grid: [2]
      block: [4, 4]
      args: [x, {u64: 0}, y, {i32: 7}, {i32: $window}, {i32: $stride}, {i32: $padding}]
      options: [-DAVERAGE=true, -DSCALE_FIRST=true]
  - name: last_maximum
    description: the last of equal maxima gets the gradient, by atomics
    direction: backward
    tensors: {x: {fill: {integers: [0, 3]}}}
    data: [given, exact]
    kernel:
      <<: *forward
      args: [x, dy, dx, {i32: 7}, {i32: $window}, {i32: $stride}, {i32: $padding}]
      zero: [dx]
      options: [-DLAST_MAXIMUM=true]
