//! What Avro in and out costs: the same handler on the same records, beside itself on JSON.

use penstock_core::Output;
use penstock_tests::web::{Reply, Server};
use serde_json::{Value, json};

use crate::contender::Kind;
use crate::topics::{KEYS, Keys, PARTITIONS, payment};
use crate::{Bench, Size, handlers};

const PAYMENT: [(&str, &str); 6] = [
    ("id", "long"),
    ("customer", "string"),
    ("amount", "long"),
    ("currency", "string"),
    ("sent_us", "long"),
    ("note", "string"),
];
const INVOICE: [(&str, &str); 4] =
    [("id", "long"), ("customer", "string"), ("total", "long"), ("currency", "string")];

impl Bench {
    pub fn avro(&self) {
        // A host asks for each schema once, so the registry is no part of the measure.
        let registry = Server::start(|request| match request.path.starts_with("/subjects/") {
            true => Reply::ok(json!({"id": 2, "schema": schema(&INVOICE)})),
            false => Reply::ok(json!({"schema": schema(&PAYMENT)})),
        });
        let mut encoded = None;
        for language in ["rust", "python"] {
            let name = format!("avro, {language}");
            if !self.wants(&name) || (language == "python" && self.size == Size::Tiny) {
                continue;
            }
            let built = (language != "rust").then(|| handlers::build(language));
            let mut contenders = self.launch(&[Kind::Penstock, Kind::OnJson]);
            for contender in &mut contenders {
                contender.handler = built.as_ref().map(|(_, handler)| handler.clone());
                if contender.kind == Kind::Penstock {
                    contender.topic =
                        Some(encoded.get_or_insert_with(|| self.encoded_topic()).clone());
                    contender.configure(|setup| {
                        let setup = setup.top("schema_registry.url", &*registry.url);
                        setup
                            .set("formats.'^.'.value", "registry")
                            .set("formats.'^.'.subject", "invoices")
                    });
                }
            }
            let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, self.records);
            self.race(&name, (&topic, self.records), "transform", contenders);
        }
    }

    fn encoded_topic(&self) -> String {
        let (topic, mut rng) = (self.empty_topic(PARTITIONS), fastrand::Rng::with_seed(1));
        self.scenario
            .kafka
            .produce(&topic, (0..self.records).map(|id| encode(payment(id, rng.usize(..KEYS)))));
        topic
    }
}

fn schema(fields: &[(&str, &str)]) -> String {
    let fields =
        Vec::from_iter(fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})));
    json!({"type": "record", "name": "Record", "fields": fields}).to_string()
}

fn encode(record: Output) -> Output {
    let json: Value =
        serde_json::from_slice(record.value.as_deref().unwrap_or_default()).expect("JSON");
    let mut bytes = vec![0, 0, 0, 0, 1];
    for (name, _) in PAYMENT {
        // A string is its length and its bytes. A number that is not negative is doubled.
        let text = json[name].as_str().unwrap_or_default();
        let mut number = 2 * json[name].as_u64().unwrap_or(text.len() as u64);
        while number > 127 {
            bytes.push(number as u8 | 128);
            number >>= 7;
        }
        bytes.push(number as u8);
        bytes.extend(text.as_bytes());
    }
    Output { value: Some(bytes), ..record }
}
