// All text from the session goes in through `textContent`, so none of it can become markup.
const { title, about, steps } = JSON.parse(document.getElementById("data").textContent);
const LANE_HEIGHT = 24;
const EDGE = 8; // half the slider's thumb, so that the lanes line up with it
const ITEMS_SHOWN = 200;
const LANES = { person: "People", host: "Host", agent: "Agent", tool: "Tools", frame: "Frames" };

const byId = (id) => document.getElementById(id);
const lanes = Object.keys(LANES).filter((lane) => lane !== "frame" || steps.some((s) => s.lane === lane));
const slider = byId("slider");
const canvas = byId("lanes");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndClock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

const rows = steps.map((step, index) => {
  const cells = [step.seq, clock.format(step.at), step.who, step.text.slice(0, 300)];
  const row = element("li", step.lane, ...cells.map((text) => element("span", "", text)));
  row.classList.toggle("trouble", step.trouble);
  row.addEventListener("click", () => show(index));
  return row;
});

function drawLanes(current) {
  const [width, height, scale] = [canvas.clientWidth, lanes.length * LANE_HEIGHT, devicePixelRatio];
  canvas.width = width * scale;
  canvas.height = height * scale;
  const pen = canvas.getContext("2d");
  const palette = getComputedStyle(document.body);
  const fill = (colour, ...box) => {
    pen.fillStyle = palette.getPropertyValue(`--${colour}`);
    pen.fillRect(...box);
  };
  const pitch = (width - 2 * EDGE) / Math.max(1, steps.length - 1);
  const size = Math.max(1.5, Math.min(10, pitch - 2));
  const mark = (step, index, colour) =>
    fill(colour, EDGE + index * pitch - size / 2, lanes.indexOf(step.lane) * LANE_HEIGHT + 5, size, 14);
  pen.scale(scale, scale);
  lanes.forEach((_, row) => fill("wash", 0, row * LANE_HEIGHT + 2, width, LANE_HEIGHT - 4));
  steps.forEach((step, index) => mark(step, index, step.lane));
  // Last, so that a crowd of other events does not hide them.
  steps.forEach((step, index) => step.kind === "approval" && mark(step, index, "approval"));
  steps.forEach((step, index) => step.trouble && mark(step, index, "trouble"));
  fill("ink", EDGE + current * pitch - 1, 0, 2, height);
}

function showMoment(current) {
  let state = {};
  const items = new Map();
  for (const step of steps.slice(0, current + 1)) {
    state = step.state ?? state;
    for (const item of step.items ?? []) items.set(item.order, item);
  }
  byId("state").replaceChildren(
    ...Object.entries(state).flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]),
  );
  const newest = [...items.values()].sort((a, b) => a.order - b.order).slice(-ITEMS_SHOWN);
  const journal = byId("journal");
  journal.replaceChildren(
    ...newest.map((item) => element("li", item.kind, element("b", "", item.label), element("p", "", item.text))),
  );
  journal.scrollTop = journal.scrollHeight;
}

function show(wanted) {
  const current = Math.max(0, Math.min(steps.length - 1, wanted));
  const step = steps[current];
  slider.value = current;
  slider.setAttribute("aria-valuetext", `${step.who} ${step.text.slice(0, 100)}`);
  const heading = [step.seq, dayAndClock.format(step.at), step.who].filter(Boolean).join(" · ");
  byId("now").replaceChildren(element("b", "", `${heading}\n`), step.text);
  const [timeline, row] = [byId("timeline"), rows[current]];
  timeline.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "step");
  const offset = row.offsetTop - timeline.scrollTop;
  if (offset < 0 || offset > timeline.clientHeight - row.offsetHeight) {
    timeline.scrollTop = row.offsetTop - timeline.clientHeight / 2;
  }
  drawLanes(current);
  showMoment(current);
}

function nextTrouble() {
  const later = steps.findIndex((step, index) => step.trouble && index > slider.valueAsNumber);
  return later >= 0 ? later : steps.findIndex((step) => step.trouble);
}

document.title = `${title} · Moorage replay`;
byId("title").textContent = title;
byId("about").textContent = about;
byId("lane-names").append(...lanes.map((lane) => element("div", lane, LANES[lane])));
for (const row of rows) byId("timeline").append(row);
canvas.style.height = `${lanes.length * LANE_HEIGHT}px`;
slider.max = steps.length - 1;
slider.addEventListener("input", () => show(slider.valueAsNumber));
byId("back").addEventListener("click", () => show(slider.valueAsNumber - 1));
byId("forward").addEventListener("click", () => show(slider.valueAsNumber + 1));
byId("trouble").addEventListener("click", () => show(nextTrouble()));
byId("trouble").disabled = !steps.some((step) => step.trouble);
canvas.addEventListener("click", (click) =>
  show(Math.round(((click.offsetX - EDGE) / (canvas.clientWidth - 2 * EDGE)) * (steps.length - 1))),
);
addEventListener("resize", () => drawLanes(slider.valueAsNumber));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawLanes(slider.valueAsNumber));
show(steps.length - 1);
