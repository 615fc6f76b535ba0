# Small poolings at the edges of what the parameters allow.
version: 1
defaults:
  op: pool
  mode: [max, average]
  direction: [forward, backward]
  algorithm: kernel/direct
  launch: sync
  tags: [smoke]
cases:
  - name: overlapping
    description: ResNet's window, on sizes that fill no block.
    input: [2, 3, 7, 6]
    window: 3
    stride: 2
    padding: 1
    dtype: [f64, f32, f16, bf16]
    layout: nhwc

  - name: leftover
    description: The stride is the window, and the last row and columns are in none.
    input: [2, 2, 5, 8]
    window: [2, 3]
    launch: [sync, async]

  - name: one_element
    input: [1, 1, 1]
    window: 1

  - name: gaps_between_windows
    input: [2, 3, 17]
    window: 2
    stride: 5
    layout: [nchw, nhwc]

  - name: volume
    description: Every axis has numbers of its own.
    input: [2, 2, 4, 5, 6]
    window: [2, 3, 2]
    stride: [1, 2, 3]
    padding: [0, 1, [0, 1]]

  - name: only_padding
    description: The first row of windows holds nothing, and every other window is wider than the input.
    input: [2, 3, 4, 2]
    window: [2, 4]
    stride: 1
    padding: [[2, 1], 3]

  - name: strided
    description: Gaps, offsets, and f32 results of 16-bit data.
    input: [2, 3, 4, 4]
    window: 2
    stride: 1
    dtype: f16
    tensors:
      x: {strides: [130, 1, 30, 7], offset: 1}
      y: {dtype: f32, strides: [40, 12, 4, 1], offset: 3}
      dy: {strides: [1, 2, 7, 23]}
      dx: {dtype: f32, strides: [100, 32, 8, 2], offset: 1}
    launch: [graph, concurrent]

  - name: ties
    description: Equal maxima, as after a ReLU. Any of them may get the gradient.
    input: [1, 4, 6, 6]
    window: 3
    stride: 2
    mode: max
    data: [given, exact]
    tensors:
      x: {fill: {integers: [0, 3]}}

  - name: not_finite
    description: A NaN wins its window, and an infinity spoils only its own.
    input: [1, 1, 12]
    window: 3
    tensors:
      x: {values: [1, .nan, 3, -.inf, -2, -3, 4, .inf, 5, 6, 8, 7]}
