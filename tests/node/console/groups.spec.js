import assert from "node:assert/strict";
import { browsed, controls, numbered } from "./support.js";

const files = { "orders.csv": numbered(300), "more.csv": numbered(100) };

browsed("a group shows its members, and its lag over time", { files }, async (site, page) => {
  const { link, row } = controls(page);
  await site.rowonce("load shop.orders orders.csv");
  await page.goto("/console/groups");
  await site.look("groups-empty");
  await site.shell(`${await site.command()} --once`);
  await row("billing").getByText("Idle").waitFor();
  await site.rowonce("load shop.orders orders.csv --again");
  await row("billing").getByRole("cell", { name: "300", exact: true }).waitFor();
  await site.look("groups");
  // By then the server has sampled that lag, which is gone before the group's page is opened.
  await row("billing")
    .getByText(/^[1-5]\d\.\d s|minute/)
    .waitFor();
  await site.rowonce("tail shop.orders --group billing --once");
  await site.rowonce("load shop.orders more.csv");

  await link("billing").click();
  await site.figure("Lag, in events", /^100$/);
  await site.look("group-idle");
  const member = site.start(`${await site.command()} --member first > events`);
  await row("first").waitFor();
  await site.figure("Lag, in events", /^0$/);
  await page.locator("svg title", { hasText: ": 0 events" }).last().waitFor({ state: "attached" });
  await page.getByRole("img", { name: /^Lag over time. At most 300 events/ }).waitFor();
  await site.look("group");
  await site.stop(member);

  await site.rowonce("rm shop.orders");
  await row("shop.orders").getByText("The table was deleted").waitFor();
  assert.equal(await page.locator(".title .badge").textContent(), "Stuck");
});
