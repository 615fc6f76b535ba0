//! What the compiler made, kept on disk for as long as every place where it looked for a header holds the same.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use xxhash_rust::xxh3::xxh3_128;

use super::files::Lookup;

/// The user's folder for one of the harness's caches.
pub(crate) fn cache_folder(name: &str) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("cuda-harness").join(name))
}

/// One compilation. Its file is the hash of the rest, the lookups as JSON, a NUL, the PTX, a NUL and the cubin.
#[derive(Default)]
pub(super) struct Entry {
    pub lookups: Vec<Lookup>,
    pub ptx: String,
    pub cubin: Vec<u8>,
}

impl Entry {
    /// One that is damaged or out of date counts as missing.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (_, body) =
            bytes.split_first_chunk().filter(|(hash, body)| u128::from_le_bytes(**hash) == xxh3_128(body))?;
        let mut parts = body.splitn(3, |&byte| byte == 0);
        let lookups: Vec<Lookup> = serde_json::from_slice(parts.next()?).ok()?;
        let (ptx, cubin) = (str::from_utf8(parts.next()?).ok()?.to_owned(), parts.next()?.to_vec());
        lookups.iter().all(Lookup::still_holds).then_some(Self { lookups, ptx, cubin })
    }

    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        let body = [&serde_json::to_vec(&self.lookups)?, self.ptx.as_bytes(), &self.cubin].join(&0);
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&[&xxh3_128(&body).to_le_bytes()[..], &body].concat())?;
        Ok(file.persist(path).map(drop)?)
    }
}
