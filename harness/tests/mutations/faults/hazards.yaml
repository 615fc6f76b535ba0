# A case's tag is the kind that it must fail with. Without its -DFAULT option it must pass.
defaults: {op: reduce, algorithm: custom, launch: sync, input: [1000]}
cases:
  - name: barrier_in_branch
    description: two warps wait at different barriers
    tags: [hazard]
    kernel: &sum
      source: ../kernels/hazards.cu
      args: [x, y, {i32: 1000}]
      entry: one_block
      grid: 1
      block: 64
      options: [-DFAULT=barrier_in_branch]
  - name: narrow_mask
    description: a whole warp shuffles under a mask of 16 lanes
    tags: [hazard]
    kernel: {<<: *sum, options: [-DFAULT=narrow_mask]}
  - name: absent_lanes
    description: 16 lanes shuffle, and add what they read from the other 16
    tags: [hazard]
    kernel: {<<: *sum, options: [-DFAULT=absent_lanes]}
  - name: shared_overread
    description: the upper warp reads past a shared array, and drops the value
    tags: [hazard]
    kernel: {<<: *sum, options: [-DFAULT=shared_overread]}
  - name: warp_synchronous
    description: a warp sums in shared memory with no `__syncwarp`
    tags: [hazard]
    kernel: {<<: *sum, entry: one_warp, block: 32, options: [-DFAULT=warp_synchronous]}
  - name: plain_sum
    description: blocks add into the output with no atomic
    tags: [hazard]
    kernel: {<<: *sum, entry: atomic, grid: 8, zero: [y], options: [-DFAULT=plain_sum]}
  - name: cleared_by_first_block
    description: block 0 clears the sum that the others add into
    tags: [hazard]
    kernel: {<<: *sum, entry: atomic, grid: 8, zero: [y], options: [-DFAULT=cleared_by_first_block]}
  - name: no_fence
    description: the last block to arrive reads parts that were not fenced
    tags: [hazard]
    kernel: {<<: *sum, entry: last_block, grid: 8, options: [-DFAULT=no_fence]}
  - name: last_by_index
    description: the block with the last index reads the parts of the others
    tags: [hazard]
    kernel: {<<: *sum, entry: last_block, grid: 8, options: [-DFAULT=last_by_index]}
  - name: lock_without_fence
    description: a lock is released with no fence
    tags: [hazard]
    kernel: {<<: *sum, entry: locked, grid: 8, zero: [y], options: [-DFAULT=lock_without_fence]}
  - name: read_past_end
    description: one element past the input is fetched, and never used
    tags: [out_of_bounds]
    kernel: {<<: *sum, entry: prefetching, block: 1, options: [-DFAULT=read_past_end]}
  - name: read_before_start
    description: the same before its start
    tags: [out_of_bounds]
    kernel: {<<: *sum, entry: prefetching, block: 1, options: [-DFAULT=read_before_start]}
  - name: maximum_over_gap
    description: a maximum includes the gap between two rows
    tags: [mismatch]
    mode: max
    input: [2, 30]
    tensors: {x: {strides: [32, 1]}}
    kernel: {<<: *sum, entry: padded_maximum, block: 1, args: [x, y, {i32: 30}, {i32: 32}], options: [-DFAULT=maximum_over_gap]}
