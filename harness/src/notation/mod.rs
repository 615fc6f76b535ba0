//! How versions, architectures and text are written. Every other module may use these.

mod arch;
mod range;
pub(crate) mod text;
mod version;

pub(crate) use self::arch::Arch;
pub(crate) use self::range::VersionRange;
pub(crate) use self::version::Version;
