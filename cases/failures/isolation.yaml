# Out of memory on an empty GPU: work for one GPU must make no context on another. See docs/guide/failures/empty-gpu.md.
version: 1
defaults: {tags: [smoke], visible_gpus: all, requires: {gpus: 2}}
cases:
  - name: conv
    op: conv
    input: [2, 16, 14, 14]
    filter: [16, 16, 3, 3]
    padding: 1
    algorithm: [kernel/direct, cudnn/heuristic, cudnn/benchmark, cudnn-legacy/benchmark]

  - name: matmul
    op: matmul
    m: 64
    n: 64
    k: 64
    algorithm: [kernel/direct, cublas/default, cublaslt/heuristic]
    launch: [sync, async, graph]
