//! A package's archive, names, manifest and signatures.

use std::{
    collections::BTreeMap,
    path::{Component, Path},
    sync::LazyLock,
};

use aedile_packages::{Caps, Package};
use ed25519_dalek::SigningKey;

use crate::{Target, seeds};

/// Names and contents in turn.
const FILES: &str = concat!(
    "aedile.json\0",
    r#"{"format": 1, "tools": {"f": {"description": "", "parameters": {}}},"#,
    r#" "workflows": {"w": {"description": "", "parameters": {}, "steps": ["a"]}}}"#,
    "\0lib/main.py\0pass"
);

static SIGNED: LazyLock<Package> = LazyLock::new(|| {
    let mut files = files(FILES);
    files.insert("wheels/a.whl".into(), Package::build(&files).unwrap().archive().to_vec());
    Package::build(&files).unwrap().sign(&SigningKey::from_bytes(&[1; 32])).unwrap()
});

fn files(listed: &str) -> BTreeMap<String, Vec<u8>> {
    let parts: Vec<_> = listed.split('\0').collect();
    parts.as_chunks().0.iter().map(|&[name, content]| (name.into(), content.into())).collect()
}

/// The input is an archive, or files to build one from, which gets mutations past its checksums. A package
/// that is read unpacks inside its folders, and its signature holds only for the files that were signed.
pub const PACKAGES: Target = Target {
    seeds: || seeds([FILES.as_bytes(), SIGNED.archive()]),
    check: |input| {
        let package = match str::from_utf8(input) {
            Ok(listed) => Package::build(&files(listed)).ok()?,
            Err(_) => Package::read(input.to_vec().into(), Caps::CONFIG_MAP, None).ok()?,
        };
        assert!(package.signers.is_empty() || package.files == SIGNED.files);
        let write = |path: &str, _: &[u8]| {
            assert!(Path::new(path).components().all(|part| matches!(part, Component::Normal(_))), "{path}");
            Ok(())
        };
        package.unpack(write).unwrap();
        let signed = package.sign(&SigningKey::from_bytes(&[2; 32])).unwrap();
        assert_eq!((signed.files, signed.manifest), (package.files, package.manifest));
        Some(())
    },
};
