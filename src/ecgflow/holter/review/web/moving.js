// Moving about the recording, and choosing what an edit will apply to.

import { $, clamp, clock, count, duration, html, number } from "./draw.js";
import {
  drawFigures,
  drawGroups,
  drawItems,
  drawKinds,
  forgetDrawings,
  listTitle,
} from "./panels.js";
import { drawPaper, drawSelection, scaleInWords } from "./paper.js";
import { complain, inTurn, say } from "./queue.js";
import { Refusal, address, ask, own, state } from "./state.js";
import { drawTrend, markPlace } from "./trend.js";

const DAY = 86400;
// A selection of beats reaches this far beyond the first and the last.
const REACH = 0.1;

export const beatNear = (time, reach) =>
  state.strip.beats
    .filter((beat) => Math.abs(beat.time_s - time) <= reach)
    .sort((a, b) => Math.abs(a.time_s - time) - Math.abs(b.time_s - time))[0];
export const inView = () => [
  state.start,
  Math.min(state.start + state.width, state.overview.seconds),
];
const inSeconds = (digits) => digits.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
const startOfDay = () => state.overview.start_time && inSeconds(state.overview.start_time);

let trendTimer, addressTimer;

// Fetch everything again: at the start, and after an edit in any tab.
export async function refresh() {
  const before = state.overview;
  const { seconds, model, leads, heights } = (state.overview = await ask("overview"));
  if (model !== before?.model) {
    // Groups have other numbers now.
    forgetDrawings();
    Object.assign(state, { target: null, overlays: {}, list: { name: "unsure", byTime: false } });
    state.cursor = clamp(before ? state.cursor : +address.get("time") || 0, 0, seconds);
    state.width = leads.length ? 10 : 60;
    state.gain =
      [20, 10, 5].find((gain) => gain * Math.max(...heights) <= (gain > 10 ? 12 : 27)) ?? 2.5;
    state.start = state.cursor - state.width / 2;
  }
  const { name, byTime, item, page } = state.list;
  const key = (item ?? page?.items[0])?.key;
  const [listed] = await Promise.all([
    ask("list", { list: name, by_time: byTime, key }),
    show(state.start),
  ]);
  state.list.page = listed;
  drawFigures();
  drawKinds((list) => inTurn(() => openList(list)));
  drawPanels();
  drawSelected();
  // Neither holds up the next key, and a run of edits redraws the trend once.
  if (model !== before?.model) fetchOverlays().catch(complain);
  clearTimeout(trendTimer);
  trendTimer = setTimeout(
    () => drawTrend((time) => inTurn(() => goTo(time))).catch(complain),
    before ? 400 : 0,
  );
}

async function fetchOverlays() {
  state.overlays = await ask("overlays");
  drawPanels();
}

const drawPanels = () => drawGroups((number) => inTurn(() => chooseGroup(number)));

export async function show(start) {
  start = clamp(start, 0, Math.max(0, state.overview.seconds - state.width));
  state.strip = await ask("strip", { start, seconds: state.width, filtered: state.filtered });
  state.start = start;
  drawPaper();
  markPlace();
  $("#scale").textContent = scaleInWords();
  for (const button of document.querySelectorAll(".ecg")) button.hidden = !state.strip.leads;
}

function inWords() {
  const { target, overview } = state;
  if (!target) return ["Nothing selected.", " C confirms the strip in view, and goes on."];
  if (target.stretch) {
    const [start, end] = target.stretch;
    return [
      `${target.event ? listTitle(`event:${target.event}`) : "Stretch"} from ${clock(start, 1)} to ${clock(end, 1)}`,
      ` · ${duration(end - start)}`,
    ];
  }
  if (!target.times) {
    const group = overview.groups.find((one) => one.number === target.group);
    if (!group) return [`Group ${target.group}`, " · no beats are left"];
    const labels = Object.entries(group.labels).map(([label, n]) => `${number(n)} ${label}`);
    return [`Group ${group.number}, as a whole`, ` · ${labels.join(", ")} · ↓ picks single beats`];
  }
  if (target.times.length > 1) return [count(target.times.length, "beat"), " selected"];
  const beat = beatNear(target.times[0], 1e-3);
  if (!beat) return ["No beat", ` at ${clock(target.times[0], 2)}`];
  const facts = [
    beat.reviewed
      ? "reviewed"
      : beat.confidence
        ? `${Math.floor(100 * beat.confidence)}% sure`
        : "unreadable",
    beat.group && `group ${beat.group}`,
    overview.rhythms[beat.rhythm],
  ];
  return [
    `${beat.label} beat at ${clock(beat.time_s, 2)}`,
    ...facts.filter(Boolean).map((fact) => ` · ${fact}`),
  ];
}

