// Edits. The server saves each before it answers.

import { $, clock, html, refill } from "./draw.js";
import {
  drawSelected,
  goTo,
  inView,
  place,
  refresh,
  selectBeat,
  stepBeat,
  stepGroup,
  stepList,
  turnPage,
  beatNear,
} from "./moving.js";
import { inTurn, say } from "./queue.js";
import { Refusal, ask, own, state } from "./state.js";

// How much around a single beat is marked.
const BEAT_SECONDS = 0.25;

async function decide(decision) {
  const { id, summary } = await ask("decide", { model: state.overview.model }, decision);
  own.write("undo", [...own.read("undo"), id]);
  own.write("redo", []);
  say(`Saved: ${summary}.`);
  await refresh();
}

export function relabel(label) {
  if (!state.target) throw new Refusal("Select a beat, a stretch or a group first.");
  return decide({ action: "label", label, ...state.target });
}

// It goes on to whatever comes next, so that one key works through what is right.
export async function confirm() {
  const { target, list, cursor } = state;
  await decide({ action: "confirm", ...(target ?? { stretch: inView() }) });
  const saved = $("#status").textContent;
  const listed = target?.event || target?.times?.includes(list.item?.time_s);
  if (!target) await turnPage(1);
  else if (target.group !== undefined) await stepGroup(1, true);
  else if (listed) await stepList(1);
  else if (target.times?.length === 1 && target.times[0] === cursor) await stepBeat(1);
  say(saved);
}

export async function addBeat(time = state.cursor) {
  await decide({ action: "add", times: [time] });
  await selectBeat(beatNear(time, 0.05)?.time_s ?? time);
}

function chosenStretch() {
  const { stretch, times } = state.target ?? { stretch: inView() };
  if (stretch) return stretch;
  if (times?.length === 1) return [Math.max(0, times[0] - BEAT_SECONDS), times[0] + BEAT_SECONDS];
  throw new Refusal("Select a stretch first: drag on the strip, or press Shift and an arrow.");
}

export const mark = (as) => decide({ action: "mark", state: as, stretch: chosenStretch() });

export function chooseRhythm() {
  const [start, end] = chosenStretch();
  const rhythms = Object.entries({ N: "sinus, or none of these", ...state.overview.rhythms });
  const buttons = rhythms.map(([name, title], i) => {
    const onclick = () => ($("#rhythm").close(), inTurn(() => mark(name)));
    const key = "0123456789P"[i];
    return html(
      "button",
      { "data-key": key, onclick },
      html("kbd", {}, key),
      ` ${title} (${name})`,
    );
  });
  $("#rhythm h2").textContent = `The rhythm from ${clock(start, 1)} to ${clock(end, 1)}`;
  $("#rhythm div").replaceChildren(...buttons);
  $("#rhythm").showModal();
}

export function startStretch() {
  state.from = state.cursor;
  drawSelected();
}

export function endStretch() {
  const { from, cursor } = state;
  if (from === null) throw new Refusal("Press I at the start of the stretch first.");
  Object.assign(state, { from: null, anchor: from });
  return place(cursor, { stretch: [from, cursor].sort((a, b) => a - b) });
}

async function setUndone(id, undone) {
  const without = (stack) => own.read(stack).filter((other) => other !== id);
  const { summary } = await ask("undo", {}, { id, undone });
  own.write("undo", undone ? without("undo") : [...without("undo"), id]);
  own.write("redo", undone ? [...without("redo"), id] : without("redo"));
  say(`${undone ? "Undone" : "Done again"}: ${summary}.`);
  await refresh();
}

export function takeBack(stack) {
  // Another tab may have got there first, through the history.
  const pending = (id) =>
    state.overview.history.some((edit) => edit.id === id && edit.undone === (stack === "redo"));
  const id = own.read(stack).findLast(pending);
  if (!id) throw new Refusal(`This tab has nothing to ${stack}. H lists every edit.`);
  return setUndone(id, stack === "undo");
}

export function showHistory() {
  const rows = state.overview.history
    .toReversed()
    .map(({ id, summary, undone, time_s }) =>
      html(
        "li",
        { class: undone ? "undone" : "" },
        html("span", {}, summary),
        html(
          "button",
          { onclick: () => ($("#history").close(), inTurn(() => goTo(time_s))) },
          "Show",
        ),
        html(
          "button",
          { onclick: () => inTurn(() => setUndone(id, !undone).then(showHistory)) },
          undone ? "Redo" : "Undo",
        ),
      ),
    );
  refill($("#history ol"), rows.length ? rows : [html("li", {}, "None yet.")]);
  $("#history").showModal();
}
