//! Virtual memory management: reserved addresses, physical memory, and the mappings that join the two.

use std::collections::BTreeMap;

use super::mapping::Mapping;
use super::{Driver, Handle, Ordinal};
use crate::fault::{Failure, Result};
use crate::status::Status;

/// The minimum and the recommended granularity.
pub(crate) const GRANULARITY: u64 = 2 << 20;
const HOST_PAGE: u64 = 4096;

/// What a device may do with a mapping. It starts with no access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protection {
    None,
    Read,
    ReadWrite,
}

/// A range of addresses. The host's pages behind it are touched only where it is mapped.
pub(super) struct Reservation {
    pub(super) bytes: u64,
    _pages: Mapping,
}

/// What `cuMemCreate` makes. It has no content until it is mapped.
pub(super) struct Physical {
    pub(super) device: Ordinal,
    pub(super) bytes: u64,
    /// Where it is mapped, or was.
    pub(super) mapped_at: Option<u64>,
}

/// By their starts.
pub(super) type Reservations = BTreeMap<u64, Reservation>;

fn check_multiple(what: &str, value: u64, unit: u64) -> Result<()> {
    if value != 0 && value.is_multiple_of(unit) {
        return Ok(());
    }
    Err(Failure::invalid_value(format!("the {what} {value:#x} is not a positive multiple of {unit:#x}")))
}

impl Driver {
    pub(crate) fn check_virtual_memory(&self, device: Ordinal) -> Result<()> {
        if self.devices[device].spec.lacks_virtual_memory {
            return Err(Failure::new(Status::NOT_SUPPORTED, "the device has no virtual memory management (no_vmm)"));
        }
        Ok(())
    }

    /// The default alignment, for an `alignment` of 0, is the granularity.
    pub(crate) fn reserve(&mut self, bytes: u64, alignment: u64) -> Result<u64> {
        check_multiple("size", bytes, HOST_PAGE)?;
        if alignment != 0 && !alignment.is_power_of_two() {
            return Err(Failure::invalid_value(format!("the alignment {alignment} is not a power of two")));
        }
        let alignment = alignment.max(GRANULARITY);
        let pages = bytes.checked_add(alignment).and_then(|length| Mapping::new(usize::try_from(length).ok()?));
        let pages =
            pages.ok_or_else(|| Failure::new(Status::OUT_OF_MEMORY, format!("cannot reserve {bytes} bytes")))?;
        let start = pages.base.next_multiple_of(alignment);
        self.memory.reservations.insert(start, Reservation { bytes, _pages: pages });
        Ok(start)
    }

    pub(crate) fn free_reservation(&mut self, start: u64, bytes: u64) -> Result<()> {
        if self.memory.reservations.get(&start).is_none_or(|reservation| reservation.bytes != bytes) {
            return Err(Failure::invalid_value(format!("{bytes} bytes at {start:#x} are not one whole reservation")));
        }
        if self.memory.overlaps(start, bytes) {
            return Err(Failure::invalid_value("part of the reservation is still mapped"));
        }
        self.memory.reservations.remove(&start);
        Ok(())
    }

    pub(crate) fn create_physical(&mut self, device: Ordinal, bytes: u64) -> Result<Handle> {
        self.check_virtual_memory(device)?;
        check_multiple("size", bytes, GRANULARITY)?;
        let free = self.free_bytes(device);
        if bytes > free {
            let message = format!("cannot allocate {bytes} bytes: the device has {free} free");
            return Err(Failure::new(Status::OUT_OF_MEMORY, message));
        }
        Ok(self.physical.insert(Physical { device, bytes, mapped_at: None }))
    }

    /// A mapping keeps the memory until it is unmapped.
    pub(crate) fn release_physical(&mut self, handle: Handle) -> Result<()> {
        self.physical.remove(handle).map(drop)
    }

    pub(crate) fn map(&mut self, start: u64, bytes: u64, handle: Handle) -> Result<()> {
        check_multiple("address", start, GRANULARITY)?;
        check_multiple("size", bytes, GRANULARITY)?;
        let physical = self.physical.get_mut(handle)?;
        if bytes > physical.bytes {
            return Err(Failure::invalid_value(format!("the memory has {} bytes, not {bytes}", physical.bytes)));
        }
        let reserved = self.memory.reservation(start).filter(|reserved| bytes <= reserved.end - start);
        if reserved.is_none() || self.memory.overlaps(start, bytes) {
            return Err(Failure::invalid_value(format!("{bytes} bytes at {start:#x} are not reserved and unmapped")));
        }
        if bytes < physical.bytes || physical.mapped_at.is_some() {
            return Err(Failure::unimplemented("mapping memory in part, or a second time"));
        }
        physical.mapped_at = Some(start);
        self.memory.insert_mapped(physical.device, start, bytes);
        Ok(())
    }

    pub(crate) fn unmap(&mut self, start: u64, bytes: u64) -> Result<()> {
        let mappings = self.memory.mappings(start, bytes)?;
        self.finish_everything();
        mappings.into_iter().for_each(|start| self.memory.free(start));
        Ok(())
    }

    /// Peer access between contexts has no say in who reaches a mapping.
    pub(crate) fn set_access(&mut self, start: u64, bytes: u64, device: Ordinal, protection: Protection) -> Result<()> {
        for start in self.memory.mappings(start, bytes)? {
            let home = self.memory.covering(start, 0)?.context;
            if home != device && !self.can_access_peer(device, home) {
                return Err(Failure::new(
                    Status::INVALID_DEVICE,
                    "the device cannot access the one that has the memory",
                ));
            }
            self.memory.protect(start, device, protection);
        }
        Ok(())
    }
}
