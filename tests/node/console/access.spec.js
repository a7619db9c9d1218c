import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { browsed, controls } from "./support.js";

const guarded = { files: { token: "open-sesame\n" }, flags: "--token-file token" };

async function signIn(page, token) {
  await controls(page).field("Token").fill(token);
  await page.keyboard.press("Enter");
}

browsed("the token is asked for, and opens only the console", guarded, async (site, page) => {
  const { button, heading } = controls(page);
  await page.goto("/console/groups");
  await signIn(page, "sesame");
  await page.getByRole("alert").getByText("not this server's token").waitFor();
  await site.look("sign-in");
  await signIn(page, "open-sesame");
  await heading("No consumer groups yet").waitFor();
  await site.look("signed-in");
  assert.equal(await page.evaluate(() => document.cookie), "");
  assert.equal((await page.goto("/bigquery/v2/projects/local/datasets")).status(), 401);

  await page.goto("/");
  await button("Sign out").click();
  await heading("Sign in").waitFor();
  assert.equal((await page.goto("/console/groups")).status(), 401);
});

browsed("a form on another port cannot use the session", guarded, async (site, page) => {
  const config = await site.rowonce(
    "transfer create local_files shop --on-demand -p data_path=a.csv" +
      " -p destination_table_name_template=t --token-file token",
  );
  const target = `${site.url}/console/transfer?name=${config.trim()}`;
  await page.goto(target);
  await signIn(page, "open-sesame");
  await controls(page).button("Run now").waitFor();

  const neighbour = createServer((_, response) => {
    response.setHeader("Content-Type", "text/html");
    response.end(`<form method=post action="${target}"><button name=action value=delete>Win`);
  });
  await once(neighbour.listen(0, "127.0.0.1").unref(), "listening");
  const other = await site.context.newPage();
  await other.goto(`http://127.0.0.1:${neighbour.address().port}`);
  await controls(other).button("Win").click();
  await other.getByText("only from its own forms").waitFor();
  assert.equal((await page.reload()).status(), 200);
});
