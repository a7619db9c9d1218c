// A real server, and Google's clients pointed at it with anonymous credentials.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { BigQuery } from "@google-cloud/bigquery";
import { adapt, managedwriter } from "@google-cloud/bigquery-storage";
import { PassThroughClient } from "google-auth-library";
import { grpc } from "google-gax";

process.env.METADATA_SERVER_DETECTION = "none";
const BINARY = process.env.ROWONCE_BINARY;

export const ID = [
  { name: "id", type: "INT64", mode: "REQUIRED" },
  { name: "s", type: "STRING" },
];

/** A test that has a server to itself. */
export function served(name, body) {
  test(name, { timeout: 120_000 }, async (context) => {
    const server = new Server();
    context.after(() => server.stop());
    await server.start();
    await server.rest.createDataset("d");
    await body(server);
  });
}

class Server {
  #data = mkdtempSync(join(tmpdir(), "rowonce-node-"));
  #process;
  #url;

  async start() {
    const flags = ["--listen", "127.0.0.1:0", "--data", this.#data, "--faults", "--log", "warn"];
    this.#process = spawn(BINARY, ["serve", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
    const [line] = await once(createInterface(this.#process.stdout), "line");
    this.#url = line.replace("listening on ", "");
    this.options = clientOptions(this.#url);
    this.rest = new BigQuery({ ...anonymous(), apiEndpoint: this.#url });
    this.write = new managedwriter.WriterClient(this.options);
  }

  async kill() {
    this.write?.close();
    await this.write?.getClient().close();
    if (this.#process.kill("SIGKILL")) await once(this.#process, "exit");
  }

  async stop() {
    await this.kill();
    rmSync(this.#data, { recursive: true });
  }

  /** Returns the table's resource path. */
  async createTable(schema, settings = {}, id = "t") {
    await this.rest.dataset("d").createTable(id, { schema, ...settings });
    return `projects/local/datasets/d/tables/${id}`;
  }

  createStream(destinationTable, streamType) {
    return this.write.createWriteStream({ destinationTable, streamType });
  }

  /** A JSONWriter for a stream. `describe` makes its descriptor from the table's schema. */
  async connect(streamId, { describe = descriptorOf, ...settings } = {}) {
    const { tableSchema } = await this.write.getWriteStream({ streamId, view: "FULL" });
    const connection = await this.write.createStreamConnection({ streamId });
    // Without a listener, an error would also end the process.
    connection.onConnectionError(() => {});
    const protoDescriptor = describe(tableSchema);
    const writer = new managedwriter.JSONWriter({ connection, protoDescriptor, ...settings });
    return { connection, append: (rows, offset) => writer.appendRows(rows, offset).getResult() };
  }

  async scriptFault(rule) {
    const request = { method: "POST", body: JSON.stringify(rule) };
    assert.equal((await fetch(`${this.#url}/rowonce/faults`, request)).status, 200);
  }

  rows(table) {
    const printed = execFileSync(BINARY, ["cat", table, "--endpoint", this.#url], {
      encoding: "utf8",
    });
    return printed
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  ids(table) {
    return this.rows(table).map((row) => row.id);
  }
}

function anonymous() {
  return { projectId: "local", authClient: new PassThroughClient() };
}

/** For a gRPC client of a server on loopback. */
export function clientOptions(url) {
  const { hostname, port } = new URL(url);
  assert.equal(hostname, "127.0.0.1");
  const sslCreds = grpc.credentials.createInsecure();
  const address = { apiEndpoint: hostname, port: Number(port), sslCreds };
  return { ...anonymous(), ...address, "grpc.enable_http_proxy": 0 };
}

export function descriptorOf(schema, ...options) {
  return adapt.convertStorageSchemaToProto2Descriptor(schema, "root", ...options);
}

export function withIds(...ids) {
  return ids.map((id) => ({ id }));
}
