//! How much a wheel may unpack to. A small file can hold thousands of times its size in zeros.

use std::fs::File;
use std::io::BufReader;

use zip::ZipArchive;

const MOST_MEMBERS: usize = 200_000;
const MOST_BYTES: u64 = 32 << 30;
/// NVIDIA's and PyTorch's wheels unpack to a few times their size.
const LARGEST_RATIO: u64 = 50;
/// Any wheel may unpack to this much.
const FREE_BYTES: u64 = 256 << 20;

pub(crate) type Archive = ZipArchive<BufReader<File>>;

/// Why a wheel is not opened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(transparent)]
    Damaged(#[from] zip::result::ZipError),
    #[error("it has {0} members, and a wheel may have {MOST_MEMBERS}")]
    Members(usize),
    #[error(
        "it would unpack to {} MiB, and a wheel of its size may unpack to {} MiB ({LARGEST_RATIO} times its size, \
         but at least {} MiB and at most {} GiB)",
        .bytes.div_ceil(1 << 20), .most >> 20, FREE_BYTES >> 20, MOST_BYTES >> 30
    )]
    Size { bytes: u64, most: u64 },
}

/// The wheel, and the bytes that its members declare. Nothing is unpacked, and `zip` holds each member to its own size.
pub(crate) fn open(file: File) -> Result<(Archive, u64), Refusal> {
    let packed = file.metadata().map_err(zip::result::ZipError::from)?.len();
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    if archive.len() > MOST_MEMBERS {
        return Err(Refusal::Members(archive.len()));
    }
    // A member whose header is damaged gives no bytes, and is reported when its turn comes.
    let sizes = (0..archive.len()).filter_map(|index| archive.by_index_raw(index).ok().map(|member| member.size()));
    let (bytes, most) =
        (sizes.fold(0, u64::saturating_add), packed.saturating_mul(LARGEST_RATIO).clamp(FREE_BYTES, MOST_BYTES));
    if bytes > most { Err(Refusal::Size { bytes, most }) } else { Ok((archive, bytes)) }
}
