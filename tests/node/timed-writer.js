// `timed-writer.js URL TABLE FILE`: prints the seconds that Google's writer takes for the events.

import { readFileSync } from "node:fs";
import { managedwriter } from "@google-cloud/bigquery-storage";
import { clientOptions, descriptorOf } from "./support.js";

const ROWS_PER_REQUEST = 5000;

const [url, table, file] = process.argv.slice(2);
const lines = readFileSync(file, "utf8").trimEnd().split("\n");
// A Date has no microseconds.
const micros = (text) => Date.parse(text) * 1000 + Number(text.slice(-4, -1));
const events = lines.map((line) => JSON.parse(line)).map((it) => ({ ...it, ts: micros(it.ts) }));

const client = new managedwriter.WriterClient(clientOptions(url));
const streamId = `${table}/streams/_default`;
const { tableSchema } = await client.getWriteStream({ streamId, view: "FULL" });
const connection = await client.createStreamConnection({ streamId });
const protoDescriptor = descriptorOf(tableSchema);
const writer = new managedwriter.JSONWriter({ connection, protoDescriptor });

const start = performance.now();
const replies = [];
for (let first = 0; first < events.length; first += ROWS_PER_REQUEST) {
  replies.push(writer.appendRows(events.slice(first, first + ROWS_PER_REQUEST)).getResult());
  // Lets the request leave while the next is encoded.
  await new Promise(setImmediate);
}
await Promise.all(replies);
console.log((performance.now() - start) / 1000);
client.close();
await client.getClient().close();
