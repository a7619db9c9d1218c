import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { browsed, cells, controls, numbered } from "./support.js";

const files = { "orders.csv": numbered(3) };
const requests = [];
const reports = createServer((request, response) => {
  requests.push(request.url);
  response.setHeader("Connection", "close");
  response.end(numbered(2));
});
await once(reports.listen(0, "127.0.0.1").unref(), "listening");
const SOURCES = `
[[source]]
id = "ads"
display_name = "Ad reports"
url = "http://127.0.0.1:${reports.address().port}/{account}/{run_date}?key={key}"
minimum_schedule_interval = "8h"
data_refresh_type = "CUSTOM_SLIDING_WINDOW"
default_data_refresh_window_days = 3
[[source.parameter]]
id = "account"
required = true
immutable = true
validation_regex = "[a-z]+"
validation_description = "Write it in small letters."
[[source.parameter]]
id = "regions"
type = "LIST"
[[source.parameter]]
id = "limit"
type = "INTEGER"
max_value = 500
[[source.parameter]]
id = "key"
required = true
secret = true
`;

/** Waits for a field's message, which a screen reader must find too. */
async function complains(page, label, pattern) {
  const field = controls(page).field(label).and(page.locator("[aria-invalid]"));
  const [error] = (await field.getAttribute("aria-describedby")).split(" ");
  await page.locator(`[id="${error}"]`).getByText(pattern).waitFor();
}

async function onlyConfig(site) {
  const { transferConfigs } = await site.api("v1/projects/local/transferConfigs");
  assert.equal(transferConfigs.length, 1);
  return transferConfigs[0];
}

for (const scripts of [true, false]) {
  const name = `a transfer is made and run ${scripts ? "with" : "without"} scripts`;
  browsed(name, { files, scripts }, async (site, page) => {
    const { link, button, field, row } = controls(page);
    const check = () => scripts || button("Check and preview").click();
    const look = (name) => scripts && site.look(name);
    await page.goto("/console/transfers");
    await link("New transfer").click();
    await page.getByRole("link", { name: "Local files" }).waitFor();
    await look("sources");
    await page.getByRole("link", { name: "Local files" }).click();
    await field("Name").fill("<i>Orders</i>");
    await field("Dataset").fill("shop");
    await field("Files").fill("*.csv");
    await field("Table").fill("orders");
    await page.getByText("more options").click();
    await field("Header rows").fill("-1");
    await field("Schedule").fill("every blue moon");
    await check();
    await complains(page, "Header rows", "“Header rows” must be at least 0");
    await complains(page, "Schedule", "blue");
    await look("form-errors");

    await field("Header rows").fill("1");
    await field("Start").fill("2090-01-01T00:00");
    await field("Schedule").fill("every day 02:00");
    await check();
    await page.getByText("2090-01-01 02:00:00").waitFor();
    const days = [1, 2, 3, 4, 5].map((day) => `2090-01-0${day} 02:00:00`);
    assert.deepEqual(await page.locator(".preview li > time").allTextContents(), days);
    assert.equal(await page.locator("[aria-invalid]").count(), 0);
    await button("Create transfer").click();
    await controls(page).heading("<i>Orders</i>").waitFor();
    await site.figure("Next run, UTC", days[0]);
    await look("transfer-new");

    await button("Run now").click();
    await page.waitForURL(/transfer\/run/);
    while (!scripts && !(await row("has succeeded").count())) await page.reload();
    await row("The run has succeeded").waitFor();
    await row("Loaded 3 rows from 1 file").waitFor();
    await look("run");
    await link("Errors").click();
    await page.getByText("No such messages.").waitFor();
    await link("<i>Orders</i>").click();
    await row("Succeeded").waitFor();
    await link("shop").click();
    await link("shop.orders").waitFor();
  });
}

