//! Device memory between two stretches of unmapped addresses, where a stray access faults.

use std::ptr;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::Context;
use crate::Result;
use crate::symbol::call;

/// A reservation of which all but the first and the last granule is mapped.
pub(super) struct Fenced {
    context: Context,
    reserved: u64,
    granule: usize,
    mapped_bytes: usize,
    is_mapped: bool,
}

impl Context {
    /// Whether the device has the virtual memory management that a fence needs.
    pub fn can_fence(self) -> Result<bool> {
        let attribute = Attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED;
        Ok(self.driver.attribute(self.device, attribute)? != 0)
    }

    fn location(self) -> sys::CUmemLocation {
        sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: self.device }
    }
}

impl Fenced {
    /// Maps at least `bytes`.
    pub(super) fn new(context: Context, bytes: usize) -> Result<Self> {
        let properties = sys::CUmemAllocationProp {
            type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: context.location(),
            win32HandleMetaData: ptr::null_mut(),
            allocFlags: sys::CUmemAllocationProp_st__bindgen_ty_1 {
                compressionType: 0,
                gpuDirectRDMACapable: 0,
                usage: 0,
                reserved: [0; 4],
            },
        };
        let minimum = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        let (driver, mut granule, mut reserved, mut handle) = (context.driver, 0, 0, 0);
        // SAFETY: both pointers are to live values.
        unsafe { call!(driver, cuMemGetAllocationGranularity(&mut granule, &properties, minimum)) }?;
        let mapped_bytes = bytes.max(1).next_multiple_of(granule);
        // SAFETY: the pointer is to a live value. No address is asked for, and the flags must be 0.
        unsafe { call!(driver, cuMemAddressReserve(&mut reserved, mapped_bytes + 2 * granule, granule, 0, 0)) }?;
        let mut fenced = Self { context, reserved, granule, mapped_bytes, is_mapped: false };
        // SAFETY: the pointers are to live values, and the range is reserved and unmapped. The offset and the flags
        // must be 0. A mapping keeps its memory alive, so the handle can go at once.
        unsafe {
            call!(driver, cuMemCreate(&mut handle, mapped_bytes, &properties, 0))?;
            let mapped = call!(driver, cuMemMap(fenced.start(), mapped_bytes, 0, handle, 0));
            fenced.is_mapped = mapped.is_ok();
            mapped.and(call!(driver, cuMemRelease(handle)))?;
        }
        fenced.open_to(context)?;
        Ok(fenced)
    }

    fn start(&self) -> u64 {
        self.reserved + self.granule as u64
    }

    /// The first address that is not mapped.
    pub(super) fn end(&self) -> u64 {
        self.start() + self.mapped_bytes as u64
    }

    /// Lets the device of this context read and write the mapping.
    pub(super) fn open_to(&self, context: Context) -> Result<()> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: context.location(), flags };
        // SAFETY: the range is one whole mapping, and the list has one entry.
        unsafe { call!(context.driver, cuMemSetAccess(self.start(), self.mapped_bytes, &access, 1)) }
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        let driver = self.context.driver;
        if self.is_mapped {
            // Unmapping need not wait for the work that uses the memory.
            let _ = self.context.synchronize();
            // SAFETY: the range is one whole mapping, and this is its only owner.
            let _ = unsafe { call!(driver, cuMemUnmap(self.start(), self.mapped_bytes)) };
        }
        // SAFETY: the range is the whole reservation. A failure here is a sticky error, which every later call shows.
        let _ = unsafe { call!(driver, cuMemAddressFree(self.reserved, self.mapped_bytes + 2 * self.granule)) };
    }
}
