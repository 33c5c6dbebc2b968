"""Every page, light and dark, wide and on a phone, by keyboard and through axe-core."""

from axe_playwright_python.sync_playwright import Axe

from tests.dashboard.visitor import play

LOOKS = (("light", 1200), ("dark", 390))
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
  note(document.activeElement);
  addEventListener('focusin', ({ target }) => note(target));
  return unreached.size;
}"""


def faults(tab):
    found = []
    tab.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
    for _ in range(tab.evaluate(_NOTE_FOCUS) + 4):
        if not tab.evaluate("unreached.size"):
            break
        tab.keyboard.press("Tab")
    found += tab.evaluate("[...unreached].map((each) => `no focus: ${each.outerHTML}`)")
    tab.keyboard.press("Escape")  # closes a menu, which hides what is under it
    for scheme, width in LOOKS:
        tab.emulate_media(color_scheme=scheme)
        tab.set_viewport_size({"width": width, "height": 800})
        if tab.evaluate("document.documentElement.scrollWidth") > width:
            found.append(f"wider than {width}")
        for fault in Axe().run(tab.page).response["violations"]:
            if fault["impact"] in ("serious", "critical"):
                found.append((scheme, fault["id"], [node["html"] for node in fault["nodes"][:3]]))
    return found


def test_every_page_is_accessible(local, tab):
    arms = ["plain", "bold", "very" * 40, *"defghi"]
    experiment = local.create(arms, policy="uniform", holdout=0.1, segments=["mobile"])
    play(experiment, {"bold": 0.9, "plain": 0.3}, 1000, segment="mobile")
    experiment.act("disable", "d")
    local.advance(8 * 86400)
    here = f"/dashboard{experiment.path}"
    found = {}
    for path in ("/", here, f"{here}/code", f"{here}/delete", "/dashboard/nowhere"):
        tab.open(path)
        found[path] = faults(tab)

    tab.open("/dashboard/keys")
    tab.field("Name").fill("newsroom")
    tab.keyboard.press("Enter")
    tab.locator(".fresh").wait_for()
    found["a new key"] = faults(tab)
    tab.open("/dashboard/new")
    tab.field("Experiment name").press("Enter")
    tab.locator(".mistake").wait_for()
    found["a refused form"] = faults(tab)
    tab.context.clear_cookies()
    tab.open("/")
    found["sign in"] = faults(tab)
    assert {where: each for where, each in found.items() if each} == {}
