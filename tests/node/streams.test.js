// The four stream types, their offsets and their errors.

import assert from "node:assert/strict";
import { managedwriter, protos } from "@google-cloud/bigquery-storage";
import { Status } from "google-gax";
import { descriptorOf, ID, served, withIds } from "./support.js";

const { BufferedStream, CommittedStream, PendingStream, parseStorageErrors } = managedwriter;
const { StorageError } = protos.google.cloud.bigquery.storage.v1;
const Cause = StorageError.StorageErrorCode;

served("pipelined appends to the default stream keep their order", async (server) => {
  const table = await server.createTable(ID);
  const { append } = await server.connect(`${table}/streams/_default`);
  const ids = [...Array(200).keys()];
  const responses = await Promise.all(ids.map((id) => append(withIds(id))));
  assert.ok(responses.every((response) => response.appendResult.offset === null));
  assert.deepEqual(server.ids(table), ids);
});

served("a committed stream takes each offset once", async (server) => {
  const table = await server.createTable(ID);
  const { append } = await server.connect(await server.createStream(table, CommittedStream));
  const [first, again, ahead, last] = await Promise.all([
    append(withIds(1, 2), 0),
    append(withIds(1, 2), 0),
    append(withIds(9), 5),
    append(withIds(3), 2),
  ]);
  const codes = ({ error }) => [error.code, StorageError.decode(error.details[0].value).code];
  assert.deepEqual([first.appendResult.offset.value, last.appendResult.offset.value], ["0", "2"]);
  assert.deepEqual(codes(again), [Status.ALREADY_EXISTS, Cause.OFFSET_ALREADY_EXISTS]);
  assert.deepEqual(codes(ahead), [Status.OUT_OF_RANGE, Cause.OFFSET_OUT_OF_RANGE]);
  assert.deepEqual(server.ids(table), [1, 2, 3]);
});

served("a pending stream appears at its commit", async (server) => {
  const table = await server.createTable(ID);
  const stream = await server.createStream(table, PendingStream);
  const { append, connection } = await server.connect(stream);
  const commit = () =>
    server.write.batchCommitWriteStream({ parent: table, writeStreams: [stream] });
  await append(withIds(1, 2), 0);
  assert.equal((await commit()).streamErrors[0].code, "INVALID_STREAM_STATE");
  assert.equal((await connection.finalize()).rowCount, "2");
  assert.deepEqual(server.ids(table), []);
  assert.ok((await commit()).commitTime);
  assert.deepEqual(server.ids(table), [1, 2]);
});

served("a buffered stream is flushed up to an offset, which may be 0", async (server) => {
  const table = await server.createTable(ID);
  const stream = await server.createStream(table, BufferedStream);
  const { append, connection } = await server.connect(stream);
  await append(withIds(1, 2, 3), 0);
  await connection.flushRows({ offset: 0 });
  assert.deepEqual(server.ids(table), [1]);
  await assert.rejects(connection.flushRows({ offset: 3 }), { code: Status.OUT_OF_RANGE });
  assert.equal((await connection.flushRows({ offset: 2 })).offset, "2");
  assert.deepEqual(server.ids(table), [1, 2, 3]);
});

served("the trailer gives the cause of a connection's error", async (server) => {
  const stream = await server.createStream(await server.createTable(ID), CommittedStream);
  const hasCause = (cause) => (error) => {
    const causes = parseStorageErrors(error).map(({ code, entity }) => [code, entity]);
    assert.deepEqual([error.code, causes], [Status.INVALID_ARGUMENT, [[cause, stream]]]);
    return true;
  };
  const describe = ({ fields }) =>
    descriptorOf({ fields: [...fields, { name: "x", type: "BOOL", mode: "NULLABLE" }] });
  const wider = await server.connect(stream, { describe });
  await assert.rejects(wider.append(withIds(1)), hasCause(Cause.SCHEMA_MISMATCH_EXTRA_FIELDS));

  const { append } = await server.connect(stream);
  await append(withIds(1));
  await server.write.finalizeWriteStream({ name: stream });
  await assert.rejects(append(withIds(2)), hasCause(Cause.STREAM_FINALIZED));
});

served("the client's own retry finds that a lost reply's rows were stored", async (server) => {
  const table = await server.createTable(ID);
  server.write.enableWriteRetries(true);
  const { append } = await server.connect(await server.createStream(table, CommittedStream));
  await server.scriptFault({ call: "append", fault: "lose_reply" });
  assert.equal((await append(withIds(1), 0)).error.code, Status.ALREADY_EXISTS);
  await append(withIds(2), 1);
  assert.deepEqual(server.ids(table), [1, 2]);
});

served("a stream and its offset survive SIGKILL", async (server) => {
  const table = await server.createTable(ID);
  const stream = await server.createStream(table, CommittedStream);
  await (await server.connect(stream)).append(withIds(1, 2), 0);
  await server.kill();
  await server.start();

  const { append } = await server.connect(stream);
  assert.equal((await append(withIds(1, 2), 0)).error.code, Status.ALREADY_EXISTS);
  await append(withIds(3), 2);
  assert.deepEqual(server.ids(table), [1, 2, 3]);
});
