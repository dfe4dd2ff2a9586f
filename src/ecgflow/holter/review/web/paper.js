// The strip, in millimetres of ECG paper; without an ECG, the intervals. And the time around it.

import { $, clamp, clock, line, svg, ticks } from "./draw.js";
import { state } from "./state.js";

// The calibration pulse stands in the margin.
const [MARGIN, WIDTH, TOP, HEIGHT, FOOT, CONTEXT_HEIGHT] = [10, 250, 9, 55, 8, 13];
const DOUBTFUL = 0.7;

const across = (time) => MARGIN + ((time - state.start) / state.width) * WIDTH;
const inView = (time) => time >= state.start && time <= state.start + state.width;
const text = (x, y, content, anchor = "middle", more = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...more }, content);
const upright = (x, y1, y2, more = {}) => svg("line", { x1: x, x2: x, y1, y2, ...more });

function band(place, start, end, y, height, name) {
  const [left, right] = [start, end].map((time) => clamp(place(time), MARGIN, MARGIN + WIDTH));
  return right > left && svg("rect", { class: name, x: left, y, width: right - left, height });
}

// How far along a drawing's time axis the pointer is, from 0 to 1.
export function share(event, drawing) {
  const { left, width } = drawing.getBoundingClientRect();
  return clamp((((event.clientX - left) / width) * (MARGIN + WIDTH) - MARGIN) / WIDTH, 0, 1);
}

function grid(step) {
  const offset = ((state.start / state.width) * WIDTH) % step;
  let path = "";
  for (let x = (step - offset) % step; x <= WIDTH; x += step)
    path += `M${MARGIN + x} ${TOP}v${HEIGHT}`;
  for (let y = 0; y <= HEIGHT; y += step) path += `M${MARGIN} ${TOP + y}h${WIDTH}`;
  return path;
}

function ecg({ leads, step }) {
  const parts = [
    svg("rect", { class: "sheet", x: MARGIN, y: TOP, width: WIDTH, height: HEIGHT }),
    svg("path", { class: "fine", d: grid(1) }),
    svg("path", { class: "bold", d: grid(5) }),
  ];
  const { leads: names, in_millivolts, centres } = state.overview;
  leads.forEach((values, lead) => {
    const zero = TOP + (HEIGHT * (lead + 0.5)) / leads.length + centres[lead] * state.gain;
    const down = (value) => clamp(zero - value * state.gain, TOP, TOP + HEIGHT);
    const d = line(values, (i) => across(state.start + i * step), down);
    const pulse = `M1 ${down(0)}h1.5V${down(1)}h5V${down(0)}h1.5`;
    parts.push(
      svg("path", { class: "trace lead", d }),
      in_millivolts && svg("path", { class: "trace", d: pulse }),
      text(0.5, down(0) + 3.5, names[lead].slice(0, 7), "start"),
    );
  });
  return parts;
}

function intervalScale(beats, top, height) {
  const ceiling = Math.ceil(2 * Math.max(1, ...beats.map((beat) => beat.rr_s ?? 0))) / 2;
  return [ceiling, (seconds) => top + height * (1 - seconds / ceiling)];
}

function tachogram(beats) {
  const [ceiling, down] = intervalScale(beats, TOP, HEIGHT);
  const parts = [];
  for (let level = 0; level < ceiling + 0.01; level += Math.ceil(ceiling / 2) / 4) {
    parts.push(
      svg("path", { class: "level", d: `M${MARGIN} ${down(level)}h${WIDTH}` }),
      text(MARGIN - 1, down(level) + 1, `${level} s`, "end", { class: "axis" }),
    );
  }
  const d = line(
    beats.map((beat) => beat.rr_s),
    (i) => across(beats[i].time_s),
    down,
  );
  const dots = beats
    .filter((beat) => beat.rr_s !== null)
    .map(({ label, time_s, rr_s }) =>
      svg("circle", {
        class: label,
        fill: "currentColor",
        cx: across(time_s),
        cy: down(rr_s),
        r: 0.7,
      }),
    );
  return [...parts, svg("path", { class: "trace", d }), ...dots];
}

function marks(beats) {
  const crowded = beats.length > 55;
  return beats.flatMap((beat, i) => {
    const [x, gap] = [across(beat.time_s), (beat.rr_s / state.width) * WIDTH];
    const doubt = beat.confidence > 0 && beat.confidence < DOUBTFUL ? "?" : "";
    const kind = `beat ${beat.label}${beat.reviewed ? " reviewed" : beat.confidence ? "" : " unread"}`;
    const plain = crowded && beat.label === "N" && !doubt;
    const mark = svg(
      "g",
      { class: kind, "data-time": beat.time_s },
      plain
        ? svg("rect", { x: x - 0.7, y: 3, width: 1.4, height: 1.4 })
        : [
            svg("rect", { x: x - 2.1, y: 0.4, width: 4.2, height: 4.4, rx: 0.8 }),
            text(x, 3.9, beat.label + doubt),
          ],
      upright(x, 5.5, TOP + 1),
    );
    const interval = i > 0 && gap > 8 && Math.round(1000 * beat.rr_s);
    return [mark, interval && text(x - gap / 2, TOP - 1, interval, "middle", { class: "axis" })];
  });
}

