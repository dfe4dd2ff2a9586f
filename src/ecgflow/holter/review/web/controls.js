// Every command, with its key and its button; and the pointer on the strip.

import { $, html } from "./draw.js";
import * as edit from "./editing.js";
import * as move from "./moving.js";
import { drawSelection, share } from "./paper.js";
import { inTurn, waiting } from "./queue.js";
import { state } from "./state.js";

const GAINS = [2.5, 5, 10, 20, 40];
const widths = () => (state.strip.leads ? [2.5, 5, 10, 20, 50] : [15, 30, 60, 120, 300]);
const stepping = (name, open) => (by) =>
  state.list.name.startsWith(name) ? move.stepList(by) : open(by);
const stepEvent = stepping("event", (by) =>
  move.openList("event:", true, state.cursor - by / 1000, by),
);
const stepUnsure = stepping("unsure", () => move.openList("unsure"));
const redraw = (change) => {
  Object.assign(state, change);
  return move.place(
    state.cursor,
    state.target,
    change.width ? state.cursor - state.width / 2 : state.start,
  );
};
const zoom = (by) => redraw({ width: widths()[widths().indexOf(state.width) + by] ?? state.width });
const nudge = (seconds) => move.place(state.cursor + seconds, null);

function unselect() {
  state.from = null;
  const group = move.listedGroup();
  const back = group !== null && state.target && state.target.group === undefined;
  return move.place(state.cursor, back ? { group } : null);
}

function stepKind(by) {
  const names = [...$("#kinds").children].map((button) => button.dataset.list);
  return move.openList(names.at((names.indexOf(state.list.name) + by) % names.length));
}

function reorder() {
  const [{ name, byTime }, group] = [state.list, move.listedGroup()];
  if (name !== "unsure")
    return group === null ? move.openList(name, !byTime) : move.chooseGroup(group, !byTime);
}

// Each command's keys, and what it does.
const COMMANDS = {
  ...Object.fromEntries([..."NSVFQ"].map((label) => [label, [[label], () => edit.relabel(label)]])),
  confirm: [["C"], edit.confirm],
  remove: [["X", "Delete", "Backspace"], () => edit.relabel("deleted")],
  add: [["A"], () => edit.addBeat()],
  unreadable: [["U"], () => edit.mark("unreadable")],
  readable: [["Shift+U"], () => edit.mark("readable")],
  rhythm: [["R"], edit.chooseRhythm],
  from: [["I"], edit.startStretch],
  to: [["O"], edit.endStretch],
  undo: [["Z", "Ctrl+Z"], () => edit.takeBack("undo")],
  redo: [["Y", "Ctrl+Y", "Ctrl+Shift+Z"], () => edit.takeBack("redo")],
  history: [["H"], edit.showHistory],
  nextGroup: [["G"], () => move.stepGroup(1)],
  previousGroup: [["Shift+G"], () => move.stepGroup(-1)],
  nextEvent: [["E"], () => stepEvent(1)],
  previousEvent: [["Shift+E"], () => stepEvent(-1)],
  nextKind: [["K"], () => stepKind(1)],
  previousKind: [["Shift+K"], () => stepKind(-1)],
  nextUnsure: [["L"], () => stepUnsure(1)],
  previousUnsure: [["Shift+L"], () => stepUnsure(-1)],
  next: [["ArrowDown"], () => move.stepList(1)],
  previous: [["ArrowUp"], () => move.stepList(-1)],
  alsoNext: [["Shift+ArrowDown"], () => move.stepList(1, true)],
  alsoPrevious: [["Shift+ArrowUp"], () => move.stepList(-1, true)],
  laterItems: [["P"], () => move.turnList(1)],
  earlierItems: [["Shift+P"], () => move.turnList(-1)],
  selectListed: [["Ctrl+A"], move.selectListed],
  order: [["D"], reorder],
  nextBeat: [["ArrowRight"], () => move.stepBeat(1)],
  previousBeat: [["ArrowLeft"], () => move.stepBeat(-1)],
  extendOn: [["Shift+ArrowRight"], () => move.stepBeat(1, true)],
  extendBack: [["Shift+ArrowLeft"], () => move.stepBeat(-1, true)],
  nudgeOn: [["."], () => nudge(state.width / 500)],
  nudgeBack: [[","], () => nudge(-state.width / 500)],
  pageOn: [["PageDown"], () => move.turnPage(1)],
  pageBack: [["PageUp"], () => move.turnPage(-1)],
  start: [["Home"], () => move.goTo(0)],
  end: [["End"], () => move.goTo(state.overview.seconds)],
  unselect: [["Escape"], unselect],
  zoomIn: [["+", "="], () => zoom(-1)],
  zoomOut: [["-"], () => zoom(1)],
  gain: [["M"], () => redraw({ gain: GAINS[(GAINS.indexOf(state.gain) + 1) % GAINS.length] })],
  filter: [["W"], () => redraw({ filtered: !state.filtered })],
  cohort: [["B"], () => $("#back").hidden || location.assign(".")],
  notes: [[], () => $("#notes").showModal()],
  help: [["?"], () => $("#help").showModal()],
};

