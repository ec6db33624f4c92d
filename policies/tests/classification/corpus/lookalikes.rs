//! Text with no identifier in it, though much of it has digits.

use base64::prelude::*;
use fastrand::Rng;

use super::{fill, pick};

pub type Kind = (&'static str, fn(&mut Rng) -> String);

pub const KINDS: &[Kind] = &[
    ("prose", |rng| prose(rng, ENGLISH, 400)),
    ("accented prose", |rng| prose(rng, FRENCH, 400)),
    ("order numbers", |rng| lines(rng, ORDERS)),
    ("timestamps and logs", |rng| lines(rng, LOGS)),
    ("hashes and UUIDs", |rng| lines(rng, HASHES)),
    ("source code", |rng| lines(rng, CODE)),
    ("numeric CSV", |rng| csv(rng, 40)),
    ("binary in base64", |rng| BASE64_STANDARD.encode((0..600).map(|_| rng.u8(..)).collect::<Vec<_>>())),
];

pub const ENGLISH: &str = "the of and to a in that it is was for on with as by at from this which be have not but \
    they were their would there been more when council report meeting after before between because water market \
    number system government public question business company different following important development \
    committee decided against proposal several members argued budget London Monday card order phone 19## 20## ##";
pub const FRENCH: &str = "le la les de des du un une et à en que qui dans pour sur pas est a été où déjà être \
    même après société général année réunion conseil problème première décidé marché développement l’entreprise \
    qu’il plusieurs membres rapport contre gouvernement question travail nous avec sont mais comme cette 20## ##";

const ORDERS: &[&str] = &[
    "Your order !############### has shipped.",
    "Order ORD-20##-###### was paid on 20##-0!-1!.",
    "order_id=!########",
    "Invoice no. !##-##-#### is overdue by !# days.",
    "Tracking number: 1Z^^^###############",
    "Amazon order !##-#######-#######",
    "ISBN 978-#-###-#####-#, barcode 4############",
    "Please quote reference !######### in any reply.",
    "The total is €! ### ###,## or $!,###,###.##.",
    "Parcel !############# left the depot.",
];

const LOGS: &[&str] = &[
    "20##-0!-1!T1#:3#:4#.######+01:00 INFO took !##ms bytes=!######",
    "17######## 17########### 17############## 17#################",
    "10.!#.1##.!# - - [1!/Mar/20##:1#:2#:3# +0000] \"GET /items/!######## HTTP/1.1\" 200 !###",
    "0!.0!.20## 1#:2# version !.#.##-!### build 20##0!1!1#2#3#",
    "position +4#.#######, -7#.####### altitude !###.#",
];

const HASHES: &[&str] = &[
    "%%%%%%%%-%%%%-4%%%-a%%%-%%%%%%%%%%%%",
    "########-####-4###-8###-############",
    "commit %%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%",
    "image@sha256:%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%",
    "%%%%%%% Fix the build",
    "trace %%%%%%%%%%%%%%%%%%%%%%%%%%%%%%%% span %%%%%%%%%%%%%%%%",
];

const CODE: &[&str] = &[
    "const SEED: u64 = 0x%%%%_%%%%_%%%%_%%%%;",
    "let ratio = 0.################ * !.###############e+1#;",
    "if header == \"-----BEGIN PRIVATE KEY-----\" { expect(\"-----END PRIVATE KEY-----\") }",
    "@pytest.mark.parametrize(\"size\", [!###, !########])",
    "y = x@self.weight + AsiaPacificSoutheast.getDefaultValue(!#########)",
    "git clone git@example.com:team/tool.git && npm install tool@!.#.#",
    "<img src=\"logo@2x.png\" class=\"sk-loading-spinner-with-a-label\">",
    "export API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
];

fn lines(rng: &mut Rng, templates: &[&str]) -> String {
    let line = |_| {
        let template = pick(rng, templates);
        fill(rng, template) + "\n"
    };
    (0..4).map(line).collect()
}

/// At least `len` bytes of sentences, drawn from `vocabulary`.
pub fn prose(rng: &mut Rng, vocabulary: &str, len: usize) -> String {
    let words: Vec<_> = vocabulary.split(' ').collect();
    let mut text = String::new();
    while text.len() < len {
        for _ in 0..rng.usize(4..24) {
            let word = pick(rng, &words);
            text += &fill(rng, word);
            text += if rng.u8(..12) == 0 { ", " } else { " " };
        }
        text += pick(rng, &["today. The ", "again. A ", "too.\n", "here.\n\nIt "]);
    }
    text
}

pub fn csv(rng: &mut Rng, rows: usize) -> String {
    let row = |_| fill(rng, "!########,17########,!###############,!##.##,-0.######,!#,20##-0!-1!,!####\n");
    "id,created,key,price,change,count,day,store\n".to_owned() + &(0..rows).map(row).collect::<String>()
}
