//! Copies and fills, each as asynchronous as the driver API allows it to be.
//!
//! A `stream` of `None` stands for the call without `Async` in its name, which uses the legacy default stream.

use super::{Driver, Handle, Ordinal, Work};
use crate::fault::{Failure, Result};

impl Driver {
    /// # Safety
    /// Unless `from` is pinned, it must be readable for `bytes`.
    pub(crate) unsafe fn upload(
        &mut self,
        context: Ordinal,
        to: u64,
        from: u64,
        bytes: usize,
        stream: Option<Handle>,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.memory.accessible(to, bytes as u64)?;
        if self.check_host_range(from, bytes)? {
            return self.transfer(context, stream, Work::Copy { to, from, bytes }, stream.is_none());
        }
        self.refuse_capture_of_pageable(context, stream)?;
        if stream.is_none() {
            self.synchronize_stream(context, 0)?;
        }
        // Even `cuMemcpyHtoD` returns once pageable memory is staged, before the data has reached the device.
        // SAFETY: the caller vouches for the range.
        let data = unsafe { std::slice::from_raw_parts(from as *const u8, bytes) }.into();
        self.transfer(context, stream, Work::Write { to, data }, false)
    }

    /// # Safety
    /// Unless `to` is pinned, it must be writable for `bytes`.
    pub(crate) unsafe fn download(
        &mut self,
        context: Ordinal,
        to: u64,
        from: u64,
        bytes: usize,
        stream: Option<Handle>,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.memory.accessible(from, bytes as u64)?;
        let pinned = self.check_host_range(to, bytes)?;
        if !pinned {
            self.refuse_capture_of_pageable(context, stream)?;
        }
        self.transfer(context, stream, Work::Copy { to, from, bytes }, stream.is_none() || !pinned)
    }

    pub(crate) fn copy(
        &mut self,
        context: Ordinal,
        to: u64,
        from: u64,
        bytes: usize,
        stream: Option<Handle>,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.transfer(context, stream, self.device_copy(to, from, bytes)?, false)
    }

    pub(crate) fn fill(
        &mut self,
        context: Ordinal,
        to: u64,
        element: &[u8],
        count: usize,
        stream: Option<Handle>,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let width = element.len();
        if !to.is_multiple_of(width as u64) {
            return Err(Failure::invalid_value(format!("{to:#x} is not aligned to {width} bytes")));
        }
        self.memory.accessible(to, count.saturating_mul(width) as u64)?;
        let pattern = std::array::from_fn(|index| element[index % width]);
        let wait = stream.is_none() && self.is_pinned(to);
        self.transfer(context, stream, Work::Fill { to, pattern, width, count }, wait)
    }

    fn transfer(&mut self, context: Ordinal, stream: Option<Handle>, work: Work, wait: bool) -> Result<()> {
        let stream = stream.unwrap_or(0);
        if wait {
            // A copy must not stay queued after its caller was told that it failed.
            self.check_stream_can_finish(self.channel(context, stream)?)?;
        }
        self.submit(context, stream, work)?;
        if wait { self.synchronize_stream(context, stream) } else { Ok(()) }
    }

    /// At a replay nothing could tell whether that memory is still there.
    fn refuse_capture_of_pageable(&mut self, context: Ordinal, stream: Option<Handle>) -> Result<()> {
        let channel = self.channel(context, stream.unwrap_or(0))?;
        match self.capture_of(channel) {
            Some(_) => self.forbid_in(channel, Failure::unimplemented("capturing a copy of pageable memory")),
            None => Ok(()),
        }
    }

    /// Checks what can be checked of a range of host memory, and tells whether it is pinned.
    fn check_host_range(&self, address: u64, bytes: usize) -> Result<bool> {
        if self.is_pinned(address) {
            self.memory.covering(address, bytes as u64).map(|_| true)
        } else if address == 0 || self.memory.containing(address).is_some() {
            Err(Failure::invalid_value(format!("{address:#x} is not a host address")))
        } else {
            Ok(false)
        }
    }
}
