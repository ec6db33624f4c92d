//! Valid identifiers. The checks are written here afresh, in other ways than the detectors use.

use aedile_crds::Detector;
use base64::prelude::*;
use fastrand::Rng;

use super::{fill, pick, string};

pub struct Sample {
    /// As its issuer prints it.
    pub printed: String,
    /// Whether people also write it with other separators, or none.
    pub regroups: bool,
    /// What a form might call it.
    pub label: &'static str,
}

pub fn sample(detector: Detector, rng: &mut Rng) -> Sample {
    let (printed, regroups, labels): (_, _, &[_]) = match detector {
        Detector::Iban => (iban(rng), true, &["IBAN", "bank account"]),
        Detector::PaymentCard => (card(rng), true, &["card number", "Visa", "carte"]),
        Detector::Email => (email(rng), false, &["e-mail", "contact"]),
        Detector::Phone => (phone(rng), true, &["phone", "mobile", "Téléphone"]),
        Detector::PrivateKey => (private_key(rng), false, &["key"]),
        Detector::ApiToken => (api_token(rng), false, &["token", "key"]),
        Detector::ItFiscalCode => (it_fiscal_code(rng), true, &["codice fiscale", "CF"]),
        Detector::FrNir => (fr_nir(rng), true, &["NIR", "n° de sécurité sociale"]),
        Detector::DeTaxId => (de_tax_id(rng), true, &["Steuer-ID", "IdNr", "tax id"]),
        Detector::EsDni => (es_dni(rng), true, &["DNI", "NIE"]),
        Detector::NlBsn => (nl_bsn(rng), true, &["BSN", "burgerservicenummer"]),
        Detector::GbNino => (gb_nino(rng), true, &["NINO", "National Insurance number"]),
        Detector::GbNhs => (gb_nhs(rng), true, &["NHS number", "nhsNo"]),
        Detector::UsSsn => (us_ssn(rng), true, &["SSN", "social security number"]),
    };
    Sample { printed, regroups, label: pick(rng, labels) }
}

/// Draws from `template` until a draw is valid.
fn draw(rng: &mut Rng, template: &str, is_valid: impl Fn(&[u32]) -> bool) -> String {
    loop {
        let drawn = fill(rng, template);
        if is_valid(&drawn.chars().filter_map(|c| c.to_digit(10)).collect::<Vec<_>>()) {
            return drawn;
        }
    }
}

fn number(digits: &[u32]) -> u64 {
    digits.iter().fold(0, |number, &digit| number * 10 + u64::from(digit))
}

fn iban(rng: &mut Rng) -> String {
    let (country, account) = pick(
        rng,
        &[
            ("DE", "#### #### #### #### ##"),
            ("FR", "#### #### #### #### ###^ ###"),
            ("GB", "^^^^ #### #### #### ##"),
            ("IT", "^### #### #### #### #### ###"),
            ("NL", "^^^^ #### #### ##"),
            ("NO", "#### #### ###"),
            ("ES", "#### #### #### #### ####"),
            ("MT", "^^^^ #### #### ##^^ ^^^^ #### ###"),
        ],
    );
    let account = fill(rng, account);
    let shift = |rest: u32, value: u32| (rest * if value < 10 { 10 } else { 100 } + value) % 97;
    let rest = format!("{account}{country}00").chars().filter_map(|c| c.to_digit(36)).fold(0, shift);
    format!("{country}{:02} {account}", 98 - rest)
}

fn card(rng: &mut Rng) -> String {
    let templates = [
        "4### #### #### ####",
        "53## #### #### ####",
        "25## #### #### ####",
        "37## ###### #####",
        "6011 #### #### ####",
        "36## ###### ####",
        "62## #### #### ####",
    ];
    let template = pick(rng, &templates);
    draw(rng, template, |digits| {
        let weighted =
            digits.iter().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
        weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
    })
}

fn email(rng: &mut Rng) -> String {
    let local = pick(rng, &["office", "first.last", "a_b##", "sales+eu", "rené.dupré", "o'neill"]);
    let domain = pick(
        rng,
        &["example.com", "mail.example.org", "example.co.uk", "bücher.example", "example.engineering"],
    );
    fill(rng, &format!("{local}@{domain}"))
}

fn phone(rng: &mut Rng) -> String {
    let templates = [
        "+1 415 555 01##",
        "(212) 555-01##",
        "+44 20 7946 0###",
        "020 7946 0###",
        "07700 900###",
        "+33 6 39 98 ## ##",
        "06 39 98 ## ##",
        "+49 (0)30 23125###",
        "+39 02 #### ####",
        "+34 6## ### ###",
        "+31 6 ########",
        "030 23125###",
    ];
    let template = pick(rng, &templates);
    fill(rng, template)
}

