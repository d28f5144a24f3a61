// Keeps the parts marked data-live up to date, by asking for the same page again. All else works without it.
const EVERY_MS = 1000;
const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

function decorate(part) {
  const format = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hour12: false };
  for (const time of part.querySelectorAll("time[data-local]")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, format);
  }
  for (const log of part.querySelectorAll("[data-follow]")) log.scrollTop = log.scrollHeight;
}

// Whoever is reading keeps their focus and their place.
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement.id : "";
  const scrolled = [...part.querySelectorAll("pre[id]")]
    .filter((box) => !("follow" in box.dataset) || box.scrollHeight - box.scrollTop - box.clientHeight > 8)
    .map((box) => [box.id, box.scrollLeft, box.scrollTop]);
  served.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  decorate(part);
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(document.getElementById("source")?.href ?? location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  document.title = page.title;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    const isBeingCopied = !selection.isCollapsed && part.contains(selection.anchorNode);
    if (served.get(fresh.id) !== fresh.innerHTML && !isBeingCopied) replace(part, fresh);
  }
}

async function keepFresh() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepFresh, EVERY_MS);
}

decorate(document);
if (served.size) setTimeout(keepFresh, EVERY_MS);
