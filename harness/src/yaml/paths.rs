//! Finds a file that a case names.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Errors, Node, fold};

/// Relative to the file in which `node` stands.
pub(crate) fn named_by(node: &Node, errors: &Errors) -> Option<PathBuf> {
    let path = find(node.at.file.path.parent().unwrap_or(Path::new("")), node.text(errors)?);
    // A worker learns the path from a case file.
    if [std::path::absolute(&path), path.canonicalize()].iter().flatten().any(|it| it.to_str().is_none()) {
        return errors.fail(&node.at, format!("the whole path of {} is not UTF-8; rename it", path.display()));
    }
    Some(path)
}

/// `name` as it is spelled, or else the one file that macOS or Windows would open for it.
pub(crate) fn find(folder: &Path, name: &str) -> PathBuf {
    let exact = folder.join(name);
    if exact.exists() {
        return exact;
    }
    Path::new(&name.replace('\\', "/"))
        .iter()
        .try_fold(folder.to_owned(), |folder, part| {
            Some(folder.join(part)).filter(|it| it.exists()).or_else(|| only_alike(&folder, part.to_str()?))
        })
        .unwrap_or(exact)
}

/// The folder as an absolute path, without links if it exists. A link such as `reports/latest` soon leads elsewhere.
pub(crate) fn real_folder(folder: &Path) -> PathBuf {
    let folder = Path::new(".").join(folder);
    folder.canonicalize().or_else(|_| std::path::absolute(&folder)).unwrap_or(folder)
}

/// The file itself may stay a link, since its own name decides how it is read.
pub(crate) fn in_real_folder(file: &Path) -> PathBuf {
    real_folder(file.parent().unwrap_or(file)).join(file.file_name().unwrap_or_default())
}

fn only_alike(folder: &Path, name: &str) -> Option<PathBuf> {
    let wanted = fold(name);
    let names = fs::read_dir(folder.join(".")).ok()?.flatten().map(|entry| entry.file_name());
    let mut alike = names.filter(|it| it.to_str().is_some_and(|it| fold(it) == wanted));
    alike.next().filter(|_| alike.next().is_none()).map(|it| folder.join(it))
}
