# Sizes at which 32-bit indices, byte offsets and grid dimensions overflow. See docs/reference/huge.md.
version: 1
defaults:
  op: matmul
  dtype: f16
  algorithm: [kernel/mma, cublas/default, cublaslt/heuristic]
  timeout: 1800
  tags: [huge]
cases:
  - name: output_past_2_31
    description: The last 30 rows of d lie past element 2^31, and past byte 2^32.
    m: 46360
    n: 46352
    k: 64
    algorithm: [kernel/direct, kernel/tiled, kernel/mma, cublas/default, cublaslt/heuristic]

  - name: output_past_2_32
    m: 65552
    n: 65552
    k: 64
    bias: true

  - name: batch_past_2_31
    description: Small matrices, more than 65,535 of them, whose batch offset is what overflows.
    batch: 131100
    m: 128
    n: 128
    k: 16

  - name: operand_past_2_31
    m: 524304
    n: 16
    k: 4096
    transpose_a: [false, true]

  - name: ten_teraflop
    m: 17152
    n: 17152
    k: 17152
    dtype: [f16, bf16]
