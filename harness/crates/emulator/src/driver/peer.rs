//! Access to another device's memory, and copies between devices.

use super::queue::{Channel, ChannelKind};
use super::{Driver, Handle, Ordinal, Work};
use crate::fault::{Failure, Result};
use crate::spec::defect::Defect;
use crate::status::Status;

impl Driver {
    /// cuda.h promises access only within a major compute capability.
    pub(crate) fn can_access_peer(&self, device: Ordinal, peer: Ordinal) -> bool {
        let major = |ordinal: Ordinal| self.devices[ordinal].spec.architecture.number / 10;
        device != peer && major(device) == major(peer)
    }

    pub(crate) fn enable_peer_access(&mut self, context: Ordinal, peer: Handle) -> Result<()> {
        let peer = self.live_context(peer)?;
        if peer == context {
            return Err(Failure::new(Status::INVALID_CONTEXT, "a context cannot be its own peer"));
        }
        if !self.can_access_peer(context, peer) {
            let message = "the devices have different major compute capabilities";
            return Err(Failure::new(Status::PEER_ACCESS_UNSUPPORTED, message));
        }
        if !self.devices[context].peers.insert(peer) {
            return Err(Failure::new(Status::PEER_ACCESS_ALREADY_ENABLED, "access to this peer is already enabled"));
        }
        Ok(())
    }

    pub(crate) fn disable_peer_access(&mut self, context: Ordinal, peer: Handle) -> Result<()> {
        let peer = self.live_context(peer)?;
        if !self.devices[context].peers.contains(&peer) {
            return Err(Failure::new(Status::PEER_ACCESS_NOT_ENABLED, "access to this peer is not enabled"));
        }
        // Queued kernels were launched with the access.
        self.synchronize_context(context)?;
        self.devices[context].peers.remove(&peer);
        Ok(())
    }

    /// Each end is an address and its context. Without a stream the host does not wait, but the copy comes after all
    /// earlier work of those contexts and the current one, and before all their later work.
    pub(crate) fn copy_between_contexts(
        &mut self,
        current: Ordinal,
        (to, to_context): (u64, Handle),
        (from, from_context): (u64, Handle),
        bytes: usize,
        stream: Option<Handle>,
    ) -> Result<()> {
        let contexts = [self.live_context(to_context)?, self.live_context(from_context)?, current];
        if bytes == 0 {
            return Ok(());
        }
        for (address, context) in [to, from].into_iter().zip(contexts) {
            self.check(context)?;
            if self.memory.covering(address, bytes as u64)?.context != context {
                return Err(Failure::invalid_value(format!("{address:#x} is not in the context that came with it")));
            }
        }
        let work = self.device_copy(to, from, bytes)?;
        if let Some(stream) = stream {
            return self.submit(current, stream, work);
        }
        for context in contexts {
            self.check_legacy_stream(Channel { context, kind: ChannelKind::Legacy })?;
        }
        let barrier = |context| Channel { context, kind: ChannelKind::Barrier };
        let earlier = contexts.map(|context| self.queue.submit(barrier(context), Work::Nothing, None));
        let copy = self.queue.submit(barrier(current), work, earlier);
        for context in contexts {
            self.queue.submit(barrier(context), Work::Nothing, [copy]);
        }
        Ok(())
    }

    /// Without peer access a copy between devices goes through the host, which avoids a broken link.
    pub(super) fn device_copy(&self, to: u64, from: u64, bytes: usize) -> Result<Work> {
        let ends = [self.memory.accessible(to, bytes as u64)?, self.memory.accessible(from, bytes as u64)?];
        if let [Some(one), Some(other)] = ends.map(|end| end.device())
            && one != other
        {
            let reaches = |device: Ordinal, end: usize| ends[end].is_open_to(device, &self.devices[device].peers);
            let direct = reaches(one, 1) || reaches(other, 0);
            if direct && [one, other].iter().any(|&end| self.devices[end].spec.broken == Some(Defect::Peer)) {
                return Ok(Work::Fill { to, pattern: [0; 4], width: 1, count: bytes });
            }
        }
        Ok(Work::Copy { to, from, bytes })
    }

    fn live_context(&self, context: Handle) -> Result<Ordinal> {
        let live = self.context_device(context).ok().filter(|&ordinal| self.devices[ordinal].references > 0);
        live.ok_or_else(|| Failure::new(Status::INVALID_CONTEXT, format!("{context:#x} is not a live context")))
    }
}
