//! Virtual memory management.

use std::ffi::c_void;

use super::{Out, with_driver};
use crate::driver::{Driver, GRANULARITY, Handle, Ordinal, Protection};
use crate::fault::{Failure, Result};
use crate::status::Status;

/// `CU_MEM_LOCATION_TYPE_DEVICE`
const ON_DEVICE: u32 = 1;
/// `CU_MEM_ALLOCATION_TYPE_PINNED`
const PINNED: u32 = 1;

/// `CUmemLocation`
#[repr(C)]
pub(super) struct Location {
    kind: u32,
    id: i32,
}

/// `CUmemAllocationProp`
#[repr(C)]
pub(super) struct Properties {
    kind: u32,
    handle_types: u32,
    location: Location,
    win32_metadata: *const c_void,
    flags: [u8; 8],
}

/// `CUmemAccessDesc`
#[repr(C)]
pub(super) struct AccessDescription {
    location: Location,
    flags: u32,
}

impl Location {
    fn device(&self, driver: &Driver) -> Result<Ordinal> {
        match self.kind {
            ON_DEVICE => driver.ordinal(self.id),
            0 => Err(Failure::invalid_value("the location has no type")),
            _ => Err(Failure::unimplemented("virtual memory on the host")),
        }
    }
}

fn device_of(properties: Option<&Properties>, driver: &Driver) -> Result<Ordinal> {
    let properties = properties.filter(|it| it.kind == PINNED && it.win32_metadata.is_null());
    let properties =
        properties.ok_or_else(|| Failure::invalid_value("the properties are not those of pinned memory"))?;
    if properties.handle_types != 0 || properties.flags != [0; 8] {
        return Err(Failure::unimplemented("memory that can be exported, or has allocation flags"));
    }
    properties.location.device(driver)
}

fn check_zero(what: &str, value: u64) -> Result<()> {
    if value == 0 { Ok(()) } else { Err(Failure::invalid_value(format!("the {what} must be zero"))) }
}

pub(super) extern "C" fn cuMemGetAllocationGranularity(
    granularity: Out<u64>,
    properties: Option<&Properties>,
    option: u32,
) -> Status {
    with_driver(|driver| {
        super::check_flags(option, 1)?;
        driver.check_virtual_memory(device_of(properties, driver)?)?;
        granularity.set(|| Ok(GRANULARITY))
    })
}

/// The address that is asked for is only a hint, and is not followed.
pub(super) extern "C" fn cuMemAddressReserve(
    start: Out<u64>,
    bytes: u64,
    alignment: u64,
    _: u64,
    flags: u64,
) -> Status {
    with_driver(|driver| {
        check_zero("flags", flags)?;
        start.set(|| driver.reserve(bytes, alignment))
    })
}

pub(super) extern "C" fn cuMemAddressFree(start: u64, bytes: u64) -> Status {
    with_driver(|driver| driver.free_reservation(start, bytes))
}

pub(super) extern "C" fn cuMemCreate(
    handle: Out<Handle>,
    bytes: u64,
    properties: Option<&Properties>,
    flags: u64,
) -> Status {
    with_driver(|driver| {
        check_zero("flags", flags)?;
        handle.set(|| driver.create_physical(device_of(properties, driver)?, bytes))
    })
}

pub(super) extern "C" fn cuMemRelease(handle: Handle) -> Status {
    with_driver(|driver| driver.release_physical(handle))
}

pub(super) extern "C" fn cuMemMap(start: u64, bytes: u64, offset: u64, handle: Handle, flags: u64) -> Status {
    with_driver(|driver| {
        check_zero("offset", offset)?;
        check_zero("flags", flags)?;
        driver.map(start, bytes, handle)
    })
}

pub(super) extern "C" fn cuMemUnmap(start: u64, bytes: u64) -> Status {
    with_driver(|driver| driver.unmap(start, bytes))
}

pub(super) unsafe extern "C" fn cuMemSetAccess(
    start: u64,
    bytes: u64,
    descriptions: *const AccessDescription,
    count: usize,
) -> Status {
    with_driver(|driver| {
        if descriptions.is_null() || count == 0 {
            return Err(Failure::invalid_value("the list of accesses is null or empty"));
        }
        // SAFETY: the caller passes that many descriptions.
        for AccessDescription { location, flags } in unsafe { std::slice::from_raw_parts(descriptions, count) } {
            let protection = match flags {
                0 => Protection::None,
                1 => Protection::Read,
                3 => Protection::ReadWrite,
                _ => return Err(Failure::invalid_value(format!("unknown access flags {flags:#x}"))),
            };
            driver.set_access(start, bytes, location.device(driver)?, protection)?;
        }
        Ok(())
    })
}
