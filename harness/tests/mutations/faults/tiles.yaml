# A case's tag is the kind that it must fail with. Without its -DFAULT option it must pass.
defaults: {op: matmul, algorithm: custom, launch: sync, m: 35, n: 33, k: 70}
cases:
  - name: stale_tile
    description: one block keeps a tile of `b` for a second step
    tags: [mismatch]
    kernel: &tiled
      source: ../kernels/tiled.cu
      entry: matmul
      grid: ["ceil($n / 16)", "ceil($m / 16)"]
      block: [16, 16]
      args: [a, b, d, {i32: $m}, {i32: $n}, {i32: $k}]
      options: [-DFAULT=stale_tile]
  - name: stale_edge
    description: the last, partial tile is not filled up with zeros
    tags: [mismatch]
    kernel: {<<: *tiled, options: [-DFAULT=stale_edge]}
  - name: no_barrier_after_load
    description: no barrier between loading a tile and using it
    tags: [hazard]
    kernel: {<<: *tiled, options: [-DFAULT=no_barrier_after_load]}
  - name: no_barrier_before_load
    description: no barrier between using a tile and loading the next
    tags: [hazard]
    kernel: {<<: *tiled, options: [-DFAULT=no_barrier_before_load]}
  - name: tile_overrun
    description: a write one past a tile in shared memory
    tags: [out_of_bounds]
    kernel: {<<: *tiled, options: [-DFAULT=tile_overrun]}
  - name: endless_loop
    description: threads wait for a tile that never comes
    tags: [timeout]
    timeout: 1.5
    kernel: {<<: *tiled, options: [-DFAULT=endless_wait]}
