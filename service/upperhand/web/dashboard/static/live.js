// Keeps the page current by fetching it again. When that fails, the page says so and goes grey.
import { ask, busy, root } from "./page.js";
import { patch } from "./patch.js";

const main = document.querySelector("main");
const light = document.getElementById("live");
const notice = document.getElementById("stale");
const parts = new Map();
const PART_MS = 10000; // how long a costly part is kept
const SLOW_MS = 5000; // a refresh that takes longer leaves figures that are no longer live
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const seconds = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const isOn = () => light.ariaPressed === "true";
let updated = new Date();
let latest = 0; // numbers the requests, so that a slow answer cannot replace a newer one

// Fills in what only the browser knows.
export function localize(part) {
  for (const time of part.querySelectorAll("time")) {
    const axis = time.closest(".x-axis");
    const date = new Date(time.dateTime);
    const today = axis && Date.now() - new Date(axis.firstElementChild.dateTime) < 864e5 / 2;
    time.textContent = (today ? seconds : clock).format(date);
  }
  for (const address of part.querySelectorAll("[data-service]")) {
    address.textContent = root.href.replace(/\/$/, "");
  }
  for (const holder of part.querySelectorAll("[data-part]")) {
    holder.innerHTML = parts.get(holder.dataset.part)?.html ?? holder.innerHTML;
  }
  const colors = JSON.parse(part.querySelector("[data-colors]")?.dataset.colors ?? "[]");
  for (const mark of part.querySelectorAll("[data-color-of]")) {
    mark.classList.add(`c${colors.indexOf(mark.dataset.colorOf) + 1}`);
  }
}

// Costly parts, such as each row's verdict in a long list, are fetched seldom and only near the view.
async function loadParts() {
  for (const holder of main.querySelectorAll("[data-part]")) {
    const address = holder.dataset.part;
    const known = parts.get(address) ?? { at: 0 };
    const { top, bottom } = holder.getBoundingClientRect();
    const near = holder.isConnected && bottom >= 0 && top < 1.5 * innerHeight;
    if (!near || Date.now() - known.at < PART_MS) continue;
    parts.set(address, { ...known, at: Date.now() });
    const answer = await ask(address).then((got) => got.json()).catch(() => ({}));
    parts.get(address).html = answer.show;
    localize(holder.parentNode);
  }
}

async function fetchPage() {
  const response = await ask(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A proxy may answer for a service that is restarting, with any status.
  const ours = page.querySelector("[name=upperhand-root]");
  if (!ours || response.status >= 500) throw new Error(response.statusText);
  return page;
}

export async function refresh() {
  const number = ++latest;
  const slow = setTimeout(show, SLOW_MS, true);
  const page = await fetchPage().catch(() => null);
  clearTimeout(slow);
  if (number !== latest || busy) return;
  if (!page) return show(true);
  if (document.querySelector("dialog[open]")) return;
  // Signed out, deleted, or back after an outage.
  if (page.title !== document.title) return location.reload();
  localize(page);
  patch(main, page.querySelector("main"));
  updated = new Date();
  show(false);
  loadParts();
}

function show(stale) {
  const waiting = main.classList.contains("slim"); // a problem page has no figures to doubt
  document.body.classList.toggle("stale", stale);
  light.textContent = stale ? "Reconnecting" : isOn() ? "Live" : "Frozen";
  notice.hidden = !stale || waiting;
  notice.textContent = `Not live: these figures are from ${seconds.format(updated)}. Trying again.`;
}

async function tick() {
  const started = performance.now();
  if (isOn() && !document.hidden) await refresh();
  // A page that is slow to make is asked for less often.
  const took = document.body.classList.contains("stale") ? 0 : performance.now() - started;
  setTimeout(tick, Math.min(Math.max(2000, 10 * took), 20000));
}

// Searching, sorting and paging change the address, and the page follows in place.
let typing;
function view(query, delay = 0) {
  history.replaceState(null, "", query);
  clearTimeout(typing);
  typing = setTimeout(refresh, delay);
}

function filterBy(form) {
  view(`?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`, 200);
}

function filter(event) {
  const form = event.target.closest("form[data-view]");
  if (!form) return;
  event.preventDefault();
  filterBy(form);
}

localize(main);
if (light) {
  addEventListener("input", filter);
  addEventListener("submit", filter);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[data-view][href]");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    view(link.href);
    link.closest("section, main").scrollIntoView({ block: "start" });
  });
  light.addEventListener("click", () => {
    light.ariaPressed = String(!isOn());
    show(false);
    if (isOn()) refresh();
  });
  addEventListener("visibilitychange", () => !document.hidden && isOn() && refresh());
  if (main.classList.contains("slim")) show(true);
  const search = main.querySelector("[type=search]");
  if (search?.value !== search?.defaultValue) filterBy(search.form); // typed before this had loaded
  loadParts();
  setTimeout(tick, 2000);
}
