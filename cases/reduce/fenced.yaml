# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  op: reduce
  mode: [sum, max]
  launch: fenced
  tags: [smoke]
cases:
  - name: rows
    description: Rows that fill no block, in an input that ends at the fence.
    input: [8, 72]
    axis: -1
