// Users' text reaches the page only through textContent, or Plotly strings escaped in Python.
const byId = (id) => document.getElementById(id);
const { figures, events } = JSON.parse(byId("data").textContent);
const PAGE_SIZE = 8;
const TICK_SPACING = 115; // pixels
const CONFIG = { responsive: true, displayModeBar: false, showTips: false, doubleClick: false };

// Charts

function levelAxis(levels) {
  const logs = [0.5, 1.5, ...levels].filter((y) => y !== null).map((y) => Math.log10(Math.max(y, 1e-3)));
  const low = logs.reduce((a, b) => Math.min(a, b));
  const high = logs.reduce((a, b) => Math.max(a, b));
  const span = high - low;
  return { "yaxis2.range": [low - 0.04 * span, high + 0.08 * span] };
}

function timeAxis(chart, line, [left, right]) {
  const count = Math.max(2, Math.floor((chart.clientWidth - 88) / TICK_SPACING));
  const step = (right - left) / count;
  const ticks = [];
  for (let i = 0; i < count; i++) {
    const tick = line.x.findIndex((x) => x >= left + (i + 0.4) * step);
    const isClear = !ticks.length || line.x[tick] - line.x[ticks.at(-1)] > 0.7 * step;
    if (tick >= 0 && isClear) ticks.push(tick);
  }
  return {
    range: [left, right],
    tickvals: ticks.map((i) => line.x[i]),
    ticktext: ticks.map((i) => line.text[i].replace(" ", "<br>")),
  };
}

// Plotly knows the rows only as numbers, so each new view needs its own time stamps.
function view(chart, range) {
  const line = chart.data[0];
  const axis = Object.entries(timeAxis(chart, line, range));
  const changes = Object.fromEntries(axis.map(([key, value]) => [`xaxis.${key}`, value]));
  if (timelines.includes(chart)) {
    const first = line.x.findLastIndex((x) => x <= range[0]);
    const levels = line.y.filter((_, i) => i >= first && (i === 0 || line.x[i - 1] < range[1]));
    Object.assign(changes, levelAxis(levels));
  }
  return Plotly.relayout(chart, changes);
}

async function draw(chart, figure, zoom) {
  const { data, layout } = structuredClone(figure);
  for (const trace of data) {
    if (!trace.x) Object.assign(trace, { x: data[0].x, text: data[0].text });
  }
  const whole = figure.layout.xaxis.range;
  if (zoom) Object.assign(layout.xaxis, timeAxis(chart, data[0], whole));
  chart.style.height = `${layout.height}px`;
  await Plotly.newPlot(chart, data, layout, zoom ? CONFIG : { ...CONFIG, doubleClick: "reset" });
  if (!zoom) return;
  chart.on("plotly_doubleclick", () => zoom(whole));
  chart.on("plotly_relayout", (change) => {
    if (change.autosize) view(chart, chart.layout.xaxis.range);
    else if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) zoom(chart.layout.xaxis.range);
  });
}

const timelines = [byId("index"), byId("drift")];
const wholeRun = figures.index.layout.xaxis.range;

function zoomTimelines([left, right]) {
  const range = [Math.max(left, wholeRun[0]), Math.min(right, wholeRun[1])];
  if (range[0] >= range[1]) return zoomTimelines(wholeRun);
  byId("show-all").disabled = range[0] === wholeRun[0] && range[1] === wholeRun[1];
  return Promise.all(timelines.filter((chart) => chart.data).map((chart) => view(chart, range)));
}

// Events

const ORDERS = {
  size: (a, b) => (b.size ?? 0) - (a.size ?? 0) || a.number - b.number,
  time: (a, b) => a.number - b.number,
  latest: (a, b) => b.number - a.number,
};
events.forEach((event, i) => (event.number = i + 1));
let listed = events.toSorted(ORDERS.size);
let selected = listed[0];
let firstListed = 0;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const grouped = (count) => count.toLocaleString("en");
const began = (event) => event.began ?? "before this report";
const amount = (text) => Number(text.replaceAll(",", ""));

