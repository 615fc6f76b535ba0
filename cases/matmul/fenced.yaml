# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  op: matmul
  algorithm: [kernel/direct, kernel/tiled, kernel/mma, cublas/default, cublaslt/heuristic]
  launch: fenced
  tags: [smoke]
cases:
  - name: ragged
    description: Sizes that fill no tile, in tensors that end at the fence.
    m: 48
    n: 80
    k: 72
    dtype: f16
    transpose_b: [false, true]
