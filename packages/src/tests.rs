use std::{
    collections::BTreeMap,
    io::{Cursor, Write},
};

use ed25519_dalek::SigningKey;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{Caps, MANIFEST, MAX_ENTRIES, MAX_ENTRY, Package, SIGNATURES};

const TOOL: &str = r#"{"format": 1, "tools": {"f": {"description": "", "parameters": {}}}}"#;

type Writer = ZipWriter<Cursor<Vec<u8>>>;

fn zip_with(entries: &[(&str, &[u8])], more: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        let method =
            if content.len() < 1000 { CompressionMethod::Stored } else { CompressionMethod::Deflated };
        zip.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(content).unwrap();
    }
    more(&mut zip);
    zip.finish().unwrap().into_inner()
}

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    zip_with(entries, |_| {})
}

fn refusal(archive: Vec<u8>, caps: Caps) -> String {
    Package::read(archive.into(), caps, None).unwrap_err().to_string()
}

fn package() -> Package {
    let wheel = zip(&[("dep/__init__.py", b"a"), ("dep-1.data/purelib/extra.py", b"b")]);
    let files = [(MANIFEST, TOOL.as_bytes()), ("main.py", b"code"), ("wheels/dep.whl", &wheel)];
    Package::build(&files.into_iter().map(|(name, content)| (name.into(), content.into())).collect()).unwrap()
}

fn key(seed: u8) -> SigningKey {
    SigningKey::from_bytes(&[seed; 32])
}

fn replace(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
        bytes[at..at + to.len()].copy_from_slice(to);
    }
    bytes
}

#[test]
fn a_package_unpacks_with_its_wheels_installed() {
    let mut written = Vec::new();
    let write = |path: &str, _: &[u8]| {
        written.push(path.to_owned());
        Ok(())
    };
    package().unpack(write).unwrap();
    written.retain(|path| !path.starts_with("sdk/aedile/"));
    assert_eq!(written, ["code/aedile.json", "code/main.py", "site/dep/__init__.py", "site/extra.py"]);
}

#[test]
fn each_policy_needs_a_signer_of_its_own() {
    let unsigned = package();
    let (one, other) = (unsigned.sign(&key(1)).unwrap(), unsigned.sign(&key(2)).unwrap());
    let trusted = [&one, &other].map(|package| package.signers.keys().cloned().collect::<Vec<_>>());
    assert!(unsigned.check_signers(&[]).is_ok() && one.check_signers(&trusted[..1]).is_ok());
    assert!(unsigned.check_signers(&trusted).unwrap_err().to_string().starts_with("it is not signed"));
    assert!(one.check_signers(&trusted).unwrap_err().to_string().starts_with("none of its signers"));
    assert!(one.check_signers(&[Vec::new()]).is_err());
    let both = one.sign(&key(2)).unwrap();
    assert!(both.check_signers(&trusted).is_ok());
    assert_eq!(both.sha256, other.sign(&key(1)).unwrap().sha256);
}

#[test]
fn any_change_to_a_signed_package_is_refused() {
    let files =
        BTreeMap::from([(MANIFEST.to_owned(), TOOL.into()), ("main.py".to_owned(), b"code".to_vec())]);
    let signed = Package::build(&files).unwrap().sign(&key(1)).unwrap();
    let (key, signature) = signed.signers.first_key_value().unwrap();
    // Signatures that users have made break if this changes.
    assert_eq!(&signature[..16], "MHp/pc4oij12AWki");
    let line = format!("{key} {signature}\n");
    let with = |files: &[(&str, &[u8])]| {
        zip(&[files, &[(MANIFEST, TOOL.as_bytes()), (SIGNATURES, line.as_bytes())]].concat())
    };
    assert_eq!(
        Package::read(with(&[("main.py", b"code")]).into(), Caps::FILE, None).unwrap().signers,
        signed.signers
    );
    for changed in [
        with(&[("main.py", b"evil")]),
        with(&[("other.py", b"code")]),
        with(&[("main.py", b"code"), ("more.py", b"")]),
        with(&[]),
    ] {
        assert_eq!(refusal(changed, Caps::FILE), "it was altered after it was signed");
    }
    let wrong = Package::read(signed.archive().clone(), Caps::FILE, Some(&"0".repeat(64))).unwrap_err();
    assert!(wrong.to_string().contains(&signed.sha256));
}

