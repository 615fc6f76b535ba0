defaults: {op: reduce, algorithm: custom, launch: sync, input: [1000]}
cases:
  - name: same_value
    description: every block stores the same sum
    kernel: &sum
      source: ../kernels/hazards.cu
      args: [x, y, {i32: 1000}]
      entry: redundant
      grid: 8
      block: 1
  - name: last_block
    description: the last block to arrive adds up the fenced parts, and resets the counter
    kernel: {<<: *sum, entry: last_block, block: 64}
  - name: lock
    description: blocks add into the output under a lock
    kernel: {<<: *sum, entry: locked, block: 64, zero: [y]}
  - name: allowed_race
    description: a warp sums with no `__syncwarp`, which `allow` permits
    kernel: {<<: *sum, entry: one_warp, grid: 1, block: 32, allow: [race], options: [-DFAULT=warp_synchronous]}
  - name: allowed_overread
    description: a read past a shared array is dropped, which `allow` permits
    kernel: {<<: *sum, entry: one_block, grid: 1, block: 64, allow: [shared_overread], options: [-DFAULT=shared_overread]}
