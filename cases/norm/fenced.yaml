# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  direction: [forward, backward]
  algorithm: [kernel/direct, cudnn/heuristic]
  launch: fenced
  tags: [smoke]
cases:
  - name: layer
    description: Rows that fill no block, in tensors that end at the fence.
    op: layer_norm
    input: [8, 72]

  - name: rms
    op: rms_norm
    input: [8, 72]

  - name: batch
    op: batch_norm
    input: [2, 8, 4, 5]
    layout: nhwc
    dtype: f16
    training: true
