# Tensors past 2^31 elements, most of them from reports of wrong values or illegal accesses. See docs/reference/huge.md.
version: 1
defaults:
  op: conv
  algorithm: [kernel/mma, cudnn/heuristic]
  timeout: 1800
  tags: [huge]
cases:
  - name: video
    description: Wrong values were reported with cuDNN 9.8 and 9.10.2, and not with 9.13.
    link: https://github.com/pytorch/pytorch/issues/163539
    input: [1, 16, 124, 1282, 722]
    filter: [16, 16, 1, 3, 3]
    dtype: bf16
    layout: [nchw, nhwc]

  - name: one_filter
    description: An illegal access was reported at 514 channels, where x passes 2^31 elements, and none at 512.
    link: https://github.com/pytorch/pytorch/issues/117736
    input: [1, $c, 2048, 2048]
    filter: [1, $c, 3, 3]
    padding: 1
    sweep: {c: [512, 514]}
    dtype: f16

  - name: large_batch
    description: x passes 2^31 elements with the last image. Reported as 60 times slower than a batch of 63.
    link: https://github.com/pytorch/pytorch/issues/128936
    input: [64, 128, 513, 513]
    filter: [128, 128, 3, 3]
    stride: 2
    dtype: bf16
    direction: [forward, backward_data, backward_filter]

  - name: output_past_2_31
    input: [33, 8, 1024, 1024]
    filter: [64, 8, 3, 3]
    padding: 1
    bias: true
    dtype: f16
    layout: [nchw, nhwc]
    algorithm: [kernel/direct, kernel/tiled, kernel/mma, cudnn/heuristic]
