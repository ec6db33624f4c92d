//! Where the Makefile's steps put things. `e2e/lib.sh` has the same places for scripts.

use std::{
    env,
    path::{Path, PathBuf},
};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Cargo builds it into the folder above the test's own binary.
pub fn binary() -> PathBuf {
    let test = env::current_exe().expect("the test's own path");
    present(test.parent().expect("cargo's deps folder").with_file_name("aedile"), "make build")
}

pub fn model() -> PathBuf {
    cached("model/smollm2-135m-q8_0.gguf")
}

pub fn llama_server_folder() -> PathBuf {
    cached("llama/bin")
}

/// Something that a script has installed.
pub fn cached(path: &str) -> PathBuf {
    let home = || env::home_dir().expect("a home folder").join(".cache");
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    present(cache.join("aedile").join(path), "make test")
}

fn present(path: PathBuf, maker: &str) -> PathBuf {
    assert!(path.exists(), "{} is missing; `{maker}` makes it", path.display());
    path
}
