// The figures, the groups, and the list that the keys step through.

import { $, clock, colour, count, duration, html, number, percent, refill } from "./draw.js";
import { ask, state } from "./state.js";

// Beats' shapes by time, and the overlays drawn so far, by group and label.
const [thumbnails, overlays] = [new Map(), new Map()];
export const forgetDrawings = () => [thumbnails, overlays].forEach((drawn) => drawn.clear());

const tick = (done) => done && html("span", { class: "tick", "aria-label": "reviewed" }, "✓");
const row = (...parts) => html("span", {}, ...parts);

export function drawFigures() {
  const { figures, seconds, notes } = state.overview;
  const shown = {
    Length: clock(Math.round(seconds)),
    Beats: number(figures.beats),
    "Mean rate": figures.mean_rate ? number(figures.mean_rate) : "–",
    V: `${number(figures.counts.V)} · ${percent(figures.burden.V)}`,
    S: `${number(figures.counts.S)} · ${percent(figures.burden.S)}`,
    AF: figures.burden.AF === null ? "not assessed" : percent(figures.burden.AF),
    Unreadable: percent(figures.unreadable_percent),
    "Beats reviewed": percent(figures.reviewed_percent),
  };
  $("#figures").replaceChildren(
    ...Object.entries(shown).map(([name, value]) =>
      html("div", { class: name }, html("dt", {}, name), html("dd", {}, value)),
    ),
  );
  Object.assign($("#show-notes"), {
    hidden: !notes.length,
    textContent: count(notes.length, "note"),
  });
  $("#notes ul").replaceChildren(...notes.map((note) => html("li", {}, note)));
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

// Beats by leads by points. Without an ECG, the one lead holds the intervals around the beat.
// On a canvas, since a thousand paths would slow every frame.
function drawing(shapes, label, [width, height]) {
  const { heights, beat_at } = state.overview;
  const canvas = html("canvas", { width, height, "aria-hidden": true });
  const pen = Object.assign(canvas.getContext("2d"), {
    lineWidth: 2,
    lineJoin: "bevel",
    strokeStyle: colour("rule"),
  });
  pen.stroke(new Path2D(`M${width * beat_at} 0V${height}`));
  Object.assign(pen, {
    strokeStyle: colour(label),
    globalAlpha: Math.max(0.3, shapes.length ** -0.5),
  });
  heights.forEach((_, lead) => {
    const traces = shapes.map((leads) => leads[lead]);
    const known = traces.map((values) => values.filter((value) => value !== null));
    const [low, high] = [Math.min, Math.max].map((extreme) =>
      median(known.map((values) => extreme(...values))),
    );
    // All share a scale, but a tall beat is shrunk to fit.
    const room = 1.15 * Math.max(high - low, ...heights);
    const down = (value) =>
      (height * (lead + 0.5 - (value - (high + low) / 2) / room)) / heights.length;
    for (const values of traces) {
      pen.beginPath();
      values.forEach(
        (value, i) => value === null || pen.lineTo((width * i) / (values.length - 1), down(value)),
      );
      pen.stroke();
    }
  });
  return canvas;
}

// An overlay is drawn when its card first comes into view.
const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    const { group, label } = target.dataset;
    inSight.unobserve(target);
    overlays.set(group + label, drawing(state.overlays[group], label, [256, 168]));
    target.replaceChildren(overlays.get(group + label));
  }
});

export function drawGroups(choose) {
  const { groups } = state.overview;
  inSight.disconnect();
  const cards = groups.map((group) => {
    const [label, done] = [Object.keys(group.labels)[0], group.reviewed === group.beats];
    const overlay = html(
      "div",
      { "data-group": group.number, "data-label": label },
      overlays.get(group.number + label),
    );
    if (state.overlays[group.number] && !overlay.firstChild) inSight.observe(overlay);
    const early = Math.round(100 * (1 - (group.timing ?? 1)));
    const timing =
      Math.abs(early) < 5 ? "on time" : `${Math.abs(early)}% ${early > 0 ? "early" : "late"}`;
    return html(
      "button",
      {
        class: `card${done ? " reviewed" : ""}`,
        "data-list": `group:${group.number}`,
        onclick: () => choose(group.number),
      },
      row(
        html(
          "span",
          {},
          `#${group.number} `,
          html("b", { class: label }, Object.keys(group.labels).join("+")),
        ),
        html("span", {}, tick(done), ` ${number(group.beats)}`),
      ),
      overlay,
      html(
        "span",
        { class: "quiet" },
        group.number
          ? [row(timing), row(`${Math.floor(100 * group.confidence)}% sure`)]
          : "unreadable or added",
      ),
    );
  });
  refill($("#groups"), cards);
  const real = groups.filter((group) => group.number);
  $("#groups-done").textContent =
    `${real.filter((one) => one.reviewed === one.beats).length} of ${real.length} reviewed`;
}

