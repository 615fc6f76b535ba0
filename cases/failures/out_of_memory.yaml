# Running out of memory must be survivable, and repeats must not leak. See docs/guide/failures/out-of-memory.md.
version: 1
defaults: {tags: [smoke]}
cases:
  - name: refused_then_kernel
    description: A context still works after an allocation was refused.
    steps:
      - {op: allocate, bytes: 150%, expect: {error: CUDA_ERROR_OUT_OF_MEMORY}}
      - {op: allocate, bytes: 8MiB}
      - {op: matmul, m: 32, n: 32, k: 32, algorithm: kernel/direct}

  - name: refused_then_libraries
    description: So do libraries whose handles are made only afterwards.
    cold: true
    steps:
      - {op: allocate, bytes: 150%, expect: {error: CUDA_ERROR_OUT_OF_MEMORY}}
      - {op: matmul, m: 32, n: 32, k: 32, algorithm: cublas/default}
      - {op: conv, input: [2, 8, 14, 14], filter: [8, 8, 3, 3], algorithm: cudnn/heuristic}

  - name: matmul_does_not_leak
    op: matmul
    m: 16
    n: 16
    k: 16
    algorithm: [kernel/direct, cublas/default, cublaslt/heuristic]
    launch: [sync, async, graph]
    data: exact
    repeat: 200

  - name: conv_does_not_leak
    op: conv
    input: [1, 8, 8, 8]
    filter: [8, 8, 3, 3]
    algorithm: [cudnn/heuristic, cudnn-legacy/heuristic]
    data: exact
    repeat: 200

  - name: no_small_leak
    description: Enough launches for a leak of 1 KiB in each to fill a 2 MiB page in every round.
    tags: [nightly]
    steps:
      - {op: matmul, m: 64, n: 64, k: 64, algorithm: cublaslt/heuristic}
      - {op: conv, input: [1, 8, 8, 8], filter: [8, 8, 3, 3], algorithm: cudnn/heuristic}
    launch: sync
    data: exact
    repeat: 10000

  - name: largest_batch
    description: "For `harness fit cases/failures/out_of_memory.yaml --vary n`: VGG16's second layer."
    tags: [nightly]
    op: conv
    input: [$n, 64, 224, 224]
    filter: [64, 64, 3, 3]
    padding: 1
    sweep: {n: 1}
    algorithm: cudnn/heuristic