#[test]
fn names_that_could_lead_elsewhere_are_refused_in_wheels_too() {
    for name in ["/abs", "../up", "a/../b", "a\\b", "C:x", "./a", "a//b", "a\nb"] {
        let archive = zip(&[(name, b"")]);
        let reason = format!("the name {name:?} is not a plain relative path");
        assert_eq!(
            refusal(zip(&[("wheels/a.whl", &archive)]), Caps::FILE),
            format!("in \"wheels/a.whl\": {reason}")
        );
        assert_eq!(refusal(archive, Caps::FILE), reason);
    }
    let link = zip_with(&[], |zip| zip.add_symlink("link", "target", SimpleFileOptions::default()).unwrap());
    assert_eq!(refusal(link, Caps::FILE), "\"link\" is a symbolic link");
    let twice = replace(zip(&[("first.py", b"a"), ("other.py", b"b")]), b"other.py", b"first.py");
    assert_eq!(refusal(twice, Caps::FILE), "a name appears twice in it");
}

#[test]
fn each_cap_refuses_with_its_reason() {
    let small = Caps { archive: 1 << 20, inflated: 2 << 20 };
    let zeros = vec![0; (1 << 20) + 1];
    assert_eq!(refusal(zeros.clone(), small), "it is larger than 1 MiB");
    assert_eq!(refusal(zip(&[(MANIFEST, &zeros)]), small), "\"aedile.json\" inflates to more than 1 MiB");
    let two = zip(&[("a", &zeros), ("b", &zeros)]);
    assert!(
        refusal(zip(&[("wheels/a.whl", &two)]), small).ends_with("it inflates to more than 2 MiB in all")
    );
    let lying = replace(two, &(zeros.len() as u32).to_le_bytes(), &7_u32.to_le_bytes());
    assert!(Package::read(lying.into(), small, None).is_err());

    let names: Vec<_> = (0..=MAX_ENTRIES).map(|number| number.to_string()).collect();
    let many: Vec<_> = names.iter().map(|name| (name.as_str(), &b""[..])).collect();
    assert_eq!(refusal(zip(&many), Caps::FILE), "it has more than 4096 entries");
    let large = zip_with(&[], |zip| {
        zip.start_file("big", SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .unwrap();
        zip.write_all(&vec![0; MAX_ENTRY as usize + 1]).unwrap();
    });
    assert_eq!(refusal(large, Caps::FILE), "\"big\" inflates to more than 64 MiB");
}

#[test]
fn a_manifest_is_read_strictly() {
    let many: String =
        (0..256).map(|n| format!(r#""f{n}": {{"description": "", "parameters": {{}}}},"#)).collect();
    for (manifest, words) in [
        (TOOL.replace("description", "descripton"), "tools.f.descripton: unknown field"),
        (TOOL.replace("\"f\"", "\"a b\""), "the name \"a b\" must be"),
        (TOOL.replace(": 1", ": 2"), "its format is 2"),
        (TOOL.replace("{}", "{}, \"steps\": [\"a\", \"a\"]"), "each of them once"),
        (TOOL.replace("\"f\"", &(many + "\"f\"")), "from 1 to 256 functions"),
        (r#"{"format": 1}"#.to_owned(), "functions under @tool or @workflow"),
    ] {
        let reason = refusal(zip(&[(MANIFEST, manifest.as_bytes())]), Caps::FILE);
        assert!(reason.contains(words), "{reason}");
    }
    assert!(refusal(zip(&[("main.py", b"")]), Caps::FILE).starts_with("it has no aedile.json"));
}

#[test]
fn damage_is_refused_or_changes_no_file() {
    let signed = package().sign(&key(1)).unwrap();
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..400 {
        let mut bytes = signed.archive().to_vec();
        let at = rng.usize(..bytes.len());
        if rng.u8(..8) == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] = rng.u8(..)
        }
        if let Ok(read) = Package::read(bytes.into(), Caps::CONFIG_MAP, None) {
            assert!(read.signers.is_empty() || read.files == signed.files, "byte {at}");
        }
    }
}