export function listTitle(name) {
  const [kind, which] = name.split(":");
  const titles = {
    unsure: "Least sure beats",
    group: `Group ${which}`,
    label: `${which} beats`,
    event: which || "All events",
  };
  return titles[kind].replace(/^./, (letter) => letter.toUpperCase());
}

// A rhythm whose name is too long for a button goes by its abbreviation.
function briefTitle(name) {
  const [code] =
    Object.entries(state.overview.rhythms).find(([, title]) => name === `event:${title}`) ?? [];
  return code && listTitle(name).length > 21 ? code : listTitle(name);
}

export function drawKinds(choose) {
  const { events, figures } = state.overview;
  const total = Object.values(events).reduce((sum, n) => sum + n, 0);
  const lists = [
    ["event:", total],
    ...Object.entries(events).map(([kind, n]) => [`event:${kind}`, n]),
    ...[..."VSFQ"].map((label) => [`label:${label}`, figures.counts[label]]).filter(([, n]) => n),
    ["unsure"],
  ];
  const buttons = lists.map(([name, n]) =>
    html(
      "button",
      { "data-list": name, title: listTitle(name), onclick: () => choose(name) },
      `${briefTitle(name)} `,
      name === "unsure" ? html("kbd", {}, "L") : html("b", {}, number(n)),
    ),
  );
  refill($("#kinds"), buttons);
}

function eventCard(event) {
  const details = [
    event.seconds && duration(event.seconds),
    event.beats && count(event.beats, "beat"),
    event.rate && `${number(event.rate)}/min`,
  ];
  return [
    row(html("b", {}, briefTitle(`event:${event.kind}`)), tick(event.reviewed)),
    html(
      "span",
      { class: "quiet" },
      row(clock(event.start_s)),
      row(details.filter(Boolean).join(", ")),
    ),
  ];
}

const thumbnail = ({ time_s, label }) =>
  thumbnails.has(time_s) && drawing([thumbnails.get(time_s)], label, [160, 140]);
const beatCard = (beat) => [
  row(
    html("b", { class: beat.label }, beat.label),
    tick(beat.reviewed) ||
      html("span", { class: "quiet" }, `${Math.floor(100 * beat.confidence)}%`),
  ),
  html("div", {}, thumbnail(beat)),
  html("span", { class: "quiet" }, clock(beat.time_s)),
];

let shownItems;
export function drawItems(choose) {
  const { name, page, byTime, item } = state.list;
  const areEvents = name.startsWith("event");
  const shown = JSON.stringify(page.items);
  if (shown !== shownItems) {
    const cards = page.items.map((one) =>
      html(
        "button",
        { class: `card${one.reviewed ? " reviewed" : ""}`, onclick: (click) => choose(one, click) },
        areEvents ? eventCard(one) : beatCard(one),
      ),
    );
    refill($("#items"), cards);
    $("#items").className = areEvents ? "events" : "";
    if (!areEvents) fetchThumbnails(page, shown).catch(() => {}); // The strip reports a lost server.
  }
  shownItems = shown;
  page.items.forEach((one, i) => {
    const card = $("#items").children[i];
    card.ariaPressed = Boolean(
      areEvents
        ? state.target?.event && one.key === item?.key
        : state.target?.times?.includes(one.time_s),
    );
    if (one.key === item?.key) card.scrollIntoView({ block: "nearest", container: "nearest" });
  });
  for (const button of document.querySelectorAll("[data-list]"))
    button.ariaPressed = button.dataset.list === name;
  const range = `${number(page.first + 1)} to ${number(page.first + page.items.length)} of ${number(page.total)}`;
  $("#list-title").replaceChildren(
    `${listTitle(name)} `,
    html("span", { class: "quiet" }, page.total ? range : "none"),
  );
  const order = byTime ? "By time" : areEvents ? "Longest first" : "Least sure first";
  $("#order").replaceChildren(`${order} `, html("kbd", {}, "D"));
  $("#order").disabled = name === "unsure";
}

async function fetchThumbnails(page, shown) {
  // The strip goes first, and a page that is only passed through needs none.
  await new Promise((resume) => setTimeout(resume, 60));
  if (thumbnails.size > 2000) thumbnails.clear();
  const times = page.items.map((beat) => beat.time_s).filter((time) => !thumbnails.has(time));
  if (shown !== shownItems || !times.length) return;
  const shapes = await ask("shapes", {}, times);
  shapes.forEach((shape, i) => thumbnails.set(times[i], shape));
  if (shown !== shownItems) return;
  page.items.forEach((beat, i) =>
    $("#items")
      .children[i].querySelector("div")
      .replaceChildren(thumbnail(beat) || ""),
  );
}
