# A sample with unmapped addresses after each tensor, so that on a GPU a read past the end is a fault.
version: 1
defaults:
  op: copy
  input: [4160]
  launch: fenced
  tags: [smoke]
cases:
  - name: local
    description: Copies from and to tensors that end at the fence.
    to: [device, pinned]

  - name: peer
    description: The same by way of a peer, which needs access of its own to fenced memory.
    to: peer
    peer_access: [false, true]
