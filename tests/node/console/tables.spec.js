import assert from "node:assert/strict";
import { browsed, cells, controls, numbered } from "./support.js";

const DATASETS = "bigquery/v2/projects/local/datasets";
const files = { "orders.csv": numbered(120) };

browsed("an empty page's command makes a table to page through", { files }, async (site, page) => {
  const { link, row } = controls(page);
  await page.goto("/");
  await site.look("tables-empty");
  await site.shell(await site.command());
  await link("shop.orders").waitFor();
  await site.look("tables");
  await link("shop.orders").click();
  await site.figure("Rows", /^120$/);
  await page.getByRole("img", { name: /^Rows arriving. 120 rows in/ }).waitFor();
  assert.equal(await page.locator(".bar").count(), 1);
  assert.equal(await page.locator(".rows tbody tr").count(), 50);
  await site.look("table");

  await link("Next").click();
  await page.getByText("51–100 of 120").waitFor();
  assert.deepEqual(await cells(page.getByRole("row").nth(1)), ["51", "51", "n51"]);
  await link("Last").click();
  await page.getByText("101–120 of 120").waitFor();
  assert.equal(await link("Next").count(), 0);

  await link("7 days").click();
  await page.getByRole("img", { name: /120 rows in 7 days/ }).waitFor();
  await link("Streams").click();
  await row("PENDING").waitFor();
  assert.deepEqual((await cells(row("PENDING"))).slice(2, 4), ["Committed", "120"]);
  await site.look("table-streams");
});

browsed("a table shows its schema, and rows as they arrive, as text", {}, async (site, page) => {
  const { link, row, heading } = controls(page);
  const markup = '<img src="x" onerror="alert(1)"><b>bold</b>';
  const fields = [
    { name: "id", type: "INT64", mode: "REQUIRED", description: markup },
    { name: "<b>", type: "STRING" },
    { name: "to", type: "RECORD", mode: "REPEATED", fields: [{ name: "zip", type: "STRING" }] },
  ];
  await site.api(DATASETS, { datasetReference: { datasetId: "d" } });
  await site.api(`${DATASETS}/d/tables`, {
    tableReference: { tableId: "é t" },
    schema: { fields },
    description: markup,
    tableConstraints: { primaryKey: { columns: ["id"] } },
  });
  await page.goto("/");
  await link("d.é t").click();
  await heading("No rows yet").waitFor();
  await site.look("table-empty");
  site.write("rows.csv", "id\n1\n");
  await site.shell(await site.command());
  await site.figure("Rows", /^1$/);
  const json = { id: 2, "<b>": markup, to: [{ zip: "02134" }] };
  await site.api(`${DATASETS}/d/tables/é t/insertAll`, { rows: [{ json }] });
  await site.figure("Rows", /^2$/);
  assert.deepEqual(await cells(row("bold")), ["2", "2", markup, '[{"zip":"02134"}]']);
  assert.equal(await page.locator("main :is(img, b)").count(), 0);

  await link("Schema").click();
  await row("to.zip").waitFor();
  assert.deepEqual(await cells(row("INT64")), ["id Primary key", "INT64", "REQUIRED", markup]);
  assert.equal(await page.locator("main :is(img, b)").count(), 0);
  await site.look("table-schema");
});

browsed("tables are found by their name and their project", { files }, async (site, page) => {
  const { link, heading } = controls(page);
  for (const table of ["test.a.one", "test.b.two"]) await site.rowonce(`load ${table} orders.csv`);
  await page.goto("/");
  await link("a.one").waitFor();
  await page.getByRole("searchbox").fill("b.t");
  await page.keyboard.press("Enter");
  await page.waitForURL(/start=b.t/);
  assert.deepEqual(await page.getByRole("rowheader").allTextContents(), ["b.two"]);
  await page.locator("header summary").click();
  await site.look("projects");
  await link("local").click();
  await heading("No tables yet").waitFor();
});

browsed("the keyboard keeps its place while a page changes", { files }, async (site, page) => {
  const tabTo = async (text) => {
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    for (let presses = 0; (await focused()) !== text; presses++) {
      assert.ok(presses < 30, `Tab never reaches ${text}`);
      await page.keyboard.press("Tab");
    }
  };
  await site.rowonce("load shop.orders orders.csv");
  await page.goto("/");
  await tabTo("Skip to the content");
  await page.keyboard.press("Enter");
  await tabTo("shop.orders");
  await page.keyboard.press("Enter");
  await site.figure("Rows", /^120$/);
  await tabTo("Next");
  await site.rowonce("load shop.orders orders.csv --again");
  await site.figure("Rows", /^240$/);
  await page.keyboard.press("Enter");
  await page.getByText("51–100 of 240").waitFor();

  await site.stop(site.server);
  await page.getByRole("status").getByText("The server does not answer").waitFor();
});

browsed("the colours follow the system's", {}, async (_, page) => {
  await page.goto("/");
  const brightness = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate(() => {
      const { color, backgroundColor } = getComputedStyle(document.body);
      return [color, backgroundColor].map((it) => it.match(/\d+/)[0] > 127);
    });
  };
  assert.deepEqual(await brightness("light"), [false, true]);
  assert.deepEqual(await brightness("dark"), [true, false]);
});

browsed("a page asks for nothing while Live is off", {}, async (_, page) => {
  await page.clock.install();
  await page.goto("/");
  await controls(page).button("Live").click();
  await page.reload();
  await page.evaluate(() => {
    window.fetches = 0;
    window.fetch = () => new Promise(() => window.fetches++);
  });
  const fetchesInAMinute = () =>
    page.clock.runFor(60_000).then(() => page.evaluate(() => window.fetches));
  assert.equal(await fetchesInAMinute(), 0);
  await controls(page).button("Live").click();
  assert.equal(await fetchesInAMinute(), 1);
});

browsed("a command is copied whole", {}, async (site, page) => {
  await site.context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto("/");
  await controls(page).button("Live").click();
  await controls(page).button("Copy").press("Enter");
  await controls(page).button("Copied").waitFor();
  assert.equal(
    await page.evaluate(() => navigator.clipboard.readText()),
    `rowonce load shop.orders orders.csv --endpoint ${site.url} --project local`,
  );
});
