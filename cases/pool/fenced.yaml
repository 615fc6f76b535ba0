# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  op: pool
  mode: [max, average]
  direction: [forward, backward]
  algorithm: [kernel/direct, cudnn/heuristic, cudnn-legacy/heuristic]
  launch: fenced
  tags: [smoke]
cases:
  - name: padded
    description: The last windows reach over the end of an input that ends at the fence.
    input: [2, 32, 5, 7]
    window: 3
    stride: 2
    padding: 1
    layout: nhwc
