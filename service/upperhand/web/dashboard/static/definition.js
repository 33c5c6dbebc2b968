// The form of a definition: its goals, its rows, and the fields that only some choices need.
import { once } from "./page.js";

const form = document.getElementById("definition");
let rows = Date.now(); // ids that no stored row has

function addRow(list, after = list.querySelector("ul").lastElementChild) {
  const html = list.querySelector("template").innerHTML.replaceAll("ROW", rows++);
  if (after) after.insertAdjacentHTML("afterend", html);
  else list.querySelector("ul").innerHTML = html;
  return after?.nextElementSibling ?? list.querySelector("li");
}

async function changeRows({ target }) {
  const list = target.closest("[data-list]");
  if (target.matches("[data-add]")) {
    addRow(list).querySelector("input").focus();
    showWhatApplies();
  } else if (target.matches("[data-remove]")) {
    const row = target.closest("li");
    row.classList.add("leaving");
    await once();
    row.remove();
    list.querySelector("[data-add]").focus();
  }
}

function pasteNames(event) {
  const names = event.clipboardData.getData("text").split(/[\r\n]+/).filter((name) => name.trim());
  let row = event.target.closest("[data-list] li");
  if (names.length < 2 || event.target !== row?.querySelector("input")) return;
  event.preventDefault();
  for (const [at, name] of names.entries()) {
    if (at) row = addRow(row.closest("[data-list]"), row);
    row.querySelector("input").value = name;
  }
  showWhatApplies();
}

// A goal fills in its settings, and leaves alone those that were typed by hand.
const byHand = new Set();
function applyGoal({ target }) {
  if (!target.dataset.preset) return byHand.add(target.name.replace(/\.unit$/, ""));
  for (const [name, value] of Object.entries(JSON.parse(target.dataset.preset))) {
    const input = form.querySelector(`[name="${name}"]`);
    const shown = !input.closest(`[data-unless~="goal=${target.value}"]`);
    if (shown && byHand.has(name.replace(/\.unit$/, ""))) continue;
    if (input.type === "checkbox") input.checked = value === "on";
    else input.value = value;
  }
}

// data-when and data-unless list conditions such as "goal=revenue", of which any may hold.
function showWhatApplies() {
  const values = new FormData(form);
  const holds = (conditions) =>
    conditions.split(" ").some((each) => values.get(each.split("=")[0]) === each.split("=")[1]);
  for (const part of form.querySelectorAll("[data-when], [data-unless]")) {
    const { when, unless } = part.dataset;
    part.hidden = when ? !holds(when) : holds(unless);
  }
}

if (form) {
  form.addEventListener("click", changeRows);
  form.addEventListener("paste", pasteNames);
  form.addEventListener("change", (event) => {
    applyGoal(event);
    if (event.target.matches("select, [type=radio], [type=checkbox]")) showWhatApplies();
  });
  const goal = form.querySelector("[data-preset]:checked");
  if (goal && !goal.defaultChecked) applyGoal({ target: goal }); // chosen before this had loaded
  showWhatApplies();
}
