# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  op: softmax
  direction: [forward, backward]
  launch: fenced
  tags: [smoke]
cases:
  - name: rows
    description: Rows that fill no block, in tensors that end at the fence.
    input: [8, 72]