const HELP = [
  ["G, E, L", "The next group, event, or least sure beat; with Shift, the previous one"],
  ["K", "List the next kind of event or beat; with Shift, the previous kind"],
  ["↓ ↑", "Along the list under the strip; with Shift, select several. Ctrl+A selects its page"],
  ["P, Shift+P, D", "The list's next page, its previous one, and its other order"],
  ["→ ←", "The next or previous beat; with Shift, select a stretch"],
  ["I, O", "Start and end a stretch of any length at the cursor"],
  ["Esc", "Back to the whole group, and then to no selection"],
  ["T", "Type a time: h:mm:ss, m:ss or seconds; @14:30 if the file has a start time"],
  ["Page Down, Page Up, Home, End", "Move the strip"],
  [
    "N S V F Q",
    "Label the selection: normal, supraventricular, ventricular, fusion, paced or unknown",
  ],
  ["C", "Confirm the selection, or else the strip in view, and go on to the next"],
  ["X, Delete", "Delete the selected beats"],
  [". , A", "Move the cursor a little; add a beat there, or move a nearby one there"],
  ["U, Shift+U, R", "Mark the stretch unreadable, or readable; give it a rhythm"],
  ["Z, Y, H", "Undo and redo this tab's edits; list those of all tabs"],
  ["+ - M W", "Paper speed, gain, and the filter"],
  ["B", "Back to all recordings"],
];

function keyName({ key, shiftKey, ctrlKey, metaKey }) {
  const isLetter = /^[a-z]$/i.test(key);
  // On some keyboards a sign needs Shift, and is the same sign.
  const shifted = shiftKey && (isLetter || key.length > 1);
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shifted ? "Shift+" : ""}${isLetter ? key.toUpperCase() : key}`;
}

function press(event) {
  if (event.altKey || event.target.matches("input")) return;
  const name = keyName(event);
  if ($("dialog[open]"))
    return $(`dialog[open] [data-key="${CSS.escape(event.key.toUpperCase())}"]`)?.click();
  const command = Object.values(COMMANDS).find(([keys]) => keys.includes(name));
  if (!command && name !== "T") return;
  event.preventDefault();
  // At once, or the first digits would be lost.
  if (name === "T") return $("#time").focus();
  // A held key may move, though not ahead of the screen, and never edits.
  const moves = /Arrow|Page|^[.,]$|^(Shift\+)?[GEL]$/.test(name);
  if (!event.repeat || (moves && !waiting)) inTurn(command[1]);
}

function listenToPaper(paper) {
  const timeAt = (event) => state.start + share(event, paper) * state.width;
  paper.onpointerdown = (down) => {
    if (down.button) return;
    const [from, dragged] = [timeAt(down), (event) => Math.abs(event.clientX - down.clientX) > 4];
    const stretchTo = (event) => ({ stretch: [from, timeAt(event)].sort((a, b) => a - b) });
    paper.setPointerCapture(down.pointerId);
    paper.onpointermove = (event) => {
      if (!dragged(event)) return;
      state.target = stretchTo(event);
      drawSelection();
    };
    paper.onpointerup = paper.onpointercancel = (up) => {
      paper.onpointermove = paper.onpointerup = paper.onpointercancel = null;
      const [target, beat] = [stretchTo(up), move.beatNear(from, state.width / 80)];
      // The strip stays still under the pointer, for a second click.
      Object.assign(state, dragged(up) ? { target, cursor: timeAt(up), anchor: from } : {});
      inTurn(() => {
        if (dragged(up)) return move.drawSelected();
        if (beat || up.shiftKey) return move.selectBeat(beat?.time_s ?? from, up.shiftKey, true);
        return move.place(from, null, state.start);
      });
    };
  };
  paper.ondblclick = (event) => {
    const time = timeAt(event);
    if (!move.beatNear(time, state.width / 80)) inTurn(() => edit.addBeat(time));
  };
  const wheel = (event) => {
    const by = Math.sign(event.deltaX || event.deltaY) * (state.width / 10);
    if (event.ctrlKey) return;
    event.preventDefault();
    if (!waiting) inTurn(() => move.place(state.cursor + by, state.target, state.start + by));
  };
  paper.addEventListener("wheel", wheel, { passive: false });
}

export function listen() {
  addEventListener("keydown", press);
  for (const button of document.querySelectorAll("[data-do]")) {
    button.onclick = () => inTurn(COMMANDS[button.dataset.do][1]);
  }
  listenToPaper($("#paper"));
  $("#context").onclick = (event) => {
    const { start, seconds } = state.strip.context;
    const time = start + share(event, $("#context")) * seconds;
    inTurn(() => move.goTo(time));
  };
  const leave = () => {
    $("#time").value = "";
    $("#paper").focus();
  };
  $("#time").addEventListener("keydown", ({ key }) => key === "Escape" && leave());
  $("#go").onsubmit = (event) => {
    const typed = $("#time").value;
    event.preventDefault();
    leave();
    inTurn(() => move.goTo(move.typedTime(typed)));
  };
  $("#help table").append(
    ...HELP.map((cells) =>
      html(
        "tr",
        {},
        cells.map((cell) => html("td", {}, cell)),
      ),
    ),
  );
}
