# Small shapes at which a reduction takes another path.
version: 1
defaults:
  op: reduce
  mode: [sum, max]
  algorithm: kernel/all
  launch: sync
  tags: [smoke]
cases:
  - name: odd
    description: Sizes that fill neither a warp nor a block.
    input: [3, 45]
    axis: -1
    dtype: [f64, f32, f16, bf16, i32]

  - name: around_a_block
    description: The last length gives the atomic kernel three blocks.
    input: [$n]
    sweep: {n: [1, 33, 128, 129, 1025]}

  - name: any_axis
    input: [2, 5, 3]
    axis: $a
    sweep: {a: [0, 1]}
    algorithm: [kernel/all, cudnn-legacy/heuristic]

  - name: strided
    description: A transposed 16-bit input, and an f32 output with gaps.
    input: [4, 10]
    axis: 1
    dtype: f16
    tensors:
      x: {strides: [1, 5], offset: 1}
      y: {dtype: f32, strides: [3]}
    algorithm: [kernel/all, cudnn-legacy/heuristic]

  - name: everything_with_gaps
    input: [3, 4, 5]
    tensors:
      x: {strides: [40, 8, 1]}
    algorithm: [kernel/all, cudnn-legacy/heuristic]

  - name: not_finite
    description: A NaN spoils its row, and infinities are kept.
    input: [4, 3]
    axis: 1
    tensors:
      x: {values: [1, .nan, 2, -.inf, -.inf, -.inf, 1, .inf, 2, -3, -.inf, -1]}
    data: [given, exact]

  - name: gradient
    input: [2, 7, 3]
    axis: 1
    direction: backward
    dtype: [f32, bf16]
    algorithm: kernel/direct

  - name: launches
    input: [2, 600]
    axis: 1
    mode: sum
    algorithm: [kernel/atomic, cudnn/heuristic, cudnn-legacy/heuristic]
    launch: [async, graph, concurrent]

  - name: columns
    input: [37, 12]
    axis: 0
    algorithm: [cudnn/heuristic, cudnn-legacy/heuristic]
