// What the other modules need to know about the page and the service behind it.
export const root = new URL(document.querySelector("[name=upperhand-root]").content, location);

export const ask = (url, options) => fetch(url, { signal: AbortSignal.timeout(15000), ...options });

// A double click must act once. So after a press, no button works until its work is done and a
// second click would have come, and only then does the page change under the pointer.
const DOUBLE_CLICK_MS = 450;
export let busy = false;

export async function once(work) {
  const buttons = document.querySelectorAll("button");
  const mark = (state) => {
    busy = state;
    for (const button of buttons) button.ariaDisabled = state ? "true" : null;
  };
  mark(true);
  const [outcome] = await Promise.allSettled([
    work?.(),
    new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS)),
  ]);
  mark(false);
  return outcome.value;
}

// The browser counts the clicks of a slower double click too, even across pages.
addEventListener(
  "click",
  (event) => {
    const pressed = event.target.closest("button");
    const repeated = event.detail > 1 && pressed && !pressed.matches("[data-add]");
    if (!pressed || !(busy || repeated)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

export function leaveFor(url) {
  busy = true;
  location.assign(url);
}
addEventListener("pageshow", () => (busy = false));