export function drawSelected() {
  const [subject, ...rest] = inWords();
  const begun = state.from === null ? "" : ` · O ends the stretch begun at ${clock(state.from, 1)}`;
  $("#target").replaceChildren(html("b", {}, subject), ...rest, begun);
  drawSelection();
  drawItems((item, click) => inTurn(() => chooseItem(item, click)));
  const offset = startOfDay();
  const timeOfDay = offset === null ? "" : `${clock((offset + state.cursor) % DAY)} by the clock`;
  $("#time").placeholder = clock(state.cursor, 2);
  $("#time-forms").textContent = timeOfDay;
  for (const stack of ["undo", "redo"]) $(`[data-do=${stack}]`).disabled = !own.read(stack).length;
  address.set("time", state.cursor.toFixed(2));
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", `#${address}`), 500);
}

// Put the cursor somewhere. The strip follows only if it must, unless a `start` is given.
export async function place(cursor, target, start = undefined) {
  const edge = state.width / 50;
  state.cursor = clamp(cursor, 0, state.overview.seconds);
  state.target = target;
  const hidden =
    state.cursor < state.start + edge || state.cursor > state.start + state.width - edge;
  if (start !== undefined || hidden) await show(start ?? state.cursor - state.width / 2);
  drawSelected();
}

export function goTo(time, start = time - state.width / 2) {
  state.list.item = null;
  return place(time, null, start);
}

export function turnPage(by) {
  const [start, end] = inView();
  if (by > 0 ? end >= state.overview.seconds : start <= 0)
    return say(`This is the ${by > 0 ? "end" : "start"}.`);
  return goTo(start + (by + 0.5) * state.width);
}

// 1:02:03, 2:03 and 123 count from the start; @14:30 is the next time that the clock shows it.
export function typedTime(typed) {
  const [, at, digits] =
    typed
      .trim()
      .replace(",", ".")
      .match(/^(@?)\s*(\d+(?::[0-5]?\d){0,2}(?:\.\d+)?)$/) ?? [];
  const [{ seconds }, offset] = [state.overview, startOfDay()];
  const forms = `h:mm:ss, m:ss or seconds${offset === null ? "" : ", or a time of day such as @14:30"}`;
  if (!digits || (at && offset === null)) throw new Refusal(`Type a time as ${forms}.`);
  let time = inSeconds(digits);
  if (at) {
    time = (time * 60 ** (3 - digits.split(":").length) - offset + DAY) % DAY;
    const next = time + DAY * Math.max(0, Math.ceil((state.cursor + 0.01 - time) / DAY));
    time = next <= seconds ? next : time;
  }
  if (time > seconds)
    throw new Refusal(`That time is not in the recording, which lasts ${clock(seconds)}.`);
  return time;
}

export function selectBeat(time, extend, still = false) {
  if (!extend || !state.target || state.anchor === null)
    state.anchor = extend ? state.cursor : time;
  const ends = [
    Math.max(0, Math.min(state.anchor, time) - REACH),
    Math.max(state.anchor, time) + REACH,
  ];
  return place(
    time,
    state.anchor === time ? { times: [time] } : { stretch: ends },
    still ? state.start : undefined,
  );
}

export function stepBeat(by, extend) {
  const beats = by > 0 ? state.strip.beats : state.strip.beats.toReversed();
  const beat = beats.find(({ time_s }) => by * (time_s - state.cursor) > 1e-4);
  return beat ? selectBeat(beat.time_s, extend) : turnPage(by);
}

