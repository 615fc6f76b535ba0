//! Writes a case's `kernel`.

use super::CustomKernel;
use crate::provider::FileNames;
use crate::provider::program::{Arg, Launch, Scalar};
use crate::yaml::{Plain, mapping};

pub(super) fn kernel(kernel: &CustomKernel, files: FileNames) -> Plain {
    let Launch { entry, size, args } = kernel.launch();
    let kept =
        |key, position, value: Plain| kernel.expressions.get(&(key, position)).map_or(value, |it| it.as_str().into());
    let each =
        |key, values: Vec<Plain>| values.into_iter().enumerate().map(|(at, value)| kept(key, at, value)).collect();
    let argument = |(position, arg): (usize, &Arg)| {
        let (name, value): (_, Plain) = match *arg {
            Arg::Buffer(ref name) => return name.as_str().into(),
            Arg::Null => return Plain::Null,
            Arg::Scalar(Scalar::I32(value)) => ("i32", value.into()),
            Arg::Scalar(Scalar::U32(value)) => ("u32", value.into()),
            Arg::Scalar(Scalar::I64(value)) => ("i64", value.into()),
            Arg::Scalar(Scalar::U64(value)) => ("u64", value.into()),
            Arg::Scalar(Scalar::F32(value)) => ("f32", f64::from(value).into()),
            Arg::Scalar(Scalar::F64(value)) => ("f64", value.into()),
            Arg::Bytes(_) => unreachable!("a case file cannot give a structure"),
        };
        mapping([(name, kept("args", position, value))])
    };
    let folders = files.include_folders.iter().map(|folder| format!("-I{folder}"));
    let options = kernel.sources.options.iter().cloned().chain(folders).map(Plain::from);
    let headers = kernel.sources.file.headers.iter().chain(files.headers.iter().map(|(name, text)| (name, text)));
    let entries = [
        ("source", files.source.into()),
        ("entry", entry.as_str().into()),
        ("options", each("options", options.collect())),
        ("grid", each("grid", size.grid.map(Plain::from).into())),
        ("block", each("block", size.block.map(Plain::from).into())),
        ("shared", kept("shared", 0, size.shared.into())),
        ("zero", kernel.program.zeroed.clone().into()),
        ("method", kernel.method.name().into()),
        ("args", args.iter().enumerate().map(argument).collect()),
        ("headers", mapping(headers.map(|(name, text)| (name.as_str(), text.as_str().into())))),
    ];
    let header_files = (!files.header_files.is_empty()).then(|| ("header_files", files.header_files.into()));
    let allow =
        (!kernel.allowed.is_empty()).then(|| ("allow", kernel.allowed.iter().map(|it| Plain::from(it.0)).collect()));
    mapping(entries.into_iter().chain(allow).chain(header_files))
}
