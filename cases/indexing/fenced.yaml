# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  dtype: f32
  launch: fenced
  tags: [smoke]
cases:
  - name: embedding
    description: A table and an output that end at the fence.
    op: embedding
    rows: 37
    width: 64
    count: 23

  - name: cross_entropy
    description: Logits that end at the fence.
    op: cross_entropy
    batch: 64
    classes: 45
