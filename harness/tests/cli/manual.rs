//! The manual says what is true: its sessions print what it shows, and its links lead somewhere.

mod links;
mod sessions;
