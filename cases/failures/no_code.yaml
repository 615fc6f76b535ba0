# "no kernel image is available for execution on the device", and its relatives. See docs/guide/failures/no-code.md.
defaults: {op: matmul, m: 33, n: 4, k: 256, algorithm: kernel/tiled, launch: sync, tags: [smoke]}
cases:
  - name: each_image
    description: Shipped PTX, and the installed NVRTC's PTX and cubin. `ptx` fails where NVRTC is newer than the driver.
    image: [builtin, ptx, cubin]

  - name: older_ptx
    description: The driver compiles PTX for any later GPU.
    image: ptx
    target: sm_75
    requires: {arch: ">sm_75"}

  # Machine code runs on later GPUs of its major version, Tegra apart.
  - {name: older_cubin_sm_50, image: cubin, target: sm_50, requires: {arch: sm_52}}
  - {name: older_cubin_sm_60, image: cubin, target: sm_60, requires: {arch: sm_61}}
  - {name: older_cubin_sm_70, image: cubin, target: sm_70, requires: {arch: sm_75}}
  - {name: older_cubin_sm_80, image: cubin, target: sm_80, requires: {arch: ">sm_80,<sm_90,!=sm_87"}}
  - {name: older_cubin_sm_100, image: cubin, target: sm_100, requires: {arch: ">sm_101,<sm_110"}}
  - {name: older_cubin_sm_120, image: cubin, target: sm_120, requires: {arch: ">sm_120,<sm_130"}}

  - name: cubin_of_an_earlier_generation
    image: cubin
    target: sm_75
    requires: {arch: ">=sm_80"}
    expect: {error: CUDA_ERROR_NO_BINARY_FOR_GPU}

  - name: cubin_of_a_later_generation
    image: cubin
    target: sm_80
    requires: {arch: "<sm_80"}
    expect: {error: CUDA_ERROR_NO_BINARY_FOR_GPU}

  - name: ptx_newer_than_the_driver
    algorithm: custom
    kernel: {source: no_code/future.ptx, entry: future, grid: [1], block: [1], args: []}
    expect: {error: CUDA_ERROR_UNSUPPORTED_PTX_VERSION}

  # A row of `a` is 1 KB, and the kernel keeps all of them in shared memory.
  - name: shared_48k
    m: 48
    algorithm: custom
    kernel: &staged
      source: no_code/staged.ptx
      entry: staged
      grid: [1]
      block: [256]
      shared: "$m * $k * 4"
      args: [a, b, d, {i32: $m}, {i32: $n}, {i32: $k}]
  - name: shared_64k
    m: 64
    algorithm: custom
    kernel: *staged
    requires: {arch: ">=sm_70"}
  - name: shared_96k
    m: 96
    algorithm: custom
    kernel: *staged
    requires: {arch: ">=sm_70,!=sm_75"}
  - name: shared_163k
    m: 163
    algorithm: custom
    kernel: *staged
    requires: {arch: ">=sm_80,<=sm_110,!=sm_86,!=sm_88,!=sm_89"}
  - name: shared_227k
    m: 227
    algorithm: custom
    kernel: *staged
    requires: {arch: ">=sm_90,<=sm_110"}

  - name: shared_64k_is_refused
    m: 64
    algorithm: custom
    kernel: *staged
    requires: {arch: "<sm_70"}
    expect: {error: CUDA_ERROR_INVALID_VALUE}
  - name: shared_65k_is_refused
    m: 65
    algorithm: custom
    kernel: *staged
    requires: {arch: sm_75}
    expect: {error: CUDA_ERROR_INVALID_VALUE}
  - name: shared_1024k_is_refused
    m: 1024
    algorithm: custom
    kernel: *staged
    expect: {error: CUDA_ERROR_INVALID_VALUE}

  - name: sm_70_cubin_with_64k
    description: Volta's machine code runs on Turing as long as it keeps to Turing's shared memory.
    m: 64
    algorithm: custom
    kernel: &compiled
      source: no_code/staged.cu
      entry: staged
      grid: [1]
      block: [256]
      shared: "$m * $k * 4"
      args: [a, b, d, {i32: $m}, {i32: $n}, {i32: $k}]
    image: cubin
    target: sm_70
    requires: {arch: sm_75}
  - name: sm_70_cubin_with_96k_is_refused
    m: 96
    algorithm: custom
    kernel: *compiled
    image: cubin
    target: sm_70
    requires: {arch: sm_75}
    expect: {error: CUDA_ERROR_INVALID_VALUE}
