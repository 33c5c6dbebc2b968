// Sends every form without leaving its page, so that nothing typed is lost to a refusal, an outage
// or an ended session. The service answers {see}, {show} or {refused, detail, mistakes, inputs}.
import { localize, refresh } from "./live.js";
import { ask, busy, leaveFor, once } from "./page.js";

const trouble = document.getElementById("trouble");
const dialog = document.getElementById("sign-in-again");
const UNANSWERED = {
  detail: "The service did not answer, so this may not have been done. Nothing here is lost: try again.",
};
let interrupted; // the form and button to send again after signing in

async function post(form, button) {
  const url = button?.hasAttribute("formaction") ? button.formAction : form.action;
  const body = new URLSearchParams(new FormData(form, button));
  const response = await ask(url, { method: "POST", body, headers: { "Upperhand-Form": "1" } });
  const answer = await response.json();
  if (answer.see) return { see: new URL(answer.see, url) };
  return "show" in answer || "detail" in answer ? answer : UNANSWERED;
}

async function send(form, button) {
  const answer = (await once(() => post(form, button))) ?? UNANSWERED;
  clearMistakes();
  const signsIn = form.elements.namedItem("key");
  if (answer.refused === "unauthorized" && !signsIn) {
    interrupted = [form, button];
    dialog.showModal();
  } else if (answer.show) {
    showPart(answer.show);
    if (form.hasAttribute("data-clears")) form.reset();
  } else if (!answer.see) {
    showMistakes(form, answer);
  } else if (dialog?.contains(form)) {
    form.reset();
    dialog.close();
    await send(...interrupted);
  } else if (form.id === "act") {
    await refresh(); // in place, which keeps the search, the page of arms and the focus
  } else {
    leaveFor(answer.see);
  }
}

function showPart(html) {
  const part = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
  localize(part);
  document.getElementById(part.id).replaceWith(part);
  part.focus();
}

function clearMistakes() {
  trouble.hidden = true;
  for (const note of document.querySelectorAll(".mistake")) note.remove();
  for (const input of document.querySelectorAll("[aria-errormessage]")) {
    input.removeAttribute("aria-invalid");
    input.removeAttribute("aria-errormessage");
  }
}

function showMistakes(form, { refused, detail, mistakes = {}, inputs = {} }) {
  for (const [name, value] of Object.entries(inputs)) form.elements[name].value = value;
  // The page's own message line cannot be seen behind the dialog.
  if (dialog?.contains(form) && detail) [mistakes, detail] = [{ key: detail }, ""];
  const kept = refused === "unavailable" && form.id === "definition";
  trouble.textContent = kept ? `${detail} What you typed is still here.` : detail;
  trouble.hidden = !detail;
  for (const [name, text] of Object.entries(mistakes)) mark(document.getElementById(name), text);
  form.querySelector("[aria-errormessage]")?.focus();
}

function mark(input, text) {
  const note = document.createElement("p");
  Object.assign(note, { className: "mistake", id: `${input.id}-mistake`, textContent: text });
  note.role = "alert";
  input.closest(".field").append(note);
  input.setAttribute("aria-invalid", "true");
  input.setAttribute("aria-errormessage", note.id);
  reveal(input);
}

function reveal(element) {
  for (let around = element; around; around = around.parentElement) {
    around.hidden = false;
    if (around.matches("details")) around.open = true;
  }
}

addEventListener("submit", (event) => {
  if (event.target.method !== "post" || event.target.hasAttribute("data-download")) return;
  event.preventDefault();
  if (!busy) send(event.target, event.submitter);
});
dialog?.querySelector("[data-close]").addEventListener("click", () => dialog.close());

// A link may carry the key after #key=, which browsers never send, so no log sees it.
function followFragment() {
  const fragment = location.hash.slice(1);
  if (!fragment.startsWith("key=")) return reveal(document.getElementById(fragment));
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("sign-in");
  if (!form) return;
  form.elements.key.value = decodeURIComponent(fragment.slice("key=".length));
  form.requestSubmit();
}
addEventListener("hashchange", followFragment);
followFragment();
