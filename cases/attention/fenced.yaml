# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  op: attention
  direction: [forward, backward]
  algorithm: [kernel/direct, cudnn/heuristic]
  launch: fenced
  tags: [smoke]
cases:
  - name: ragged
    description: Lengths that fill no tile, in tensors that end at the fence.
    batch: 1
    heads: 2
    query_length: 5
    key_length: 35
    head_size: 64
    dtype: f16
