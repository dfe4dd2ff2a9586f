// Open a recording, or the list of them, and keep up with other tabs.

import { listen } from "./controls.js";
import { $, clock, html, number, percent } from "./draw.js";
import { refresh } from "./moving.js";
import { inTurn, say, waiting, warn } from "./queue.js";
import { address, ask, state } from "./state.js";
import { loadPlotly } from "./trend.js";

const POLL_MS = 1500;

function recordingRow({ name, patient, error, hours, beats, reviewed_percent, ...row }) {
  const href = `#${new URLSearchParams({ recording: name })}`;
  const cells = error
    ? []
    : [
        clock(Math.round(3600 * hours)),
        number(beats),
        ...["v", "s", "af"].map((key) => percent(row[`${key}_burden_percent`])),
        [
          html("progress", { max: 100, value: reviewed_percent ?? 0 }),
          ` ${percent(reviewed_percent)}`,
        ],
      ];
  return html(
    "tr",
    {},
    html("th", {}, error ? name : html("a", { href }, name)),
    html("td", {}, patient),
    error
      ? html("td", { colspan: 6, class: "quiet" }, error)
      : cells.map((cell) => html("td", {}, cell)),
  );
}

function showCohort(recordings) {
  $("#cohort tbody").replaceChildren(...recordings.map(recordingRow));
  $("#cohort").hidden = false;
  const links = [...document.querySelectorAll("#cohort a")];
  (links.find((link) => link.textContent === sessionStorage.getItem("last")) ?? links[0])?.focus();
  addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    links[links.indexOf(document.activeElement) + by]?.focus();
  });
}

async function poll() {
  const asked = state.overview.version;
  const { version, problem } = await ask("version");
  warn(problem);
  if (version === asked || asked !== state.overview.version || waiting) return;
  inTurn(() => refresh().then(() => say("Updated with changes from elsewhere.")));
}

async function open() {
  loadPlotly();
  if (state.name === null) {
    const recordings = await ask("recordings");
    if (recordings.length !== 1) return showCohort(recordings);
    address.set("recording", (state.name = recordings[0].name));
  }
  // The server opens the file while the figures are worked out.
  ask("shapes", {}, []).catch(() => {});
  await refresh();
  sessionStorage.setItem("last", state.name);
  document.title = `${($("#name").textContent = state.name)}: ecgflow review`;
  $("#back").hidden = !state.overview.in_cohort;
  $("#review").hidden = false;
  $("#paper").focus();
  warn(state.overview.problem);
  listen();
  setInterval(() => document.hidden || poll().catch((error) => warn(error.message)), POLL_MS);
}

addEventListener("hashchange", () => location.reload());
inTurn(open);
