"""Every page, light and dark, wide and on a phone, by keyboard and through axe-core."""

from axe_playwright_python.sync_playwright import Axe

from tests.dashboard.visitor import play

AXE = Axe().axe_script
_BY_LOOK = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
LOOKS = (("light", 1200, {}), ("dark", 390, {"runOnly": _BY_LOOK}))
_NOTE_FOCUS = """() => {
  const controls = 'a[href], button:enabled, input, select, textarea, summary, [tabindex="0"]';
  const spare = (each) => each.type === 'radio' && !each.checked;  // arrow keys reach those
  window.unreached = new Set([...document.querySelectorAll(controls)]
    .filter((each) => each.checkVisibility() && !spare(each)));
  const note = (target) => {
    if (target.matches('summary')) target.parentElement.open = true;  // a menu closes by itself
    const ringed = (each) => getComputedStyle(each).outlineStyle !== 'none';
    if ([target, target.parentElement].some(ringed)) unreached.delete(target);
  };
  addEventListener('focusin', ({ target }) => note(target));
  document.activeElement.blur();
  document.querySelector('.skip').focus({ focusVisible: true });
  return unreached.size;
}"""


def faults(tab):
    found = []
    tab.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
    for _ in range(tab.evaluate(_NOTE_FOCUS)):
        tab.keyboard.press("Tab")
    found += tab.evaluate("[...unreached].map((each) => `no focus: ${each.outerHTML}`)")
    tab.keyboard.press("Escape")  # closes a menu, which hides what is under it
    tab.evaluate(AXE)
    for scheme, width, rules in LOOKS:
        tab.emulate_media(color_scheme=scheme)
        tab.set_viewport_size({"width": width, "height": 800})
        if tab.evaluate("document.documentElement.scrollWidth") > width:
            found.append(f"wider than {width}")
        options = {"resultTypes": ["violations"], **rules}
        for fault in tab.evaluate("(options) => axe.run(options)", options)["violations"]:
            if fault["impact"] in ("serious", "critical"):
                found.append((scheme, fault["id"], [node["html"] for node in fault["nodes"][:3]]))
    return found


def test_every_page_is_accessible(local, tab):
    arms, metrics = ["plain", "bold", "very" * 40, *"defghi"], [{"event": "complaint"}]
    settings = {"holdout": 0.1, "segments": ["mobile"], "metrics": metrics}
    experiment = local.create(arms, policy="contextual", **settings)
    play(experiment, {"bold": 0.9, "plain": 0.3}, 500, segment="mobile")
    experiment.act("disable", "d")
    catalog = local.create([], catalog=True, holdout=0.1, metrics=metrics)
    local.ok("PATCH", f"{catalog.path}/arms", {"put": arms[:3]})
    catalog.rewards(catalog.rank(3, user_id="u1") + catalog.rank(3) + catalog.rank(3))
    small = local.create("AB", metrics=metrics)
    local.advance(8 * 86400)
    here, found = f"/dashboard{experiment.path}", {}
    for path in (
        *("/", here, f"{here}/code", f"{here}/delete", "/dashboard/nowhere"),
        *(f"/dashboard{catalog.path}", f"/dashboard{small.path}/edit"),
    ):
        tab.open(path)
        found[path] = faults(tab)

    for path, label, typed, answer in (
        ("/dashboard/keys", "Name", "newsroom", ".fresh"),
        ("/dashboard/users", "User id", "u1", "#record h2"),
        ("/dashboard/new", "Experiment name", "a bad name", ".mistake"),
    ):
        tab.open(path)
        tab.field(label).fill(typed)
        tab.keyboard.press("Enter")
        tab.locator(answer).wait_for()
        found[path] = faults(tab)
    tab.context.clear_cookies()
    tab.open("/")
    found["sign in"] = faults(tab)
    assert {where: each for where, each in found.items() if each} == {}
