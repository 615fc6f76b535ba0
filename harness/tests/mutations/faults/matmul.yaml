# A case's tag is the kind that it must fail with. Without its -DFAULT option it must pass.
defaults: {op: matmul, algorithm: custom, launch: sync, m: 13, n: 11, k: 200}
cases:
  - name: dropped_product
    description: one output lacks one of its 1,000 products
    tags: [mismatch]
    k: 1000
    kernel: &plain
      source: ../kernels/plain.cu
      entry: matmul
      grid: ["ceil($m * $n / 64)"]
      block: [64]
      args: [a, b, d, {i32: $m}, {i32: $n}, {i32: $k}]
      options: [-DFAULT=dropped_product]
  - name: dropped_product_bf16
    description: the same in bf16, with K = 4,096
    tags: [mismatch]
    dtype: bf16
    k: 4096
    kernel: {<<: *plain, options: [-DFAULT=dropped_product, -DIN=bf16]}
  - name: dropped_product_tf32
    description: the same where TF32 is permitted and used
    tags: [mismatch]
    math: tf32
    k: 4096
    kernel: {<<: *plain, options: [-DFAULT=dropped_product, -DOPERAND=tf32]}
  - name: dropped_product_reduced
    description: the same in f16, where 16-bit sums are permitted
    tags: [mismatch]
    dtype: f16
    math: reduced
    k: 4096
    kernel: {<<: *plain, options: [-DFAULT=dropped_product, -DIN=f16]}
  - name: repeated_product
    description: the product where two halves of K meet counts twice
    tags: [mismatch]
    dtype: f16
    k: 2048
    kernel: {<<: *plain, options: [-DFAULT=repeated_product, -DIN=f16]}
  - &k_tail
    name: dropped_k_tail
    description: the last 8 of 11,528 products are lost in f16
    tags: [mismatch]
    dtype: f16
    m: 8
    n: 8
    k: 11528
    kernel: {<<: *plain, options: [-DFAULT=dropped_k_tail, -DIN=f16]}
  - <<: *k_tail
    name: dropped_k_tail_of_ones
    description: the same on `given` ones alone
    tags: [mismatch]
    data: given
    tensors: {a: {fill: 1}, b: {fill: 1}}
    kernel: {<<: *plain, options: [-DFAULT=dropped_k_tail, -DIN=f16]}
  - name: read_past_k
    description: the loop over K runs once too often, into a guard
    tags: [out_of_bounds]
    kernel: {<<: *plain, options: [-DFAULT=read_past_k]}
  - name: swapped_outputs
    description: two neighbouring outputs change places
    tags: [mismatch]
    kernel: {<<: *plain, options: [-DFAULT=swapped_outputs]}
  - name: unsigned_operand
    description: i8 is read as unsigned
    tags: [mismatch]
    dtype: i8
    kernel: {<<: *plain, options: [-DFAULT=unsigned_operand, -DIN=i8, -DOUT=i32]}
  - name: i32_summed_in_f32
    description: an i32 sum is kept in f32
    tags: [mismatch]
    dtype: i8
    k: 4096
    kernel: {<<: *plain, options: [-DFAULT=f32_accumulator, -DIN=i8, -DOUT=i32]}
  - name: assumed_zero
    description: the sum is added to an output that nobody cleared
    tags: [mismatch]
    kernel: {<<: *plain, options: [-DFAULT=assumed_zero]}

  - name: silent_tf32
    description: f32 inputs become TF32
    tags: [precision]
    kernel: {<<: *plain, options: [-DFAULT=tf32_inputs]}
  - name: silent_tf32_short
    description: the same with K = 9
    tags: [precision]
    k: 9
    kernel: {<<: *plain, options: [-DFAULT=tf32_inputs]}
  - name: bf16_for_tf32
    description: inputs become bf16 where only TF32 is permitted
    tags: [precision]
    math: tf32
    kernel: {<<: *plain, options: [-DFAULT=bf16_inputs]}
  - name: f16_accumulation
    description: f16 is summed in f16
    tags: [precision]
    dtype: f16
    kernel: {<<: *plain, options: [-DFAULT=f16_accumulator, -DIN=f16]}
  - name: f16_partial_sums
    description: the sum passes through f16 after every 256 products
    tags: [precision]
    dtype: f16
    k: 1024
    kernel: {<<: *plain, options: [-DFAULT=narrow_partial_sums, -DIN=f16]}
  - name: f64_summed_in_f32
    description: f64 is summed in f32
    tags: [precision]
    dtype: f64
    kernel: {<<: *plain, options: [-DFAULT=f32_accumulator, -DIN=f64]}
  - name: toward_zero_f16
    description: an f16 output is rounded toward zero
    tags: [precision]
    dtype: f16
    kernel: {<<: *plain, options: [-DFAULT=toward_zero, -DIN=f16]}
  - name: toward_zero_bf16
    description: a bf16 output is cut from the f32
    tags: [precision]
    dtype: bf16
    kernel: {<<: *plain, options: [-DFAULT=toward_zero, -DIN=bf16]}

  - name: unwritten_f32
    description: one f32 output is never stored
    tags: [unwritten]
    kernel: {<<: *plain, options: [-DFAULT=unwritten_element]}
  - name: unwritten_i32
    description: one i32 output is never stored
    tags: [unwritten]
    dtype: i8
    kernel: {<<: *plain, options: [-DFAULT=unwritten_element, -DIN=i8, -DOUT=i32]}
  - name: write_past_end
    description: one element is written past the output's end
    tags: [out_of_bounds]
    dtype: f16
    kernel: {<<: *plain, options: [-DFAULT=write_past_end, -DIN=f16]}
  - name: write_before_start
    description: one element is written before its start
    tags: [out_of_bounds]
    kernel: {<<: *plain, options: [-DFAULT=write_before_start]}
  - name: wild_write
    description: an index wraps around 2^32
    tags: [out_of_bounds]
    kernel: {<<: *plain, options: [-DFAULT=wild_write]}
  - name: changed_input
    description: an element of `a` changes after its last use
    tags: [input_modified]
    kernel: {<<: *plain, options: [-DFAULT=changed_input]}