function stretches(place, y, height, named) {
  return state.strip.stretches.flatMap(({ name, start_s, end_s }) => {
    const noise = name === "unreadable";
    const shape = noise
      ? band(place, start_s, end_s, y, height, name)
      : named && band(place, start_s, end_s, y + height, 3.6, "");
    if (!shape || !named) return [shape];
    const title = state.overview.rhythms[name] ?? name;
    const [x, room] = [+shape.getAttribute("x") + 0.7, +shape.getAttribute("width")];
    const words = room > 1.5 * title.length ? title : noise ? "" : name;
    // An atrial rhythm goes on under a ventricular run, whose name goes to the other end.
    const caption =
      name.startsWith("AF") || noise
        ? text(x, y + height + (noise ? -1 : 2.8), words, "start")
        : text(x + room - 1.4, y + height + 2.8, words, "end");
    return [svg("g", { class: noise ? "axis" : "episode" }, shape, caption)];
  });
}

// Drawn apart from the rest, since it follows the pointer.
export function drawSelection() {
  const { target, strip, width } = state;
  const around = (time, name) =>
    band(across, time - width / 100, time + width / 100, 0, TOP + HEIGHT, name);
  const members = strip.beats.filter((beat) => beat.group === target?.group);
  const parts = [
    ...members.map((beat) => around(beat.time_s, "selected")),
    ...(target?.times ?? []).map((time) => around(time, "selected")),
    target?.stretch && band(across, ...target.stretch, 0, TOP + HEIGHT, "selected"),
    inView(state.cursor) && upright(across(state.cursor), TOP, TOP + HEIGHT, { class: "cursor" }),
  ];
  $("#selection").replaceChildren(...parts.filter(Boolean));
}

export function drawPaper() {
  const { strip, start, width } = state;
  const beats = strip.beats.filter((beat) => inView(beat.time_s));
  const axis = ticks(start, start + width, 12).map((time) => {
    const x = across(time);
    const anchor = x > MARGIN + WIDTH - 6 ? "end" : "middle";
    return [
      upright(x, TOP + HEIGHT, TOP + HEIGHT + 4.5),
      text(x, TOP + HEIGHT + 7.2, clock(time), anchor),
    ];
  });
  $("#paper").setAttribute("viewBox", `0 0 ${MARGIN + WIDTH} ${TOP + HEIGHT + FOOT}`);
  $("#paper").replaceChildren(
    svg("g", {}, strip.leads ? ecg(strip) : tachogram(beats)),
    svg("g", { class: "axis" }, ...axis),
    svg("g", {}, stretches(across, TOP, HEIGHT, true)),
    svg("g", { id: "selection" }),
    svg("g", {}, marks(beats)),
  );
  $("#paper").dataset.start = start;
  drawSelection();
  drawContext();
}

function drawContext() {
  const { context, beats } = state.strip;
  const place = (time) => MARGIN + ((time - context.start) / context.seconds) * WIDTH;
  let d;
  if (context.values) {
    const { heights, centres } = state.overview;
    const down = (value) =>
      clamp(8 - ((value - centres[0]) / (heights[0] || 1)) * 6, 2, CONTEXT_HEIGHT);
    d = line(context.values, (i) => place(context.start + i * context.step), down);
  } else {
    const down = intervalScale(beats, 2, CONTEXT_HEIGHT - 2)[1];
    d = line(
      beats.map((beat) => beat.rr_s),
      (i) => place(beats[i].time_s),
      down,
    );
  }
  const ectopic = beats
    .filter((beat) => beat.label !== "N" && beat.confidence)
    .map(({ label, time_s }) =>
      svg("circle", { class: label, fill: "currentColor", cx: place(time_s), cy: 1, r: 0.7 }),
    );
  $("#context").setAttribute("viewBox", `0 0 ${MARGIN + WIDTH} ${CONTEXT_HEIGHT}`);
  $("#context").replaceChildren(
    svg("g", {}, stretches(place, 0, CONTEXT_HEIGHT, false), ectopic),
    band(place, state.start, state.start + state.width, 0, CONTEXT_HEIGHT, "selected"),
    svg("path", { class: "trace", d }),
    text(0.5, 9, `${Math.round(context.seconds)} s`, "start", { class: "axis" }),
  );
}

export function scaleInWords() {
  if (!state.strip.leads) return `The interval before each beat, over ${state.width} s`;
  const gain = state.overview.in_millivolts ? `${state.gain} mm/mV` : "height not calibrated";
  const filter = state.filtered ? "0.5 to 40 Hz" : "unfiltered";
  return `${WIDTH / state.width} mm/s · ${gain} · ${filter} · intervals in ms`;
}
