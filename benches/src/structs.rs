//! Each workload as two Rust types: the struct that a program hands to rowonce, and the message that
//! it would hand to prost. Both can be read from the workload's JSON.

use prost::Message;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Event {
    id: i64,
    user_id: i64,
    #[serde(deserialize_with = "micros")]
    ts: i64,
    kind: String,
    country: String,
    session: String,
    latency: f64,
    score: f64,
    mobile: bool,
    ok: bool,
    amount: String,
    note: Option<String>,
}

#[derive(Message, Deserialize)]
pub(crate) struct EventMessage {
    #[prost(int64, required)]
    id: i64,
    #[prost(int64, required)]
    user_id: i64,
    #[prost(int64, required)]
    #[serde(deserialize_with = "micros")]
    ts: i64,
    #[prost(string, required)]
    kind: String,
    #[prost(string, required)]
    country: String,
    #[prost(string, required)]
    session: String,
    #[prost(double, required)]
    latency: f64,
    #[prost(double, required)]
    score: f64,
    #[prost(bool, required)]
    mobile: bool,
    #[prost(bool, required)]
    ok: bool,
    #[prost(bytes = "vec", required)]
    #[serde(deserialize_with = "numeric")]
    amount: Vec<u8>,
    #[prost(string, optional)]
    note: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    id: i64,
    customer_id: i64,
    #[serde(deserialize_with = "micros")]
    ts: i64,
    status: String,
    total: String,
    address: Address,
    items: Vec<Item>,
}

#[derive(Message, Deserialize)]
pub(crate) struct OrderMessage {
    #[prost(int64, required)]
    id: i64,
    #[prost(int64, required)]
    customer_id: i64,
    #[prost(int64, required)]
    #[serde(deserialize_with = "micros")]
    ts: i64,
    #[prost(string, required)]
    status: String,
    #[prost(bytes = "vec", required)]
    #[serde(deserialize_with = "numeric")]
    total: Vec<u8>,
    #[prost(message, required)]
    address: Address,
    #[prost(message, repeated)]
    items: Vec<ItemMessage>,
}

#[derive(Message, Serialize, Deserialize)]
struct Address {
    #[prost(string, required)]
    street: String,
    #[prost(string, required)]
    city: String,
    #[prost(string, required)]
    zip: String,
    #[prost(string, required)]
    country: String,
}

#[derive(Serialize, Deserialize)]
struct Item {
    sku: String,
    name: String,
    qty: i64,
    price: String,
    weight: f64,
}

#[derive(Message, Deserialize)]
struct ItemMessage {
    #[prost(string, required)]
    sku: String,
    #[prost(string, required)]
    name: String,
    #[prost(int64, required)]
    qty: i64,
    #[prost(bytes = "vec", required)]
    #[serde(deserialize_with = "numeric")]
    price: Vec<u8>,
    #[prost(double, required)]
    weight: f64,
}

macro_rules! wide {
    ($($id:ident $count:ident $parent:ident $rate:ident $score:ident
       $tag:ident $note:ident $ok:ident $ts:ident $amount:ident;)*) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) struct Wide {$(
            $id: i64,
            $count: i64,
            $parent: Option<i64>,
            $rate: f64,
            $score: f64,
            $tag: String,
            $note: Option<String>,
            $ok: bool,
            #[serde(deserialize_with = "micros")] $ts: i64,
            $amount: String,
        )*}

        #[derive(Message, Deserialize)]
        pub(crate) struct WideMessage {$(
            #[prost(int64, required)] $id: i64,
            #[prost(int64, required)] $count: i64,
            #[prost(int64, optional)] $parent: Option<i64>,
            #[prost(double, required)] $rate: f64,
            #[prost(double, required)] $score: f64,
            #[prost(string, required)] $tag: String,
            #[prost(string, optional)] $note: Option<String>,
            #[prost(bool, required)] $ok: bool,
            #[prost(int64, required)] #[serde(deserialize_with = "micros")] $ts: i64,
            #[prost(bytes = "vec", required)]
            #[serde(deserialize_with = "numeric")]
            $amount: Vec<u8>,
        )*}
    };
}

wide! {
    id0 count0 parent0 rate0 score0 tag0 note0 ok0 ts0 amount0;
    id1 count1 parent1 rate1 score1 tag1 note1 ok1 ts1 amount1;
    id2 count2 parent2 rate2 score2 tag2 note2 ok2 ts2 amount2;
    id3 count3 parent3 rate3 score3 tag3 note3 ok3 ts3 amount3;
    id4 count4 parent4 rate4 score4 tag4 note4 ok4 ts4 amount4;
    id5 count5 parent5 rate5 score5 tag5 note5 ok5 ts5 amount5;
    id6 count6 parent6 rate6 score6 tag6 note6 ok6 ts6 amount6;
    id7 count7 parent7 rate7 score7 tag7 note7 ok7 ts7 amount7;
    id8 count8 parent8 rate8 score8 tag8 note8 ok8 ts8 amount8;
    id9 count9 parent9 rate9 score9 tag9 note9 ok9 ts9 amount9;
}

fn micros<'de, D: Deserializer<'de>>(text: D) -> Result<i64, D::Error> {
    let instant = chrono::DateTime::parse_from_rfc3339(<&str>::deserialize(text)?);
    Ok(instant.map_err(D::Error::custom)?.timestamp_micros())
}

/// The wire form of a NUMERIC: its value times 10^9, in as few bytes as hold it.
fn numeric<'de, D: Deserializer<'de>>(text: D) -> Result<Vec<u8>, D::Error> {
    let decimal = rust_decimal::Decimal::from_str_exact(<&str>::deserialize(text)?);
    let decimal = decimal.map_err(D::Error::custom)?;
    let zeros = 9u32.checked_sub(decimal.scale()).ok_or_else(|| D::Error::custom("too exact"))?;
    let scaled = decimal.mantissa() * i128::from(10u32.pow(zeros));
    let bits = 129 - (scaled ^ (scaled >> 127)).leading_zeros();
    Ok(scaled.to_le_bytes()[..bits.div_ceil(8) as usize].to_vec())
}
