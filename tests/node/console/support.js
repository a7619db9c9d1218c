// A real server in a folder of its own, and its console in Chromium.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const { PATH, ROWONCE_BINARY, ROWONCE_CHROMIUM, ROWONCE_SCREENSHOTS, ROWONCE_TESTBED } =
  process.env;
const PATIENCE_MS = 60_000;
const DESKTOP = { width: 1200, height: 800 };
const PHONE = { width: 360, height: 740 };

const browser = await chromium.launch({
  executablePath: findChromium(),
  args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
after(() => browser.close());

/** A test with a server to itself. It fails if a page breaks, or asks anything of another host. */
export function browsed(name, options, body) {
  const skip = options.postgres && !ROWONCE_TESTBED && "ROWONCE_TESTBED is not set";
  test(name, { skip, timeout: 5 * PATIENCE_MS }, async (context) => {
    const site = new Site();
    context.after(() => site.close());
    await site.open(options);
    await body(site, site.page);
    assert.deepEqual(site.faults, []);
  });
}

class Site {
  folder = mkdtempSync(join(tmpdir(), "rowonce-console-"));
  faults = [];
  #processes = [];
  #launch = {
    cwd: this.folder,
    env: { PATH: dirname(resolve(ROWONCE_BINARY)) + delimiter + PATH, ROWONCE_DATA: "own" },
  };

  async open({ flags = "", files = {}, postgres = false, scripts = true }) {
    for (const [name, text] of Object.entries(files)) this.write(name, text);
    if (postgres) await this.#startPostgres();
    this.server = this.start(
      `rowonce serve --listen 127.0.0.1:0 --data served --files-root . --log error ${flags}`,
    );
    const { value: line } = await lines(this.server).next();
    assert.ok(line, "the server has not started");
    this.url = line.replace("listening on ", "");
    const settings = { baseURL: this.url, viewport: DESKTOP, javaScriptEnabled: scripts };
    this.context = await browser.newContext(settings);
    this.context.setDefaultTimeout(PATIENCE_MS);
    this.page = await this.context.newPage();
    this.page.on("pageerror", (error) => this.faults.push(error.message));
    this.page.on("console", (message) => {
      if (/Content.Security.Policy/i.test(message.text())) this.faults.push(message.text());
    });
    this.page.on("request", (request) => {
      const isOurs = request.url().startsWith(`${this.url}/`) || request.url().startsWith("data:");
      if (!isOurs) this.faults.push(request.url());
    });
  }

  write(name, text) {
    writeFileSync(join(this.folder, name), text);
  }

  /** Runs a line of shell to its end, and returns what it prints. */
  async shell(line) {
    return (await promisify(execFile)("sh", ["-ec", line], this.#launch)).stdout;
  }

  rowonce(words) {
    return this.shell(`rowonce ${words} --endpoint ${this.url}`);
  }

  /** Starts a command that runs until it is stopped. */
  start(line) {
    const stdio = ["ignore", "pipe", "inherit"];
    const child = spawn("sh", ["-c", `exec ${line}`], { ...this.#launch, stdio });
    this.#processes.push(child);
    return child;
  }

  async stop(child, signal = "SIGTERM") {
    if (child.kill(signal)) await once(child, "exit");
  }

  async api(path, body) {
    const request = body && { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`${this.url}/${path}`, request);
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }

  async sql(statements) {
    this.postgres.stdin.write(`${statements.replaceAll("\n", " ")}\n`);
    assert.equal((await this.answers.next()).value, "done");
  }

  /** The first command that the page offers. */
  command() {
    return this.page.locator(".command code:visible").first().textContent();
  }

  /** Waits until a figure, such as Rows, matches. The page must bring it up to date by itself. */
  figure(label, pattern) {
    const figure = this.page.locator(`dl > div:has(dt:text-is("${label}")) dd`);
    return figure.filter({ hasText: pattern }).waitFor();
  }

  /** Checks that the page fits a phone, and that each control has a name. */
  async look(name) {
    const { page } = this;
    for (const [variant, size, colorScheme] of [
      ["phone", PHONE, "light"],
      ["dark", DESKTOP, "dark"],
      ["light", DESKTOP, "light"],
    ]) {
      await page.setViewportSize(size);
      await page.emulateMedia({ colorScheme });
      const isWide = (all) => all.some((it) => it.scrollWidth > it.clientWidth);
      const boxes = page.locator("html, .popup:visible, .figures");
      assert.ok(!(await boxes.evaluateAll(isWide)), `${name} is too wide in ${variant}`);
      if (!ROWONCE_SCREENSHOTS) continue;
      const path = join(ROWONCE_SCREENSHOTS, `${name}-${variant}.png`);
      await page.screenshot({ path, fullPage: true });
    }
    const unnamed = /- (button|link|textbox|searchbox|combobox|checkbox)(:|$| \[)/m;
    assert.doesNotMatch(await page.locator("body").ariaSnapshot(), unnamed);
  }

  async close() {
    await this.context?.close();
    for (const child of this.#processes) await this.stop(child, "SIGKILL");
    if (this.postgres?.exitCode === null) {
      this.postgres.stdin.end();
      await once(this.postgres, "exit");
    }
    rmSync(this.folder, { recursive: true });
  }

  async #startPostgres() {
    this.postgres = spawn(ROWONCE_TESTBED, ["postgres"], { stdio: ["pipe", "pipe", "inherit"] });
    this.answers = lines(this.postgres);
    this.database = new URL((await this.answers.next()).value);
  }
}

/** Locators by what users see. */
export function controls(page) {
  const byRole = (role) => (name) => page.getByRole(role, { name, exact: true });
  return {
    link: byRole("link"),
    button: byRole("button"),
    heading: byRole("heading"),
    field: (label) => page.getByLabel(label, { exact: true }),
    row: (text) => page.getByRole("row").filter({ hasText: text }),
  };
}

export async function cells(row) {
  return (await row.locator("th, td").allTextContents()).map((text) => text.trim());
}

export function numbered(count) {
  return `id,name\n${Array.from({ length: count }, (_, at) => `${at + 1},n${at + 1}\n`).join("")}`;
}

function lines(child) {
  return createInterface(child.stdout)[Symbol.asyncIterator]();
}

function findChromium() {
  const onPath = PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = ROWONCE_CHROMIUM ?? onPath.find(existsSync);
  assert.ok(found, "put chromium on PATH, or name it in ROWONCE_CHROMIUM");
  return found;
}
