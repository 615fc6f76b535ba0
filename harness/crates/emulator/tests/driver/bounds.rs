//! The two ways to make a kernel trap just outside its data: a declared buffer, and unmapped addresses.

use emulator::FaultKind::OutOfBounds;

use crate::kernel::module;
use crate::status::{ILLEGAL_ADDRESS, INVALID_DEVICE, INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY};
use crate::support::{Gpu, SM_75, SM_80, SM_90, line, on_machine};

const GRANULE: u64 = 2 << 20;
const READ: u32 = 1;
const READ_WRITE: u32 = 3;

/// The status of a kernel that reads the byte at `offset` from `address`, drops it, and writes a word at `address`.
fn read_at(gpu: &Gpu, address: u64, offset: i64) -> u32 {
    let kernel = gpu.load(&module("sm_90", "", &format!("ld.global.u8 %r2, [%base+{offset}];"))).unwrap();
    assert_eq!(gpu.launch(kernel, line(1, 1), 0, &[address]), 0);
    cu!(cuCtxSynchronize())
}

/// A `CUmemAllocationProp` for pinned memory on this device.
fn properties(device: i32) -> [u64; 4] {
    [1, 1 | (device as u64) << 32, 0, 0]
}

fn set_access(start: u64, device: i32, flags: u32) -> u32 {
    let description = [1, device as u32, flags];
    cu!(cuMemSetAccess(start, GRANULE, description.as_ptr(), 1_usize))
}

/// Maps the middle one of three granules, and gives its start.
fn map(device: i32) -> u64 {
    let (mut granule, mut reserved, mut handle, properties) = (0_u64, 0_u64, 0_u64, properties(device));
    ok!(cuMemGetAllocationGranularity(&raw mut granule, properties.as_ptr(), 0_u32));
    assert_eq!(granule, GRANULE);
    ok!(cuMemAddressReserve(&raw mut reserved, 3 * GRANULE, 0_u64, 0_u64, 0_u64));
    ok!(cuMemCreate(&raw mut handle, GRANULE, properties.as_ptr(), 0_u64));
    ok!(cuMemMap(reserved + GRANULE, GRANULE, 0_u64, handle, 0_u64));
    ok!(cuMemRelease(handle));
    reserved + GRANULE
}

fn unmap(start: u64) {
    ok!(cuMemUnmap(start, GRANULE));
    ok!(cuMemAddressFree(start - GRANULE, 3 * GRANULE));
}

#[test]
fn a_declared_buffer_traps_kernels_at_its_first_byte_outside_but_not_copies() {
    let reads =
        [(0, ""), (9, ""), (10, "1 bytes past the end of x"), (-1, "1 bytes before x"), (900, "890 bytes past")];
    for (offset, words) in reads {
        let gpu = Gpu::open(SM_90);
        let start = gpu.upload(&[3_u8; 2048]);
        let buffer = emulator::Buffer { name: "x", address: start + 1024, bytes: 10, stays_unchanged: false };
        assert!(!emulator::declare(emulator::Buffer { bytes: 1025, ..buffer }));
        assert!(emulator::declare(buffer));
        assert_eq!(gpu.download::<u8>(start, 2048), [3; 2048]);
        assert_eq!(read_at(&gpu, buffer.address, offset), if words.is_empty() { 0 } else { ILLEGAL_ADDRESS });
        if !words.is_empty() {
            let fault = emulator::last_fault().unwrap();
            assert_eq!((fault.kind, fault.buffer), (OutOfBounds, Some("x")));
            assert!(fault.message.contains(words), "{}", fault.message);
        }
    }
}

#[test]
fn a_kernel_traps_in_the_unmapped_part_of_a_reservation() {
    let end = GRANULE as i64;
    for (offset, status) in [(0, 0), (end - 1, 0), (end, ILLEGAL_ADDRESS), (-1, ILLEGAL_ADDRESS)] {
        let gpu = Gpu::open(SM_90);
        let start = map(SM_90);
        assert_eq!(set_access(start, SM_90, READ_WRITE), 0);
        assert_eq!(read_at(&gpu, start, offset), status, "{offset}");
        unmap(start);
    }
}

#[test]
fn a_mapping_needs_access_for_each_device_that_uses_it() {
    for (flags, status) in [(None, ILLEGAL_ADDRESS), (Some(READ), crate::status::INVALID_ADDRESS_SPACE)] {
        let gpu = Gpu::open(SM_90);
        let start = map(SM_90);
        assert_eq!(cu!(cuMemsetD8_v2(start, 0_u8, 4_usize)), INVALID_VALUE);
        assert_eq!(set_access(start, SM_80, READ_WRITE), INVALID_DEVICE);
        assert_eq!(flags.map_or(0, |flags| set_access(start, SM_90, flags)), 0);
        assert_eq!(read_at(&gpu, start, 0), status);
        unmap(start);
    }
}

#[test]
fn peer_access_between_contexts_does_not_open_a_mapping() {
    on_machine("sm_90,sm_90", &[], || {
        for (is_opened, status) in [(true, 0), (false, ILLEGAL_ADDRESS)] {
            let (gpu, mut peer) = (Gpu::open(0), 0_usize);
            ok!(cuDevicePrimaryCtxRetain(&raw mut peer, 1_i32));
            ok!(cuCtxEnablePeerAccess(peer, 0_u32));
            let start = map(1);
            assert_eq!(set_access(start, if is_opened { 0 } else { 1 }, READ_WRITE), 0);
            assert_eq!(read_at(&gpu, start, 0), status);
        }
    });
}

#[test]
fn memory_is_taken_until_it_is_both_released_and_unmapped() {
    let _gpu = Gpu::open(SM_75);
    let free = || {
        let mut free = 0_u64;
        ok!(cuMemGetInfo_v2(&raw mut free, 0_usize));
        free
    };
    let (before, mut handle, properties) = (free(), 0_u64, properties(SM_75));
    let start = map(SM_75);
    assert_eq!(free(), before - GRANULE);
    assert_eq!(cu!(cuMemCreate(&raw mut handle, before, properties.as_ptr(), 0_u64)), OUT_OF_MEMORY);
    assert_eq!(cu!(cuMemCreate(&raw mut handle, 4096_u64, properties.as_ptr(), 0_u64)), INVALID_VALUE);
    ok!(cuMemCreate(&raw mut handle, GRANULE, properties.as_ptr(), 0_u64));
    for address in [start, start + 4096, start + 2 * GRANULE] {
        assert_eq!(cu!(cuMemMap(address, GRANULE, 0_u64, handle, 0_u64)), INVALID_VALUE);
    }
    assert_eq!(cu!(cuMemUnmap(start, 4096_u64)), INVALID_VALUE);
    assert_eq!(cu!(cuMemAddressFree(start - GRANULE, 3 * GRANULE)), INVALID_VALUE);
    unmap(start);
    assert_eq!(free(), before - GRANULE);
    ok!(cuMemRelease(handle));
    assert_eq!(free(), before);
}

#[test]
fn a_device_can_lack_virtual_memory_management() {
    on_machine("sm_90:no_vmm", &[], || {
        let (_gpu, mut handle, properties) = (Gpu::open(0), 0_u64, properties(0));
        assert_eq!(cu!(cuMemCreate(&raw mut handle, GRANULE, properties.as_ptr(), 0_u64)), NOT_SUPPORTED);
    });
}
