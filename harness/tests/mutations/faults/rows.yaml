# A case's tag is the kind that it must fail with. Without its -DFAULT option it must pass.
defaults: {algorithm: custom, launch: sync}
cases:
  - name: reduce_lost_warp
    description: the maximum of one row of 20,011 lacks one warp's part
    tags: [mismatch]
    op: reduce
    mode: max
    input: [20011]
    kernel: &kernel
      source: ../kernels/rows.cu
      block: [256]
      entry: maximum
      grid: [1]
      args: [x, y, {i32: 20011}]
      options: [-DFAULT=lost_warp, -DPART=5]
  - name: reduce_lost_lane
    description: it lacks one lane of each vector of 16
    tags: [mismatch]
    op: reduce
    mode: max
    input: [20011]
    kernel:
      <<: *kernel
      entry: maximum
      grid: [1]
      args: [x, y, {i32: 20011}]
      options: [-DFAULT=lost_lane, -DVECTOR=16, -DPART=13]
  - name: pool_lost_64th
    description: the maximum of one window of 6,400 lacks a 64th of it
    tags: [mismatch]
    op: pool
    input: [1, 1, 6400]
    window: 6400
    kernel:
      <<: *kernel
      entry: maximum
      grid: [1]
      args: [x, y, {i32: 6400}]
      options: [-DFAULT=lost_64th, -DPART=41]
  - name: softmax_lost_warp
    description: the shift of one row lacks one warp's maximum
    tags: [mismatch]
    op: softmax
    input: [1, 3001]
    kernel:
      <<: *kernel
      entry: softmax
      grid: [1]
      args: [x, y, {i32: 3001}]
      options: [-DFAULT=lost_warp, -DPART=2]
  - name: cross_entropy_lost_lane
    description: the shift of one row lacks one lane of each vector of 8
    tags: [mismatch]
    op: cross_entropy
    batch: 1
    classes: 3001
    kernel:
      <<: *kernel
      entry: cross_entropy
      grid: [1]
      args: [logits, labels, loss, {i32: 3001}]
      options: [-DFAULT=lost_lane, -DVECTOR=8, -DPART=6]
  - name: attention_lost_64th
    description: the shift of one query lacks a 64th of the keys
    tags: [mismatch]
    op: attention
    heads: 1
    query_length: 1
    key_length: 1280
    head_size: 4
    kernel:
      <<: *kernel
      entry: attention
      grid: [1]
      args: [q, k, v, {u64: 0}, o, {i32: 1280}]
      options: [-DFAULT=lost_64th, -DPART=23]
  - name: softmax_dropped_exponential
    description: one of 4,096 exponentials is not summed, in bf16
    tags: [mismatch]
    op: softmax
    input: [4, 4096]
    dtype: bf16
    kernel:
      <<: *kernel
      entry: softmax
      grid: [4]
      args: [x, y, {i32: 4096}]
      options: [-DFAULT=dropped_exponential, -DPART=1234, -DIN=bf16]
  - name: gradient_dropped_product
    description: one of 4,096 `y·dy` is not summed, in bf16
    tags: [mismatch]
    op: softmax
    input: [8, 4096]
    dtype: bf16
    direction: backward
    kernel:
      <<: *kernel
      entry: softmax_gradient
      grid: [8]
      args: [x, dy, dx, {i32: 4096}]
      options: [-DFAULT=dropped_product, -DPART=2901, -DIN=bf16]
  - name: cross_entropy_dropped_class
    description: one of 4,096 classes is not summed, with a bf16 loss
    tags: [mismatch]
    op: cross_entropy
    batch: 1
    classes: 4096
    dtype: bf16
    kernel:
      <<: *kernel
      entry: cross_entropy
      grid: [1]
      args: [logits, labels, loss, {i32: 4096}]
      options: [-DFAULT=dropped_exponential, -DPART=777, -DIN=bf16]
  - name: attention_dropped_key
    description: one of 4,096 keys is left out, in bf16
    tags: [mismatch]
    op: attention
    heads: 1
    query_length: 4
    key_length: 4096
    head_size: 4
    dtype: bf16
    kernel:
      <<: *kernel
      entry: attention
      grid: [4]
      args: [q, k, v, {u64: 0}, o, {i32: 4096}]
      options: [-DFAULT=dropped_from_both, -DPART=3333, -DIN=bf16]
  - name: softmax_masked_tile
    description: a first tile of only −∞ gives NaN
    tags: [mismatch]
    op: softmax
    input: [32, 256]
    kernel:
      <<: *kernel
      entry: softmax
      grid: [32]
      args: [x, y, {i32: 256}]
      options: [-DFAULT=infinity_less_infinity]
  - name: cross_entropy_masked_tile
    description: the same in a loss
    tags: [mismatch]
    op: cross_entropy
    batch: 32
    classes: 256
    kernel:
      <<: *kernel
      entry: cross_entropy
      grid: [32]
      args: [logits, labels, loss, {i32: 256}]
      options: [-DFAULT=infinity_less_infinity]
  - name: attention_masked_tile
    description: the same under a mask
    tags: [mismatch]
    op: attention
    heads: 1
    query_length: 4
    key_length: 64
    head_size: 4
    mask: true
    kernel:
      <<: *kernel
      entry: attention
      grid: [4]
      args: [q, k, v, mask, o, {i32: 64}]
      options: [-DFAULT=infinity_less_infinity]
  - name: label_not_ignored
    description: the label −100 is taken for class 0
    tags: [mismatch]
    op: cross_entropy
    batch: 8
    classes: 10
    kernel:
      <<: *kernel
      entry: cross_entropy
      grid: [8]
      args: [logits, labels, loss, {i32: 10}]
      options: [-DFAULT=label_not_ignored]
