// What JSONWriter makes of values, schema changes, defaults and upserts.

import assert from "node:assert/strict";
import { adapt, reader } from "@google-cloud/bigquery-storage";
import { descriptorOf, ID, served, withIds } from "./support.js";

const NOON = new Date("2024-02-29T12:00:00.250Z");
const POINT = {
  fields: [
    { name: "x", type: "INT64" },
    { name: "at", type: "TIMESTAMP" },
  ],
};

/** The column, the value that is sent, and how it prints if that differs. */
const COLUMNS = [
  [{ type: "BOOL" }, false],
  [{ type: "INT64" }, 0],
  [{ type: "FLOAT64" }, 0.1],
  [{ type: "NUMERIC" }, "12345678901234567890.123456789"],
  [{ type: "NUMERIC" }, 4.1, "4.1"],
  [{ type: "BIGNUMERIC" }, -15n, "-15"],
  [{ type: "STRING" }, ""],
  [{ type: "BYTES" }, Buffer.from([0, 255]), "AP8="],
  [{ type: "DATE" }, new Date("2024-02-29"), "2024-02-29"],
  [{ type: "TIME" }, "23:59:58.125"],
  [{ type: "DATETIME" }, NOON, "2024-02-29T12:00:00.25"],
  [{ type: "TIMESTAMP" }, NOON, "2024-02-29T12:00:00.25Z"],
  [{ type: "JSON" }, '{"a":[1,null]}', { a: [1, null] }],
  [{ type: "GEOGRAPHY" }, "POINT(1 2)"],
  [{ type: "INTERVAL" }, "1-2 3 4:5:6"],
  [
    { type: "RANGE", rangeElementType: { type: "DATE" } },
    { start: new Date("2024-01-01") },
    { start: "2024-01-01", end: null },
  ],
  [
    { type: "RECORD", ...POINT },
    { x: 1, at: NOON },
    { x: 1, at: "2024-02-29T12:00:00.25Z" },
  ],
  [{ type: "RECORD", mode: "REPEATED", ...POINT }, [{ x: 1 }], [{ x: 1, at: null }]],
  [{ type: "INT64", mode: "REPEATED" }, [1, -2]],
];

served("every column type goes through JSONWriter", async (server) => {
  const row = (value) => Object.fromEntries(COLUMNS.map((it, at) => [`c${at}`, value(...it)]));
  const table = await server.createTable(COLUMNS.map(([it], at) => ({ name: `c${at}`, ...it })));
  // The client has no protobuf type for INTERVAL, so it is told to send text.
  const asText = (field) => (field.type === "INTERVAL" ? { ...field, type: "STRING" } : field);
  const describe = ({ fields }) => descriptorOf({ fields: fields.map(asText) });
  const { append } = await server.connect(`${table}/streams/_default`, { describe });
  assert.deepEqual((await append([row((_, sent) => sent), {}])).rowErrors, []);
  assert.deepEqual(server.rows(table), [
    row((_, sent, printed) => printed ?? sent),
    row(({ mode }) => (mode === "REPEATED" ? [] : null)),
  ]);
});

served("flexible column names keep their spelling", async (server) => {
  const row = { "größe in cm": 1, "1st": 2 };
  const table = await server.createTable(Object.keys(row).map((name) => ({ name, type: "INT64" })));
  await (await server.connect(`${table}/streams/_default`)).append([row]);
  assert.deepEqual(server.rows(table), [row]);
});

served("a bad row is named, and keeps its request out", async (server) => {
  const table = await server.createTable([{ name: "t", type: "TIME" }]);
  const { append } = await server.connect(`${table}/streams/_default`);
  const { rowErrors } = await append([{ t: "01:00:00" }, { t: "25:00:00" }]);
  assert.deepEqual(
    rowErrors.map(({ index, code }) => [index, code]),
    [["1", "FIELDS_ERROR"]],
  );
  assert.deepEqual(server.rows(table), []);
});

for (const type of ["DEFAULT", "COMMITTED"]) {
  served(`JSONWriter takes up a new column on a ${type} stream`, async (server) => {
    const table = await server.createTable(ID);
    const stream =
      type === "DEFAULT" ? `${table}/_default` : await server.createStream(table, type);
    const { append } = await server.connect(stream);
    await append(withIds(1));
    const schema = [...ID, { name: "more", type: "BOOL" }];
    await server.rest.dataset("d").table("t").setMetadata({ schema });
    assert.equal((await append(withIds(2))).updatedSchema.fields.length, 3);
    await append([{ id: 3, more: true }]);
    assert.deepEqual(
      server.rows(table).map((row) => row.more),
      [null, null, true],
    );
  });
}

served("a missing value is the default or NULL, as the writer says", async (server) => {
  const column = (name) => ({ name, type: "STRING", defaultValueExpression: "'usual'" });
  const table = await server.createTable([column("a"), column("b")]);
  const { append } = await server.connect(`${table}/streams/_default`, {
    defaultMissingValueInterpretation: "DEFAULT_VALUE",
    missingValueInterpretations: { b: "NULL_VALUE" },
  });
  await append([{}, { a: "x", b: "y" }]);
  assert.deepEqual(server.rows(table), [
    { a: "usual", b: null },
    { a: "x", b: "y" },
  ]);
});

served("upserts and deletes follow their sequence numbers", async (server) => {
  const table = await server.createTable(ID, {
    tableConstraints: { primaryKey: { columns: ["id"] } },
  });
  const describe = (schema) =>
    descriptorOf(schema, adapt.withChangeType(), adapt.withChangeSequenceNumber());
  const { append } = await server.connect(`${table}/streams/_default`, { describe });
  const change = (_CHANGE_TYPE, _CHANGE_SEQUENCE_NUMBER, row) => ({
    _CHANGE_TYPE,
    _CHANGE_SEQUENCE_NUMBER,
    ...row,
  });
  await append([change("UPSERT", "2", { id: 1, s: "new" }), change("UPSERT", "1", { id: 2 })]);
  await append([change("UPSERT", "1", { id: 1, s: "old" }), change("DELETE", "2", { id: 2 })]);
  assert.deepEqual(server.rows(table), [{ id: 1, s: "new" }]);
});

served("the client's table reader gets the rows back", async (server) => {
  const table = await server.createTable(ID);
  await (await server.connect(`${table}/streams/_default`)).append([{ id: 1, s: "a" }, { id: 2 }]);
  const client = new reader.ReadClient(server.options);
  const reference = { projectId: "local", datasetId: "d", tableId: "t" };
  const batches = await (
    await client.createArrowTableReader({ table: reference })
  ).getRecordBatchStream();
  const rows = (await batches.toArray()).flatMap((batch) =>
    batch.toArray().map((row) => row.toJSON()),
  );
  await client.getClient().close();
  assert.deepEqual(rows, [
    { id: 1n, s: "a" },
    { id: 2n, s: null },
  ]);
});