browsed("a transfer is backfilled, disabled and deleted", { files }, async (site, page) => {
  const { link, button, field, row } = controls(page);
  await page.goto("/console/transfers");
  await site.look("transfers-empty");
  await site.shell(`${await site.command()} --start-time 2090-01-01T00:00:00Z`);
  await row("orders").getByText("No runs yet").waitFor();
  await site.look("transfers");
  await link("orders").click();

  await page.getByText("Backfill", { exact: true }).click();
  await field("From").fill("2024-03-01T00:00");
  await field("Until").fill("2024-02-01T00:00");
  await button("Start backfill").click();
  await complains(page, "Until", "“Until” must be after the start.");
  await site.look("backfill");
  site.write("orders.csv", 'id,name\n1,"unclosed\n');
  await field("Until").fill("2024-04-01T00:00");
  await button("Start backfill").click();
  await page.getByText("The backfill is queued").waitFor();
  assert.equal(await row("2024-03-").count(), 31);
  await row("2024-03-01 02:00:00").getByText("Failed", { exact: true }).waitFor();
  assert.match((await cells(row("2024-03-01 02:00:00")))[2], /orders\.csv/);
  await site.look("transfer");

  await link("2024-03-31 02:00:00").click();
  await button("Cancel run").click();
  await page.locator(".title").getByText("Cancelled").waitFor();
  await link("orders").click();
  await link("Cancelled").click();
  await page.waitForURL(/state=CANCELLED/);
  assert.equal(await row("2024-03-").count(), 1);

  await button("Disable").click();
  await button("Enable").waitFor();
  assert.equal((await onlyConfig(site)).disabled, true);
  await page.getByText("Delete", { exact: true }).click();
  await button("Delete this transfer").click();
  await controls(page).heading("No transfers yet").waitFor();
});

const declared = { files: { "sources.toml": SOURCES }, flags: "--transfer-sources sources.toml" };

browsed("a declared source gets its form, and keeps its secret", declared, async (site, page) => {
  const { link, button, field, row } = controls(page);
  await page.goto("/console/transfers/sources");
  await page.getByRole("link", { name: "Ad reports" }).click();
  await field("Dataset").fill("ads");
  await field("account").fill("ACME");
  await field("regions").fill("eu\nus");
  await field("limit").fill("501");
  await field("key").fill("hush-hush");
  await field("Schedule").fill("every 1 hours");
  await button("Create transfer").click();
  await page.getByRole("alert").getByText("Nothing was saved").waitFor();
  await complains(page, "account", "Write it in small letters.");
  await complains(page, "limit", "at most 500");
  await complains(page, "Schedule", "8 hours");
  assert.equal(await page.evaluate(() => document.activeElement.name), "params.account");
  await site.look("form-declared");

  await field("account").fill("acme");
  await field("limit").fill("500");
  await field("Schedule").fill("");
  await field("Refresh window").fill("2");
  await field("Run only on demand").check();
  await page.getByText("It runs only when you ask").waitFor();
  await button("Create transfer").click();
  await link("Edit").click();
  assert.equal(await field("account").isEditable(), false);
  assert.equal(await field("key").inputValue(), "");
  assert.ok(!(await page.content()).includes("hush-hush"));
  await field("limit").fill("");
  await button("Save").click();
  await page.getByText("The transfer is saved").waitFor();
  const { params, dataRefreshWindowDays, scheduleOptions } = await onlyConfig(site);
  assert.deepEqual(params, { account: "acme", regions: ["eu", "us"] });
  assert.deepEqual([dataRefreshWindowDays, scheduleOptions], [2, { disableAutoScheduling: true }]);

  await page.getByText("Backfill", { exact: true }).click();
  await field("From").fill("2024-03-01T00:00");
  await field("Until").fill("2024-03-03T00:00");
  await button("Start backfill").click();
  await row("2024-03-01").getByText("Succeeded").waitFor();
  assert.equal(await row("2024-03-").count(), 3);
  assert.equal(requests[0], "/acme/20240301?key=hush-hush");
});

browsed("each built-in source has a field for each parameter", {}, async (site, page) => {
  const { dataSources } = await site.api("v1/projects/local/dataSources");
  assert.ok(dataSources.length >= 8);
  for (const { dataSourceId, parameters } of dataSources) {
    await page.goto(`/console/transfers/form?source=${dataSourceId}`);
    const fields = page.locator('[name^="params."]');
    assert.deepEqual(
      await fields.evaluateAll((all) => all.map((it) => [it.name, it.required])),
      parameters.map((it) => [`params.${it.paramId}`, it.required ?? false]),
    );
    if (dataSourceId === "postgresql") await site.look("form");
  }
});
