# A case's tag is the kind that it must fail with. Without its -DFAULT option it must pass.
defaults:
  op: conv
  algorithm: custom
  launch: sync
  input: [$n, $c, $h, $w]
  filter: [$k, "$c / $g", $taps, $taps]
  padding: $pad
  stride: [$down, $across]
  dilation: $spread
  groups: $g
  sweep: &layer {n: 2, c: 8, h: 9, w: 10, k: 6, taps: 3, pad: 1, down: 1, across: 1, spread: 1, g: 1}
cases:
  - name: wrong_border
    description: the last column is taken for padding by the rightmost taps
    tags: [mismatch]
    kernel: &forward
      source: ../kernels/conv.cu
      entry: conv
      grid: [4]
      block: [128]
      args: [x, w, {u64: 0}, y, {i32: $n}, {i32: $c}, {i32: $h}, {i32: $w}, {i32: $k}, {i32: $taps},
             {i32: $pad}, {i32: $down}, {i32: $across}, {i32: $spread}, {i32: $g}]
      options: [-DFAULT=wrong_border]
  - name: read_of_padding
    description: the right padding is read from the next row
    tags: [mismatch]
    kernel: {<<: *forward, options: [-DFAULT=read_of_padding]}
  - name: repeated_edge
    description: the bottom padding repeats the last row
    tags: [mismatch]
    dtype: bf16
    kernel: {<<: *forward, options: [-DFAULT=repeated_edge, -DIN=bf16]}
  - name: dropped_product
    description: one f16 output lacks one of its 1,152 products
    tags: [mismatch]
    dtype: f16
    sweep: {<<: *layer, n: 1, c: 128, k: 4}
    kernel: {<<: *forward, options: [-DFAULT=dropped_product, -DIN=f16]}
  - name: flipped_filter
    description: convolution in place of cross-correlation
    tags: [mismatch]
    kernel: {<<: *forward, options: [-DFAULT=flipped_filter]}
  - name: swapped_strides
    description: the strides of the two axes change places
    tags: [mismatch]
    sweep: {<<: *layer, down: 2}
    kernel: {<<: *forward, options: [-DFAULT=swapped_strides]}
  - name: ignored_dilation
    description: the dilation is taken for 1
    tags: [mismatch]
    sweep: {<<: *layer, spread: 2}
    kernel: {<<: *forward, options: [-DFAULT=ignored_dilation]}
  - name: wrong_group
    description: the last group reads the first group's channels
    tags: [mismatch]
    sweep: {<<: *layer, k: 8, g: 4}
    kernel: {<<: *forward, options: [-DFAULT=wrong_group]}
  - name: wrong_image
    description: every second image is computed from the one before
    tags: [mismatch]
    kernel: {<<: *forward, options: [-DFAULT=wrong_image]}
  - name: ignored_bias
    description: the bias is left out
    tags: [mismatch]
    bias: true
    kernel:
      <<: *forward
      args: [x, w, bias, y, {i32: $n}, {i32: $c}, {i32: $h}, {i32: $w}, {i32: $k}, {i32: $taps},
             {i32: $pad}, {i32: $down}, {i32: $across}, {i32: $spread}, {i32: $g}]
      options: [-DFAULT=ignored_bias]
  - name: silent_tf32
    description: f32 inputs become TF32
    tags: [precision]
    kernel: {<<: *forward, options: [-DFAULT=tf32_inputs]}
  - name: f16_accumulation
    description: f16 is summed in f16
    tags: [precision]
    dtype: f16
    kernel: {<<: *forward, options: [-DFAULT=f16_accumulator, -DIN=f16]}

  - name: unwritten_between_strides
    description: the data gradient is not stored where no tap reaches
    tags: [unwritten]
    direction: backward_data
    sweep: {<<: *layer, taps: 1, pad: 0, down: 2, across: 2}
    kernel:
      <<: *forward
      args: [dy, w, {u64: 0}, dx, {i32: $n}, {i32: $c}, {i32: $h}, {i32: $w}, {i32: $k}, {i32: $taps},
             {i32: $pad}, {i32: $down}, {i32: $across}, {i32: $spread}, {i32: $g}]
      options: [-DFAULT=unwritten_between_strides, -DDIRECTION=backward_data]
  - name: dropped_last_pixel
    description: a bf16 filter gradient lacks the last of 2,304 pixels
    tags: [mismatch]
    direction: backward_filter
    dtype: bf16
    sweep: {<<: *layer, n: 4, c: 2, h: 24, w: 24, k: 3}
    kernel:
      <<: *forward
      args: &filter_gradient
            [x, dy, {u64: 0}, dw, {i32: $n}, {i32: $c}, {i32: $h}, {i32: $w}, {i32: $k}, {i32: $taps},
             {i32: $pad}, {i32: $down}, {i32: $across}, {i32: $spread}, {i32: $g}]
      options: [-DFAULT=dropped_last_pixel, -DDIRECTION=backward_filter, -DIN=bf16]
  - name: lost_updates
    description: threads add into a filter gradient without atomics
    tags: [hazard]
    direction: backward_filter
    kernel:
      <<: *forward
      args: *filter_gradient
      zero: [dw]
      options: [-DFAULT=lost_updates, -DDIRECTION=backward_filter_scatter]
