//! Each detector, on published test values and on what it must leave alone.

use aedile_crds::Detector::{self, *};

use crate::{DETECTORS, found, with};

/// Asserts that `detector` finds exactly the parts of each text that are between « and ».
#[track_caller]
fn check(detector: Detector, texts: &[&str]) {
    let classifier = with(|rule| rule.detectors = vec![detector]);
    let mut wrong = Vec::new();
    for marked in texts {
        let expected: Vec<_> = marked.split(['«', '»']).skip(1).step_by(2).collect();
        let text = marked.replace(['«', '»'], "");
        if found(&classifier, &text) != expected {
            wrong.push(format!("{marked:?} gave {:?}", found(&classifier, &text)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_sample_iban_of_each_country_is_found_and_a_typo_is_not() {
    let classifier = with(|rule| rule.detectors = vec![Iban]);
    for iban in include_str!("sample-ibans.txt").lines() {
        assert_eq!(found(&classifier, &format!("Pay {iban} today")), [iban]);
        let typo = format!("{}{}{}", &iban[..3], if &iban[3..4] == "5" { 6 } else { 5 }, &iban[4..]);
        assert_eq!(found(&classifier, &typo), [""; 0]);
    }
}

#[test]
fn iban() {
    check(
        Iban,
        &[
            "«DE89 3704 0044 0532 0130 00» 250 euros",
            "«gb29-nwbk-6016-1331-9268-19», «NL 91 ABNA 0417 1643 00».",
            "IBAN«DE89370400440532013000» and 账号«DE89370400440532013000»谢谢",
            "«DE89 3704 00\n44 0532\n> 0130 00»",
            "«IT 60 X 05428 11101 000000123456»",
            "DE893704004405320130001 XDE89370400440532013000",
        ],
    );
}

#[test]
fn payment_card() {
    check(
        PaymentCard,
        &[
            "«4111 1111 1111 1111» 12 25 123",
            "«5555555555554444», «2223003122003222», «378282246310005», «3782 822463 10005»",
            "«6011.1111.1111.1117» «3566-0020-2036-0505» «30569309025904» «6200000000000005»",
            "«4111 1111 1111 1111»\n«5555 5555 5555 4444»\n",
            "«4111 1111 1111 1111» «5555 5555 5555 4444»",
            "«41 11 11 11 11 11 11 11» or «41111111\n11111111»",
            "visa «4222222222222», but barcode\n\n\n4222222222222",
            "The order was paid with «4111111111111111».",
            "Order no. 4111111111111111",
            "4111111111111112 1111111111111117 0.4111111111111111 a4111111111111111",
            "7,41111111\n11111111,7",
        ],
    );
}

#[test]
fn a_number_that_passes_by_chance_among_keys_is_not_a_card() {
    let keys: String = (0..10).map(|n| format!("7,411111111111111{n}\n")).collect();
    assert_eq!(found(&DETECTORS, &keys), [""; 0]);
    assert_eq!(found(&DETECTORS, &format!("shop,card\n{keys}")), ["4111111111111111"]);
    assert_eq!(found(&DETECTORS, &"7,4111111111111111\n".repeat(10)).len(), 10);
}

#[test]
fn email() {
    check(
        Email,
        &[
            "Write to «first.last+tag@mail.example.co.uk».",
            "<«rené@bücher.example»>, '«o'neill@example.com»', 请联系«office@example.cn»谢谢",
            r#""to:\n«ann@example.com»" mailto:«ann%40example.com»?cc=x%20«bo@example.com»"#,
            "«office@example.\ncom» and «office\n@example.com» and «office@example.com»\nnet",
            "pass\n@pytest.fixture\nlogo@2x.png tool@1.2.3 git@example.com:a/b x@self.weight a@np.array(b) @example.com",
        ],
    );
}

#[test]
fn phone() {
    check(
        Phone,
        &[
            "«+1 (415) 555-0132», «(415) 555-0132», «415.555.0132», «1-800-555-0199»",
            "«+44 (0)20 7946 0958», «+442079460958», «0044 20 7946 0958», «(020) 7946 0958»",
            "«06 39 98 12 34», «+33 6 39 98 12 34» 12 times, «(+39) 02 1234 5678»",
            "Telefonnummer: «030/23125123»",
            "«+46 8 123 456» or «+500 31234»",
            "«4155550132» is my mobile",
            "4155550132, 123-456-7890, +40.7127753, 1e+10000000000, 01.02.2024 10:30",
            "+2024-01-15 10:30 added",
            r#"{"phone": null, "created": 1700000000}"#,
            "phone bought on 2024-01-15 from 192.168.10.20",
            "Order 415-555-0132",
        ],
    );
}

#[test]
fn private_key() {
    // Built here so that secret scanners pass over this file.
    let line = "Qk9EWQ".repeat(10);
    let marker = |edge: &str, kind: &str| format!("-----{edge} {kind}-----");
    let block =
        |kind, body: &str| format!("a «{}\n{body}\n{}» b", marker("BEGIN", kind), marker("END", kind));
    check(
        PrivateKey,
        &[
            &block("PRIVATE KEY", &line),
            &block("RSA PRIVATE KEY", &format!("Proc-Type: 4,ENCRYPTED\n\n{line}\n{line}")),
            &block("PGP PRIVATE KEY BLOCK", &format!("\n{line}\n=abcd")),
            &block("OPENSSH PRIVATE KEY", &line).replace('\n', "\\n"),
            &block("EC PRIVATE KEY", &line).replace('\n', " "),
            &format!("«{}\n{line}\nQk9E»\n(cut off here)", marker("BEGIN", "PRIVATE KEY")),
            &format!(
                "«PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 1\n{line}\nPrivate-MAC: {}»",
                "ab".repeat(32)
            ),
            &format!("«AGE-SECRET-KEY-1{}»", "Q7".repeat(29)),
            &block("PRIVATE KEY", "...").replace(['«', '»'], ""),
            &block("PUBLIC KEY", &line).replace(['«', '»'], ""),
            &format!("Files that open with {} are secret.", marker("BEGIN", "PRIVATE KEY")),
        ],
    );
}

#[test]
fn api_token() {
    let body = |len: usize| "aB3dE6gH9jK2mN5pQ8".chars().cycle().take(len).collect::<String>();
    check(
        ApiToken,
        &[
            "«AKIAIOSFODNN7EXAMPLE»",
            "aws_secret_access_key = «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",
            &format!("TOKEN=«ghp_{}»\nOTHER=1", body(36)),
            &format!("Use «sk-proj-{}».\nThanks", body(48)),
            &format!("«sk-ant-api03-{}\n  {}» now", body(50), body(43)),
            &format!("Bearer «eyJ{}.eyJ{}.{}».\nThanks", body(17), body(30), body(43)),
            &format!("task-{} eyJ{} AIza{}", body(30), body(60), body(36)),
            "sk-your-api-key-goes-right-here ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx AsiaPacificSoutheast",
        ],
    );
}

#[test]
fn italian_french_and_spanish_numbers() {
    check(
        ItFiscalCode,
        &[
            "«RSSMRA85T10A562S», «rss mra 85t10 a562s», «RCCMNL83S18D969H»",
            "«RSSMRA85T10A56NH» is the same code after omocodia",
            "RSSMRA85T10A562T",
        ],
    );
    check(
        FrNir,
        &[
            "«2 95 10 99 126 111 93», «295109912611193»",
            "«253072B07300470», «253072a07300443»",
            "253072A07300470",
        ],
    );
    check(
        EsDni,
        &[
            "«12345678Z», «12.345.678-Z», «54362315-k», «X-2482300-W», «x2482300w»",
            "12345678A, 54362315 K of memory, 99585767E-22",
            "DNI «54362315 K»",
        ],
    );
}

#[test]
fn plain_numbers_need_their_groups_or_a_keyword() {
    check(
        DeTaxId,
        &["«36 574 261 809»", "Steuer-ID «36574261809»", "36574261809", "IdNr 36574261890, 36554266806"],
    );
    check(
        NlBsn,
        &["«1112.22.333»", "BSN«111222333»", "«111222333» (bsn)", "111222333, 111.222.333", "BSN 111222334"],
    );
    check(
        GbNhs,
        &["«943 476 5919»", "nhsNumber: «9434765919»", "9434765919", "NHS 9434765918", "phone 943 476 5919"],
    );
    check(
        UsSsn,
        &[
            "«123-45-6789» and «123 45 6789»",
            r#"{"customerSSN": "«123456789»", "account": "234567891"}"#,
            "My social security number\nis «123456789».",
            "123456789 000-12-3456 666-12-3456 900-12-3456 123-00-4567 123-45-0000 9-123-45-6789",
            "className 123456789, lessn 123456789",
        ],
    );
    check(GbNino, &["«AB 12 34 56 C», «ab123456c»", "QQ123456C GB123456A AB123456E", "on 12.03.24 a man"]);
}

#[test]
fn a_header_names_its_own_column_to_the_end_of_the_table() {
    let filler = "x,1,2\n".repeat(400);
    check(
        UsSsn,
        &[
            &format!("name,ssn,account\n{filler}\"Doe, J\",«123456789»,234567891\n\nx,345678912,1"),
            &format!("{filler}\nSSN\n«123456789»\n«234567891»\n«345678912»"),
            "| id | SSN |\n|---|---|\n| 234567891 | «123456789» |\n| 345678912 | «456789123» |",
            r#""id\tssn\n234567891\t«123456789»\n345678912\t«456789123»""#,
        ],
    );
}
