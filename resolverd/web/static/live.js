// Keeps a page whose main part is marked data-live up to date, by asking for it again. All else works without this.
const EVERY_MS = 1000;
const PATIENCE_MS = 15000;
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hour12: false };
const TICKS = "[type=checkbox][name=error]:enabled";
const main = document.getElementById("main");
const trouble = document.getElementById("trouble");
let served = "";
let servedAt = new Date();
let asked = 0;
let isPosting = false;

function localTimes(part) {
  for (const time of part.querySelectorAll("time[data-local]")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, { month: "short", day: "numeric", ...CLOCK });
  }
}

// Only the characters that differ are replaced, so that a selection among the others stays.
function updateText(node, text) {
  const old = node.data;
  let [start, end] = [0, 0];
  const most = Math.min(old.length, text.length);
  while (start < most && old[start] === text[start]) start++;
  while (end < most - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

// The whole page changes at once, and keeps its nodes: with them stay the ticks, typed text and open folds.
function update(node, fresh, byId) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) updateText(node, fresh.data);
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || node.getAttribute(name) === value) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const unnamed = [...node.childNodes].filter((child) => !child.id);
  const children = [...fresh.childNodes].map((wanted) => {
    const place = wanted.id ? -1 : unnamed.findIndex((each) => each.nodeName === wanted.nodeName);
    const old = place < 0 ? byId.get(wanted.id) : unnamed.splice(place, 1)[0];
    const child = old?.nodeName === wanted.nodeName && !old.contains(node) ? old : document.importNode(wanted, false);
    update(child, wanted, byId);
    return child;
  });
  const kept = new Set(children);
  for (const child of [...node.childNodes]) if (!kept.has(child)) child.remove();
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

// A node that moves loses the focus and the selection, so they are put back.
function show(fresh) {
  const focused = document.activeElement;
  const rows = [...main.querySelectorAll("[data-row]")];
  const row = focused.closest("[data-row]");
  const selection = getSelection();
  const ends = [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const selected = selection.toString();
  const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;
  const beingRead = [...main.querySelectorAll("[data-follow]")].filter(
    (log) => !isAtEnd(log) || (selected && log.contains(selection.anchorNode)),
  );
  localTimes(fresh);
  update(main, fresh, new Map([...main.querySelectorAll("[id]")].map((each) => [each.id, each])));
  for (const log of main.querySelectorAll("[data-follow]")) if (!beingRead.includes(log)) log.scrollTop = log.scrollHeight;
  if (selected && selection.isCollapsed && [0, 2].every((at) => ends[at]?.isConnected && ends[at].length >= ends[at + 1])) {
    selection.setBaseAndExtent(...ends);
  }
  if (focused.isConnected && !focused.disabled) {
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  } else if (row) {
    focusRowFrom(rows.slice(rows.indexOf(row)));
  }
  showTicks();
}

// On its link and never a button, which a key that is still held would press.
function focusRowFrom(rows) {
  const isInPlace = (row) => row.isConnected && row.dataset.row === "needs-you" && row.querySelector("button:enabled");
  const row = rows.find(isInPlace) ?? rows.find((each) => each.isConnected);
  row?.querySelector("a").focus({ preventScroll: true });
}

function showTicks() {
  const all = document.getElementById("all");
  if (!all) return;
  const boxes = [...main.querySelectorAll(TICKS)];
  if (all.checked) for (const box of boxes) box.checked = true;
  const count = boxes.filter((box) => box.checked).length;
  all.indeterminate = !all.checked && count > 0;
}

// What is shown is no longer known to be true, so nothing may look as if it ran, or could be pressed.
function showTrouble(why) {
  const words = `${why} This is how things stood at ${servedAt.toLocaleTimeString(undefined, CLOCK)}.`;
  if (trouble.textContent !== words) trouble.textContent = words;
  trouble.hidden = false;
  served = "";
  main.classList.add("stale");
  for (const button of main.querySelectorAll("button")) Object.assign(button, { disabled: true, title: why });
  for (const each of main.querySelectorAll("[data-running]")) each.textContent = each.dataset.running;
}

async function load(url, options = {}) {
  const mine = ++asked;
  const headers = { Accept: "text/html", "X-Refresh": "1" };
  const text = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.text())
    .catch(() => null);
  if (mine !== asked) return;
  if (text === null) {
    showTrouble("resolverd has stopped, or cannot be reached. Start it again with “resolverd run” or “resolverd ui”.");
  } else if (text !== served) {
    const page = new DOMParser().parseFromString(text, "text/html");
    const fresh = page.querySelector("main[data-live]");
    if (!fresh) return showTrouble(page.getElementById("why")?.textContent ?? "resolverd gave an answer that is not a page.");
    show(fresh);
    [served, document.title, trouble.hidden] = [text, page.title, true];
  }
  if (trouble.hidden) servedAt = new Date();
}

async function keepFresh() {
  try {
    if (!document.hidden && !isPosting) await load(location.href);
  } finally {
    setTimeout(keepFresh, EVERY_MS);
  }
}

// The second click of a double click could land on a button that has just taken the place of the first.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault(), true);

// A row is decided in place, so that the person keeps their place in the list.
addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || !form.closest("[data-row]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  [form.ariaBusy, isPosting] = ["true", true];
  try {
    await load(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  } finally {
    [form.ariaBusy, isPosting] = [null, false];
  }
});

addEventListener("change", ({ target }) => {
  if (target.id === "all") for (const box of main.querySelectorAll(TICKS)) box.checked = target.checked;
  else if (target.name === "error") document.getElementById("all").checked = false;
  else if (target.matches("#filters select")) filterInPlace(target.form);
  showTicks();
});

function filterInPlace(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.pushState(null, "", query.size ? `/?${query}` : "/");
  addEventListener("popstate", () => location.reload(), { once: true });
  load(location.href);
}

localTimes(document);
for (const log of document.querySelectorAll("[data-follow]")) log.scrollTop = log.scrollHeight;
if ("live" in main.dataset) setTimeout(keepFresh, EVERY_MS);
