// Keeps pages up to date, and checks a form as it is filled in. Every page works without this.
// The server renders all that is shown: this only fetches a page again and carries the changes over.

const REFRESH_MS = 2000;
const CHECK_AFTER_MS = 350;
const SILENT = "The server does not answer, so this page may be out of date.";

document.documentElement.classList.add("scripted");
keepLive(document.getElementById("live"));
checkAsTyped(document.getElementById("draft"));
document.addEventListener("click", copyCommand);
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("focusin", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.target.closest(".menu")?.querySelector("summary").focus();
  closeMenus(null);
});

function keepLive(toggle) {
  if (!toggle || !document.querySelector("[data-live]")) return;
  const isOn = () => sessionStorage.getItem("paused") === null;
  toggle.hidden = false;
  toggle.ariaPressed = isOn();
  toggle.addEventListener("click", () => {
    if (isOn()) sessionStorage.setItem("paused", "");
    else sessionStorage.removeItem("paused");
    toggle.ariaPressed = isOn();
  });
  const tick = async () => {
    const began = performance.now();
    if (isOn() && !document.hidden) await refresh().catch(() => warn(SILENT));
    // A page that is dear to render takes at most a fifth of one core.
    setTimeout(tick, Math.max(REFRESH_MS, 4 * (performance.now() - began)));
  };
  setTimeout(tick, REFRESH_MS);
}

async function refresh() {
  const response = await fetch(location.href);
  const page = await parse(response);
  if (!response.ok) return warn(complaint(response, page));
  warn("");
  const selection = getSelection();
  for (const part of document.querySelectorAll("[data-live]")) {
    const isBeingCopied = !selection.isCollapsed && selection.containsNode(part, true);
    if (!isBeingCopied) patch(part, page.getElementById(part.id));
  }
}

// Saving goes this way too, because a page that came back would lack the secrets that were typed.
function checkAsTyped(form) {
  if (!form) return;
  let timer;
  let checking;
  let isSaving = false;
  const stopChecking = () => {
    clearTimeout(timer);
    checking?.abort();
    checking = new AbortController();
  };
  form.addEventListener("input", () => {
    stopChecking();
    const { signal } = checking;
    const check = () => send(form, "check", signal).catch(() => signal.aborted || warn(SILENT));
    timer = setTimeout(check, CHECK_AFTER_MS);
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSaving) return;
    stopChecking();
    isSaving = true;
    const savedAt = await send(form, "save").catch(() => warn(SILENT));
    if (savedAt) return location.assign(savedAt);
    isSaving = false;
    const first = (selector) => document.querySelector(selector);
    (first("#stale:not([hidden])") ?? first("[aria-invalid]") ?? first("[role=alert]"))?.focus();
  });
  // The browser may bring a saved form back from its history.
  addEventListener("pageshow", () => {
    isSaving = false;
  });
}

/** Returns the URL that the server has sent us on to, if any. */
async function send(form, action, signal) {
  const body = new URLSearchParams(new FormData(form));
  body.set("action", action);
  if (action === "check") {
    for (const secret of form.querySelectorAll("[type=password]")) body.delete(secret.name);
  }
  const response = await fetch(location.href, { method: "POST", body, signal });
  if (response.redirected) return response.url;
  const page = await parse(response);
  if (!page.getElementById(form.id)) return warn(complaint(response, page));
  warn("");
  // If the news went away as one types, the form would jump.
  if (action === "save") patch(document.getElementById("news"), page.getElementById("news"));
  patch(form, page.getElementById(form.id));
}

async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function complaint(response, page) {
  if (response.status === 401) return "You are signed out. Reload this page to sign in.";
  return page.querySelector("[role=alert]")?.textContent ?? SILENT;
}

function warn(text) {
  const note = document.getElementById("stale");
  note.hidden = !text;
  if (note.textContent !== text) note.textContent = text;
}

/** Makes `old` like `fresh` in place, which keeps the focus, the scrolling and what was typed. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    return old.replaceWith(fresh);
  }
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    // The user has the say on what is unfolded, unless an error would stay hidden.
    if (name === "open" && !fresh.querySelector("[aria-invalid]")) continue;
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, freshes] = [old, fresh].map((node) => [...node.childNodes]);
  for (const extra of olds.slice(freshes.length)) extra.remove();
  for (const [at, child] of freshes.entries()) {
    if (olds[at]) patch(olds[at], child);
    else old.append(child);
  }
}

async function copyCommand({ target }) {
  if (!target.matches(".copy")) return;
  const code = target.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    // Browsers offer no clipboard to a page that came without TLS from another machine.
    getSelection().selectAllChildren(code);
  }
}

function closeMenus(except) {
  // A click on a menu's plain text moves the focus to what holds the menu.
  if (except?.id === "main" && document.querySelector(".menu:hover")) return;
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}
