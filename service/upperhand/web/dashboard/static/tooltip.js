// Shows a chart's figures for the period under the pointer, from what report/charts.py lays out.
const tip = document.body.appendChild(document.createElement("div"));
Object.assign(tip, { className: "tooltip", hidden: true });

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function show({ target, clientX, clientY }) {
  const chart = target.closest?.("[data-reading]");
  tip.hidden = !chart;
  if (!chart) return;
  const { ends, starts, decisions, series } = JSON.parse(chart.closest("#charts").dataset.readings);
  const { left, width } = chart.getBoundingClientRect();
  const along = (100 * (clientX - left)) / width;
  const at = ends.filter((end) => end < along).slice(0, ends.length - 1).length;
  const title = `${new Date(starts[at]).toLocaleString()} · ${decisions[at]}`;
  tip.replaceChildren(element("small", { textContent: title }));
  for (const { label, color, [chart.dataset.reading]: values } of series) {
    if (!values.length) continue;
    tip.appendChild(element("p")).append(
      element("i", { className: `dot c${color}` }),
      element("bdi", { textContent: label }),
      element("b", { textContent: values[at] }),
    );
  }
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(Math.min(clientX + 14, room), 8)}px`;
  tip.style.top = `${Math.max(clientY - tip.offsetHeight - 14, 8)}px`;
}

addEventListener("pointermove", show);
addEventListener("pointerdown", show);
addEventListener("scroll", () => (tip.hidden = true));
