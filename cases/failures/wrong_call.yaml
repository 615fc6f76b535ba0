# CUBLAS_STATUS_ALLOC_FAILED from cublasCreate, when the cause is an index. See docs/guide/failures/wrong-call.md.
version: 1
defaults: {tags: [smoke], cold: true}
cases:
  - name: valid_indices
    description: The same steps as below, with nothing wrong. If this fails at handle creation, memory really is short.
    steps:
      - {op: embedding, rows: 10, width: 64, count: 4, tensors: {indices: {values: [0, 3, 9, 9]}}}
      - {op: cross_entropy, batch: 4, classes: 10, tensors: {labels: {values: [0, 3, 9, 9]}}}
      - {op: matmul, m: 32, n: 32, k: 64, algorithm: cublas/default}

  - name: index_past_the_table
    description: The assert must reach the host, and be traced to the first step whichever call reports it.
    steps:
      - op: embedding
        rows: 10
        width: 64
        count: 4
        tensors: {indices: {values: [0, 3, 12, 9]}}
        expect: {error: CUDA_ERROR_ASSERT}
      - {op: matmul, m: 32, n: 32, k: 64, algorithm: cublas/default}

  - name: label_past_the_classes
    description: Labels numbered from 1. No library is needed to see it.
    steps:
      - {op: matmul, m: 4, n: 10, k: 64, algorithm: kernel/direct}
      - op: cross_entropy
        batch: 4
        classes: 10
        tensors: {labels: {values: [1, 4, 10, 9]}}
        expect: {error: CUDA_ERROR_ASSERT}
      - {op: matmul, m: 4, n: 64, k: 10, algorithm: kernel/direct}

  - name: after_the_assert
    description: The GPU serves a new process as if nothing had happened.
    steps:
      - {op: embedding, rows: 10, width: 64, count: 4}
      - {op: matmul, m: 32, n: 32, k: 64, algorithm: kernel/direct}
