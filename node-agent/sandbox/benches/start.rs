//! What the sandbox adds to starting a program: `cargo bench -p aedile-sandbox`.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use aedile_sandbox::Sandbox;
use tokio::process::Command;

const ROUNDS: usize = 101;

fn main() -> Result<(), Box<dyn Error>> {
    aedile_sandbox::enter(&[]);
    tokio::runtime::Runtime::new()?.block_on(async {
        for (program, args) in
            [("/bin/bash", ["--norc", "-c", ":"]), ("/usr/bin/python3", ["-I", "-c", "pass"])]
        {
            let (mut bare, mut confined) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                let started = Instant::now();
                assert!(Command::new(program).args(args).env_clear().output().await?.status.success());
                bare.push(started.elapsed());
                let started = Instant::now();
                assert!(Sandbox::program(program)?.args(args).output(b"").await?.ending.is_success());
                confined.push(started.elapsed());
            }
            println!("{program:<16} {:>6.2} ms bare, {:>6.2} ms confined", median(bare), median(confined));
        }
        Ok(())
    })
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}
