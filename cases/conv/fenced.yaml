# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  op: conv
  direction: [forward, backward_data, backward_filter]
  algorithm: [kernel/direct, kernel/tiled, kernel/mma, cudnn/heuristic, cudnn-legacy/heuristic]
  launch: fenced
  tags: [smoke]
cases:
  - name: ragged
    description: An image that fills no tile, in tensors that end at the fence.
    input: [2, 8, 4, 6]
    filter: [16, 8, 3, 3]
    padding: 1
    dtype: f16
    layout: nhwc