fn private_key(rng: &mut Rng) -> String {
    let kind = pick(rng, &["", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "]);
    let body: Vec<_> = (0..rng.usize(48..400)).map(|_| rng.u8(..)).collect();
    let lines: String = body.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {kind}PRIVATE KEY-----\n{lines}-----END {kind}PRIVATE KEY-----")
}

fn api_token(rng: &mut Rng) -> String {
    let formats = [
        ("ghp_", 36),
        ("sk-proj-", 64),
        ("sk-ant-api03-", 93),
        ("sk_live_", 24),
        ("AIza", 35),
        ("glpat-", 20),
        ("hf_", 34),
    ];
    let (prefix, len) = pick(rng, &formats);
    match rng.u8(..10) {
        0 => format!("AKIA{}", string(rng, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16)),
        1 => fill(rng, &format!("xoxb-############-#############-{}", "*".repeat(24))),
        2 => fill(rng, &format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiI0MiJ9.{}", "*".repeat(43))),
        _ => prefix.to_owned() + &fill(rng, &"*".repeat(len)),
    }
}

fn it_fiscal_code(rng: &mut Rng) -> String {
    // The letter that each of A to Z, or 0 to 9, counts as in an odd place.
    const ODD: &[u8] = b"BAFHJNPRTVCESULDGIMOQKWZYX";
    let day = rng.u8(1..=28) + pick(rng, &[0, 40]);
    let month = string(rng, "ABCDEHLMPRST", 1);
    let mut code = fill(rng, &format!("^^^^^^##{month}{day:02}^###")).into_bytes();
    let substituted = if rng.u8(..8) == 0 { rng.usize(1..=7) } else { 0 };
    for at in [14, 13, 12, 10, 9, 7, 6].into_iter().take(substituted) {
        code[at] = b"LMNPQRSTUV"[usize::from(code[at] - b'0')];
    }
    let ranks = code.iter().map(|&c| usize::from(c - if c < b'A' { b'0' } else { b'A' }));
    let sum: usize = ranks
        .enumerate()
        .map(|(at, rank)| if at % 2 == 0 { usize::from(ODD[rank] - b'A') } else { rank })
        .sum();
    code.push(b'A' + (sum % 26) as u8);
    let code: String = code.into_iter().map(char::from).collect();
    format!("{} {} {} {}", &code[..3], &code[3..6], &code[6..11], &code[11..])
}

fn fr_nir(rng: &mut Rng) -> String {
    let (sex, month) = (rng.u8(1..=2), rng.u8(1..=12));
    let (department, less) =
        pick(rng, &[("75", 0), ("13", 0), ("97", 0), ("2A", 1_000_000), ("2B", 2_000_000)]);
    let nir = fill(rng, &format!("{sex} ## {month:02} {department} ### ###"));
    let digits: Vec<_> = nir.replace(['A', 'B'], "0").chars().filter_map(|c| c.to_digit(10)).collect();
    format!("{nir} {:02}", 97 - (number(&digits) - less) % 97)
}

fn de_tax_id(rng: &mut Rng) -> String {
    let mut digits: Vec<u32> = (0..10).collect();
    digits[rng.usize(1..10)] = 0;
    while digits[0] == 0 {
        rng.shuffle(&mut digits);
    }
    let mut product = 10;
    for digit in &digits {
        let sum = (digit + product) % 10;
        product = if sum == 0 { 10 } else { sum } * 2 % 11;
    }
    digits.push(if product == 1 { 0 } else { 11 - product });
    let id = number(&digits).to_string();
    format!("{} {} {} {}", &id[..2], &id[2..5], &id[5..8], &id[8..])
}

fn es_dni(rng: &mut Rng) -> String {
    let number = rng.usize(..100_000_000);
    let letter = char::from(b"TRWAGMYFPDXBNJZSQVHLCKE"[number % 23]);
    match ["X", "Y", "Z"].get(number / 10_000_000) {
        Some(foreigner) => format!("{foreigner}-{:07}-{letter}", number % 10_000_000),
        None => format!("{number}-{letter}"),
    }
}

fn nl_bsn(rng: &mut Rng) -> String {
    draw(rng, "!###.##.###", |digits| {
        (0..8).map(|at| digits[at] * (9 - at as u32)).sum::<u32>() % 11 == digits[8]
    })
}

fn gb_nino(rng: &mut Rng) -> String {
    let (prefix, suffix) = (pick(rng, &["AB", "JG", "SN", "PX", "WK", "CE"]), string(rng, "ABCD", 1));
    fill(rng, &format!("{prefix} ## ## ## {suffix}"))
}

fn gb_nhs(rng: &mut Rng) -> String {
    draw(rng, "4## ### ####", |digits| {
        (11 - (0..9).map(|at| digits[at] * (10 - at as u32)).sum::<u32>() % 11) % 11 == digits[9]
    })
}

fn us_ssn(rng: &mut Rng) -> String {
    format!("{:03}-{:02}-{:04}", rng.u32(1..666), rng.u32(1..100), rng.u32(1..10_000))
}