function causeBars(event) {
  const strongest = amount(event.causes[0]?.[1] ?? "0");
  const leading = event.causes.slice(0, 3).filter(([, size]) => amount(size) >= strongest / 10);
  const bars = leading.map(([name, size]) => {
    const bar = element("div", "cause", element("span", "", name), element("span", "", size));
    bar.style.setProperty("--share", `${(100 * amount(size)) / strongest}%`);
    return bar;
  });
  return event.byDeviation ? [...bars, element("div", "note", "by deviation")] : bars;
}

function tableRow(event) {
  const until = event.ongoing ? "ongoing" : event.end > event.start ? event.ended : "";
  const row = element(
    "tr", "",
    element("td", "number", grouped(event.number)),
    element("td", "", began(event), element("div", "note", until)),
    element("td", "number", event.rebaseline ? "" : grouped(event.end - event.start + 1)),
    element("td", "number", event.peak ?? ""),
    element("td", "", ...(event.rebaseline ? ["Re-baseline"] : causeBars(event))),
  );
  row.tabIndex = 0;
  row.setAttribute("aria-current", event === selected);
  row.onclick = () => reveal(event);
  row.addEventListener("keydown", ({ key }) => key === "Enter" && reveal(event));
  return row;
}

function list(first) {
  firstListed = first;
  const page = listed.slice(first, first + PAGE_SIZE);
  byId("events").tBodies[0].replaceChildren(...page.map(tableRow));
  byId("pages").hidden = listed.length <= PAGE_SIZE;
  byId("page-range").textContent =
    `${grouped(first + 1)} to ${grouped(first + page.length)} of ${grouped(listed.length)}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= listed.length;
}

function explanation(event, figure) {
  if (event.rebaseline) return "From here on, the monitor took the latest rows as normal.";
  const notes = [];
  if (!figure) notes.push(`${event.causes.map((cause) => cause.join(": ")).join("; ")}.`);
  else if (event.began === null) notes.push("The sensors behind it, from this report's first row.");
  else notes.push("The sensors behind its first alarms, strongest first, from before it began.");
  if (figure && event.end > figure.layout.xaxis.range[1]) notes.push("It goes on past the right edge.");
  if (event.byDeviation) {
    notes.push("No single sensor explains it, so they are ranked by standard deviations from normal.");
  }
  return notes.join(" ");
}

async function select(event) {
  selected = event;
  const place = listed.indexOf(event);
  const hadFocus = byId("events").contains(document.activeElement);
  list(place - (place % PAGE_SIZE));
  if (hadFocus) byId("events").tBodies[0].rows[place % PAGE_SIZE].focus({ preventScroll: true });
  const figure = figures[`event ${event.number}`];
  const chart = byId("event");
  byId("event-title").textContent = `Event ${grouped(event.number)}: ${began(event)}`;
  byId("event-note").textContent =
    `${explanation(event, figure)} To mark it, use the id ${event.id}, and not its number here.`;
  byId("untraced").hidden = Boolean(figure || event.rebaseline);
  chart.hidden = !figure;
  if (figure) await draw(chart, figure, (range) => view(chart, range));
  else Plotly.purge(chart);
}

async function reveal(event) {
  await select(event);
  byId("detail").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function locateSelected() {
  const margin = Math.max(100, selected.end - selected.start, (wholeRun[1] - wholeRun[0]) / 1000);
  zoomTimelines([selected.start - margin, selected.end + margin]);
  byId("index").scrollIntoView({ block: "center", behavior: "smooth" });
}

// Start

const paint = () => new Promise((resolve) => setTimeout(resolve));
await draw(byId("index"), figures.index, zoomTimelines);
await paint();
if (events.length) {
  await select(selected);
  byId("order").onchange = ({ target }) => {
    listed = events.toSorted(ORDERS[target.value]);
    list(0);
  };
  byId("previous").onclick = () => list(firstListed - PAGE_SIZE);
  byId("next").onclick = () => list(firstListed + PAGE_SIZE);
  byId("locate").onclick = locateSelected;
  byId("index").on("plotly_click", ({ points: [{ x }] }) => {
    const event = events.find(({ start, end }) => start <= x && x <= end);
    if (event) reveal(event);
  });
}
await paint();
await draw(byId("drift"), figures.drift, zoomTimelines);
await draw(byId("scores"), figures.scores);
byId("show-all").onclick = () => zoomTimelines(wholeRun);
document.body.dataset.ready = "true";
