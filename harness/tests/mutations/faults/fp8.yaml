defaults: {op: matmul, algorithm: custom, launch: sync, dtype: e4m3, transpose_b: true, m: 16, n: 8, tensors: {d: {dtype: f32}}}
cases:
  - name: never_promoted
    description: "fp8 sums never move to f32, by the rule of `wgmma`, K = 4,096"
    tags: [precision]
    k: 4096
    kernel: &fp8
      source: ../kernels/fp8.cu
      entry: matmul
      grid: ["$n / 8", "$m / 16"]
      block: [32]
      args: [a, b, scale_a, scale_b, d, {i32: $n}, {i32: $k}]
      options: [-DFAULT=never_promoted, -DSTEP=32]
  - name: never_promoted_short
    description: the same by the rule of sm_89, to bf16, K = 256
    tags: [precision]
    k: 256
    tensors: {d: {dtype: bf16}}
    kernel: {<<: *fp8, options: [-DFAULT=never_promoted, -DSTEP=16, -DOUT=bf16]}
  - name: rarely_promoted
    description: fp8 sums move to f32 only after every 1,024 terms
    tags: [precision]
    k: 2048
    kernel: {<<: *fp8, options: [-DFAULT=rarely_promoted, -DSTEP=32]}
