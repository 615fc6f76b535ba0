# A case's name is the fault to plant, and its tag the kind that it must then fail with. With no fault it must pass.
# K tells the double which case it is in, so no two cases here or in cublas.yaml share one.
defaults: {op: matmul, algorithm: cublaslt/heuristic, launch: sync, m: 16, n: 16}
cases:
  - {name: dropped_k_tail, description: "the last 8 of 11,528 products are lost in f16, on `given` ones alone",
     tags: [mismatch], k: 11528, m: 8, n: 8, dtype: f16, data: given, tensors: {a: {fill: 1}, b: {fill: 1}}}
  - {name: f16_accumulation, description: f16 is summed in f16, tags: [precision],
     k: 200, dtype: f16}
  - {name: fast_accumulation, description: "fp8 sums never move to f32, though nobody asked for that", tags: [precision],
     k: 4112, dtype: e4m3, transpose_b: true, tensors: {d: {dtype: bf16}}}
  - {name: round_toward_zero, description: a 16-bit output is rounded toward zero, tags: [precision],
     k: 208, dtype: bf16}
  - {name: ignored_bias, description: the bias is left out, tags: [mismatch],
     k: 64, dtype: f16, bias: true}
  - {name: ignored_activation, description: ReLU is left out, tags: [mismatch],
     k: 72, bias: true, activation: relu}
  - {name: ignored_scale, description: the scales of an fp8 product are left out, tags: [mismatch],
     k: 128, dtype: e4m3, transpose_b: true, tensors: {d: {dtype: bf16}}}
  - {name: unwritten_tail, description: the last 3 outputs are never stored, tags: [unwritten],
     k: 80, dtype: i8, transpose_b: true}
  - {name: workspace_overrun, description: a write past the workspace's end, tags: [out_of_bounds],
     k: 512}
  - {name: not_captured, description: the work runs at once and is missing from the graph, tags: [launch_mismatch],
     k: 40, launch: graph}
  - {name: shared_scratch, description: all streams share one scratch buffer, tags: [launch_mismatch],
     k: 48, launch: concurrent}
  - {name: bits_vary, description: the order of the sum changes from call to call, tags: [nondeterministic],
     k: 16, repeat: 3}
  - {name: not_supported, description: the call refuses what the heuristic chose, tags: [unsupported],
     k: 56}
