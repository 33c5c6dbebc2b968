// Closes the open menu, and copies code.
for (const type of ["click", "keyup"]) {
  addEventListener(type, ({ target, key }) => {
    const menu = document.querySelector(".menu[open]");
    if (menu && (key === "Escape" || !menu.contains(target))) menu.open = false;
  });
}

addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Only pages on HTTPS or localhost have a clipboard. Elsewhere the text is left selected.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(code.textContent);
  target.textContent = "Copied";
});
