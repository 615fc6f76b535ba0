//! Stands between NVRTC and the files that it includes.
//!
//! NVRTC has no call that says what it read, but it opens each header with the C library's `fopen`, and tries each place
//! where one could be. A program's own `fopen` comes before the C library's, so this one sees all of that.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::{mem, ptr};

/// Gives the text of the file at a path, or `None` if there is no such file.
pub type Files<'a> = &'a mut dyn FnMut(&Path) -> Option<String>;

type Open = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut libc::FILE;

/// A compilation that is under way.
#[derive(Clone, Copy)]
struct Serving {
    /// Where NVRTC is loaded.
    library: *mut c_void,
    /// Points to a `Files`.
    files: *mut (),
}

thread_local! {
    static SERVING: Cell<Option<Serving>> = const { Cell::new(None) };
}

/// While `work` runs on this thread, the library that has `function` gets its text files from `files`.
pub(super) fn serve<T>(function: *const c_void, mut files: Files, work: impl FnOnce() -> T) -> T {
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            SERVING.set(None);
        }
    }
    // No Rust code calls it, and the linker must still keep it.
    std::hint::black_box(fopen as Open);
    let _end = End;
    SERVING.set(Some(Serving { library: library_of(function), files: (&raw mut files).cast() }));
    work()
}

/// # Safety
/// Both arguments are C strings, as for the C library's own.
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    if let Some(serving) = SERVING.get() {
        let mut frames = [ptr::null_mut(); 2];
        // SAFETY: the array has room for two addresses, and the caller vouches for the strings.
        let (name, is_text) = unsafe {
            libc::backtrace(frames.as_mut_ptr(), 2);
            (Path::new(OsStr::from_bytes(CStr::from_ptr(path).to_bytes())), CStr::from_ptr(mode) == c"r")
        };
        // NVRTC may call the driver, which has files of its own, and may ask the kernel about the machine.
        if is_text
            && library_of(frames[1]) == serving.library
            && !name.starts_with("/proc")
            && !name.starts_with("/sys")
        {
            // SAFETY: `serve` keeps its `Files` alive and unused for as long as `SERVING` points to it.
            let files = unsafe { &mut *serving.files.cast::<Files>() };
            let Some(text) = files(name) else {
                // SAFETY: this is the thread's own `errno`.
                unsafe { *libc::__errno_location() = libc::ENOENT };
                return ptr::null_mut();
            };
            return stream_of(&text).unwrap_or(ptr::null_mut());
        }
    }
    static NEXT: OnceLock<Open> = OnceLock::new();
    // SAFETY: the C library, which comes later in the search order, has a function of this name and type.
    unsafe {
        let next = || mem::transmute::<*mut c_void, Open>(libc::dlsym(libc::RTLD_NEXT, c"fopen".as_ptr()));
        NEXT.get_or_init(next)(path, mode)
    }
}

/// The address at which the library that holds this code is loaded.
fn library_of(code: *const c_void) -> *mut c_void {
    // SAFETY: `Dl_info` is plain pointers, which stay null if no library holds the address.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(code, &mut info);
        info.dli_fbase
    }
}

fn stream_of(text: &str) -> Option<*mut libc::FILE> {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    let mut file = unsafe {
        let descriptor = libc::memfd_create(c"header".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
    };
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).ok()?;
    // SAFETY: the stream becomes the descriptor's only owner.
    Some(unsafe { libc::fdopen(file.into_raw_fd(), c"r".as_ptr()) })
}
