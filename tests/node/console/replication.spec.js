import assert from "node:assert/strict";
import { browsed, cells, controls } from "./support.js";

const TABLES = `
  CREATE TABLE orders (id int PRIMARY KEY, item text);
  INSERT INTO orders SELECT n, 'tea' FROM generate_series(1, 25) n;
  CREATE TABLE notes (id int PRIMARY KEY);`;
const LAG = /^[\d.]+ m?s$/;

function state(page, text) {
  return page.locator(".title .badge").getByText(text, { exact: true }).waitFor();
}

/** With the calls that the empty page offers. It ends on the stream's page. */
async function createStream(site, page) {
  await site.sql(`${TABLES} CREATE PUBLICATION shop FOR ALL TABLES`);
  await site.sql("SELECT pg_create_logical_replication_slot('shop', 'pgoutput')");
  await page.goto("/console/replication");
  await page.getByText("Have this server run it").click();
  await site.look("replication-empty");
  const { hostname, port, username, password, pathname } = site.database;
  const login = JSON.stringify({ hostname, port, username, password, database: pathname.slice(1) });
  const calls = await page.locator("details .command code").textContent();
  await site.shell(calls.replace(/\{"hostname".*?\}/, login));
  await controls(page).link("Shop").click();
  await state(page, "Not started");
}

browsed("a stream and its backfills start and stop", { postgres: true }, async (site, page) => {
  const { link, button, row } = controls(page);
  await createStream(site, page);

  await site.sql("DROP PUBLICATION shop");
  await button("Start").click();
  await page.getByRole("alert").getByText("publication").waitFor();
  await site.look("stream-refused");
  await site.sql("CREATE PUBLICATION shop FOR ALL TABLES");
  await button("Start").click();
  await state(page, "Running");
  await row("public.orders").getByText("Completed").waitFor();
  assert.equal((await cells(row("public.orders")))[3], "25");
  await site.sql("INSERT INTO orders VALUES (26, 'pot')");
  await site.figure("Changes in this run", /^1$/);
  await site.figure("Lag", LAG);

  await site.sql("DROP TABLE notes");
  await site.figure("With errors", /^1$/);
  await site.look("stream");
  await link("With errors").click();
  await page.waitForURL(/show=errors/);
  assert.deepEqual(await page.getByRole("rowheader").allTextContents(), ["public.notes"]);
  assert.match(await page.locator(".sequel").textContent(), /no longer has this table/);

  await link("Replication").first().click();
  await row("Shop").getByText(LAG).waitFor();
  assert.deepEqual((await cells(row("Shop"))).slice(3, 5), ["2", "1"]);
  await site.look("replication");
  await button("Stop Shop").click();
  await state(page, "Paused");
  await button("Start backfill of public.orders").click();
  await row("public.orders").getByText("Pending").waitFor();
  await button("Stop backfill of public.orders").click();
  await row("public.orders").getByText("Stopped").waitFor();
  await link("public.orders").click();
  await site.figure("Rows", /^26$/);
});

browsed("a stream that has lost its slot is recovered", { postgres: true }, async (site, page) => {
  const { button, row } = controls(page);
  await createStream(site, page);
  await button("Start").click();
  await row("public.orders").getByText("Completed").waitFor();
  await button("Stop").click();
  await state(page, "Paused");
  await site.sql(`DO $$ BEGIN
    WHILE (SELECT active FROM pg_replication_slots WHERE slot_name = 'shop') LOOP
      PERFORM pg_sleep(0.02);
    END LOOP;
    PERFORM pg_drop_replication_slot('shop');
  END $$`);
  await site.sql("INSERT INTO orders VALUES (26, 'pot')");
  await site.sql("SELECT pg_create_logical_replication_slot('shop', 'pgoutput')");

  await button("Start").click();
  await state(page, "Failed permanently");
  await site.look("stream-failed");
  await button("Recover").click();
  await state(page, "Running");
});

browsed("a command's stream shows its lag", { postgres: true }, async (site, page) => {
  const { link, row } = controls(page);
  await site.sql(TABLES);
  await page.goto("/console/replication");
  const command = site.start((await site.command()).replace(/postgres:\S+/, site.database.href));
  await link("local.shop").click();
  await state(page, "Running");
  await site.figure("Lag", LAG);
  await row("public.orders").getByText("Completed").waitFor();
  assert.ok(!(await page.content()).includes(site.database.password));
  await site.stop(command);
  await state(page, "Not running");
  await site.figure("Lag", "–");
});