async function fetchList(key, step) {
  const { name, byTime } = state.list;
  const page = (state.list.page = await ask("list", { list: name, by_time: byTime, key, step }));
  return page.items[page.index - page.first];
}

function chooseItem(item, { shiftKey, ctrlKey, metaKey } = {}) {
  const { page, item: last } = state.list;
  state.list.item = item;
  state.anchor = item.time_s ?? item.start_s;
  if (item.kind) {
    const lead = Math.max(state.width / 5, (state.width - item.end_s + item.start_s) / 2);
    const cursor = item.kind === "pause" ? (item.start_s + item.end_s) / 2 : item.start_s;
    return place(
      cursor,
      { stretch: [item.start_s, item.end_s], event: item.kind },
      item.start_s - lead,
    );
  }
  const times = new Set(shiftKey || ctrlKey || metaKey ? state.target?.times : []);
  const [low, high] = [last?.key ?? item.key, item.key].sort((a, b) => a - b);
  if (shiftKey)
    page.items
      .filter(({ key }) => key >= low && key <= high)
      .forEach((one) => times.add(one.time_s));
  else if (!times.delete(item.time_s)) times.add(item.time_s);
  return place(
    item.time_s,
    times.size ? { times: [...times] } : null,
    item.time_s - state.width / 2,
  );
}

export async function openList(name, byTime = name.startsWith("event"), key = undefined, step = 0) {
  state.list = { name, byTime, item: null };
  const item = await fetchList(key, step);
  await (item ? chooseItem(item) : place(state.cursor, null));
  if (key !== undefined && state.list.page.ended) say("There are no more that way.");
}

export async function stepList(by, extend = false) {
  const { byTime, item, page } = state.list;
  const wholeGroup = state.target?.group !== undefined;
  const fromCursor = byTime && !item && !wholeGroup;
  const key = fromCursor ? state.cursor : (item ?? page.items[page.index - page.first])?.key;
  const next = await fetchList(key, item || fromCursor ? by : 0);
  if (next && !state.list.page.ended) return chooseItem(next, { shiftKey: extend });
  say(`${listTitle(state.list.name)}: there are no more that way.`);
  drawSelected();
}

export async function turnList(by) {
  const { items, first, total } = state.list.page;
  if (by > 0 ? first + items.length >= total : !first)
    return say("There are no more pages that way.");
  await fetchList(items.at(by > 0 ? -1 : 0).key, by);
  return chooseItem(state.list.page.items[0]);
}

export function selectListed() {
  const times = state.list.page.items
    .map((item) => item.time_s)
    .filter((time) => time !== undefined);
  if (times.length) return place(state.cursor, { times });
}

export async function chooseGroup(number, byTime = false) {
  state.list = { name: `group:${number}`, byTime, item: null };
  const first = await fetchList();
  const time = first?.time_s ?? state.cursor;
  await place(time, { group: number }, time - state.width / 2);
  $(`#groups [aria-pressed=true]`)?.scrollIntoView({ block: "nearest" });
}

export const listedGroup = () =>
  state.list.name.startsWith("group") ? +state.list.name.split(":")[1] : null;

// From a group to its neighbour; from elsewhere, or with `unreviewed`, to one that is not done.
export function stepGroup(by, unreviewed = false) {
  const [{ groups }, current] = [state.overview, listedGroup()];
  const open = groups.filter((group) => group.number && group.reviewed < group.beats);
  // Group 0 is listed last.
  const rank = (number) => number || Infinity;
  const beyond = (list) =>
    (by > 0 ? list : list.toReversed()).find((one) => by * (rank(one.number) - rank(current)) > 0);
  const group =
    current === null
      ? (open[0] ?? groups[0])
      : unreviewed
        ? (beyond(open) ?? open[0])
        : beyond(groups);
  if (group) return chooseGroup(group.number);
  if (!unreviewed) say("There are no more groups that way.");
}
